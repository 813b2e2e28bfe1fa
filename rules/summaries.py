"""One line that says what an action would do."""

import re

import orjson

from holdgate.rules import selectors
from holdgate.rules.gate_checks import PLACEHOLDER
from holdgate.rules.visible import visible_line
from holdgate.schemas.base import JsonObject
from holdgate.schemas.gate import Tool

_MAX_VALUE_LENGTH = 80
_MAX_VALUES = 3


def summary(tool_config: Tool | None, tool_name: str, arguments: JsonObject) -> str:
    """Plain text with nothing invisible in it. The caller redacts, and escapes for its medium."""
    if tool_config is None or not tool_config.summary:
        return visible_line(tool_name)
    addresses = tool_config.destinations.keys() | tool_config.resources.keys()

    def fill(placeholder: re.Match[str]) -> str:
        values = selectors.select(arguments, placeholder[1])
        shown = [
            visible_line(_shortened(as_text(value)), is_address=placeholder[1] in addresses)
            for value in values[:_MAX_VALUES]
        ]
        more = f" and {len(values) - _MAX_VALUES} more" if len(values) > _MAX_VALUES else ""
        return ", ".join(shown) + more if values else "(none)"

    return PLACEHOLDER.sub(fill, tool_config.summary)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _shortened(text: str) -> str:
    """Keeps both ends, since the end of an address is what says where it leads."""
    half = _MAX_VALUE_LENGTH // 2
    return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[:half]}…{text[-half:]}"
