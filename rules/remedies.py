"""Words a mistake in a file so that it says what to do."""

from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from holdgate.schemas.base import JsonObject

Location = tuple[str | int, ...]
Problems = Iterator[tuple[Location, str]]

_MAX_CHOICES = 20
_PATTERNS = {
    "boolean": "must be string, strings, integer, decimal or boolean, with a `?` if it is optional",
    r":\w+": "must name a function, as in tools.py:send or package.module:send",
    "A-Za-z0-9_.-": "may hold only letters, digits, `_`, `.` and `-`",
    "A-Za-z_": "may hold only letters, digits and `_`",
}
_REMEDIES = {
    "missing": "is missing; add it",
    "tuple_type": "must be a list, as in [a, b]",
    "model_type": "must hold `name: value` lines",
    "dict_type": "must hold `name: value` lines",
    "string_type": "must be text; put it in quotes",
    "bool_parsing": "must be true or false",
    "union_tag_not_found": "needs a `type`: noul, score or choice",
}


def misspelling_of(name: str, known: Collection[str]) -> str | None:
    """Stricter than `suggestion`, for where an unknown name is not a mistake in itself."""
    return _closest(name, known, 0.8) if name not in known else None


def suggestion(name: str, known: Collection[str]) -> str:
    if close := _closest(name, known, 0.6):
        return f"did you mean `{close}`?"
    if not known:
        return "none is declared"
    more = ", ..." if len(known) > _MAX_CHOICES else ""
    return f"choose from {', '.join(sorted(known)[:_MAX_CHOICES])}{more}"


def _closest(name: str, known: Collection[str], likeness: float) -> str | None:
    by_folded = {one.casefold(): one for one in known}
    close = get_close_matches(name.casefold(), by_folded, n=1, cutoff=likeness)
    return by_folded[close[0]] if close else None


def unknown(at: Location, kind: str, names: Iterable[str], known: Collection[str]) -> Problems:
    for name in names:
        if name not in known:
            yield (*at, name), f"unknown {kind} `{name}`; {suggestion(name, known)}"


def explain(error: ValidationError, schema: JsonObject) -> Problems:
    """One problem for each place, though pydantic gives one for each branch of a union."""
    problems: dict[Location, str] = {}
    for detail in error.errors():
        at = tuple(step for step in detail["loc"] if "[" not in str(step) and step != "str")
        problems.setdefault(at, _remedy(detail, at, schema))
    for at, remedy in problems.items():
        # A list with one bad item is also reported as too short.
        if not any(other[: len(at)] == at != other for other in problems):
            yield at, f"{'.'.join(map(str, at)) or 'the file'} {remedy}"


def _remedy(detail: ErrorDetails, at: Location, schema: JsonObject) -> str:
    if detail["type"] == "extra_forbidden":
        return f"is not a setting here; {suggestion(str(at[-1]), _settings(schema, at[:-1]))}"
    if detail["input"] is None and at:
        return "is empty; give it a value or remove it"
    pattern = detail.get("ctx", {}).get("pattern", "")
    for sign, remedy in _PATTERNS.items():
        if sign in pattern:
            return remedy
    message = detail["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return _REMEDIES.get(detail["type"], f"is wrong: {message}")


def _settings(schema: JsonObject, at: Location) -> set[str]:
    def branches(node: Any) -> Iterator[JsonObject]:
        if not isinstance(node, dict):
            return
        yield node
        if "$ref" in node:
            yield from branches(schema["$defs"][node["$ref"].rpartition("/")[2]])
        for branch in (*node.get("anyOf", ()), *node.get("oneOf", ())):
            yield from branches(branch)

    def children(node: JsonObject, step: str | int) -> list[Any]:
        named = node.get("properties", {}).get(step)
        patterned = node.get("patternProperties", {}).values()
        return [named, node.get("items"), node.get("additionalProperties"), *patterned]

    nodes = [schema]
    for step in at:
        # A step that leads nowhere is the tag of a union.
        nodes = [b for node in nodes for c in children(node, step) for b in branches(c)] or nodes
    return {name for node in nodes for name in node.get("properties", ())}
