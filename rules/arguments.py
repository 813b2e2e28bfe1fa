"""Turns an agent's arguments into the one form that is shown, hashed and run (promise 3)."""

import re
from functools import partial
from typing import Any

import jsonschema_rs

from holdgate.rules import selectors
from holdgate.rules.addresses import NORMALIZERS
from holdgate.rules.shapes import Shape, shape_of
from holdgate.rules.strict_json import shorten
from holdgate.schemas.base import JsonObject
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.gate import Tool
from holdgate.schemas.states import Reason

# Python also reads `1_0`, `1e1` and other scripts' digits, which a tool might read otherwise.
_DECIMAL = re.compile(r"-?[0-9]{1,14}(\.[0-9]{1,4})?")


class Arguments:
    def __init__(self, tool: Tool) -> None:
        """Raises ValueError if the tool's schema is not a JSON Schema."""
        self._validator = jsonschema_rs.validator_for(
            tool.arguments,
            validate_formats=True,
            formats={"decimal": lambda text: _DECIMAL.fullmatch(text) is not None},
            mask="the value",
            offline=True,
            # The engine without backtracking, since agents choose the text that is matched.
            pattern_options=jsonschema_rs.RegexOptions(),
        )
        self._normalize = tool.normalize
        self.shape = shape_of(tool.arguments)

    def normalized(self, written: JsonObject) -> JsonObject:
        arguments: JsonObject = _complete(written, self.shape, "")
        for selector, name in self._normalize.items():
            arguments = selectors.replace(arguments, selector, partial(_normalize, name, selector))
        if not self._validator.is_valid(arguments):
            error = next(self._validator.iter_errors(arguments))
            where = ".".join(map(str, error.instance_path)) or "arguments"
            raise RefusedError(Reason.BAD_ARGUMENTS, shorten(f"{where}: {error.message}"))
        return arguments


_ANYTHING = Shape("other")


def _complete(value: Any, shape: Shape, where: str) -> Any:
    """Fills in defaults, refuses unlisted arguments, and writes 1.0 as 1, as the digest does."""
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, list):
        return [_complete(item, shape.items or _ANYTHING, where) for item in value]
    if not isinstance(value, dict):
        return value
    if shape.closed and (unknown := value.keys() - shape.properties.keys()):
        raise RefusedError(Reason.BAD_ARGUMENTS, shorten(f"unknown argument {where}{min(unknown)}"))
    completed = {
        name: _complete(item, shape.properties.get(name, _ANYTHING), f"{where}{name}.")
        for name, item in value.items()
    }
    for name, child in shape.properties.items():
        if name not in completed and child.default is not None:
            completed[name] = _complete(child.default, child, f"{where}{name}.")
    return completed


def _normalize(name: str, selector: str, value: Any) -> str:
    if not isinstance(value, str):
        raise RefusedError(Reason.BAD_ARGUMENTS, f"{selector}: must be a string")
    try:
        return NORMALIZERS[name](value)
    except UnicodeError:
        # This one would quote the value.
        raise RefusedError(Reason.BAD_ARGUMENTS, f"{selector}: has no valid domain") from None
    except ValueError as error:
        raise RefusedError(Reason.BAD_ARGUMENTS, f"{selector}: {error}") from None
