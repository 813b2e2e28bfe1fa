"""Dotted paths into arguments. Lists on the way are entered, and nulls are passed over."""

from collections.abc import Callable, Iterator
from typing import Any


def select(value: Any, selector: str) -> list[Any]:
    found = [value]
    for name in selector.split("."):
        parents, found = found, []
        for parent in parents:
            if isinstance(parent, dict):
                _flatten(parent.get(name), found)
    return found


def _flatten(value: Any, into: list[Any]) -> None:
    if isinstance(value, list):
        for item in value:
            _flatten(item, into)
    elif value is not None:
        into.append(value)


def replace(value: Any, selector: str, change: Callable[[Any], Any]) -> Any:
    """A copy of `value` in which `change` has been applied to all that `select` would find."""
    if isinstance(value, list):
        return [replace(item, selector, change) for item in value]
    if not selector:
        return None if value is None else change(value)
    name, _, rest = selector.partition(".")
    if isinstance(value, dict) and name in value:
        return {**value, name: replace(value[name], rest, change)}
    return value


def strings_in(value: Any, selector: str = "") -> Iterator[tuple[str, str]]:
    """Every string under `value`, with its selector."""
    if isinstance(value, str):
        yield selector, value
    elif isinstance(value, list):
        for item in value:
            yield from strings_in(item, selector)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from strings_in(item, f"{selector}.{name}" if selector else name)
