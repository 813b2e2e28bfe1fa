"""One line that says what an action would do."""

import re
from collections.abc import Sequence

import orjson

from holdgate.rules import selectors
from holdgate.rules.gate_checks import PLACEHOLDER
from holdgate.rules.visible import visible_line
from holdgate.schemas.base import JsonObject
from holdgate.schemas.decisions import Decision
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
        return _listed(values, is_address=placeholder[1] in addresses) if values else "(none)"

    return PLACEHOLDER.sub(fill, tool_config.summary)


def summary_without_arguments(decision: Decision) -> str:
    """The tool and the records that it acts on, which every change of an action carries."""
    records = [f"{resource.source} {resource.id}" for resource in decision.resources]
    tool = visible_line(decision.tool)
    return f"{tool} on {_listed(records, is_address=True)}" if records else tool


def as_text(value: object) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _listed(values: Sequence[object], *, is_address: bool) -> str:
    shown = (
        visible_line(_shortened(as_text(value)), is_address=is_address)
        for value in values[:_MAX_VALUES]
    )
    more = f" and {len(values) - _MAX_VALUES} more" if len(values) > _MAX_VALUES else ""
    return ", ".join(shown) + more


def _shortened(text: str) -> str:
    """Keeps both ends, since the end of an address is what says where it leads."""
    half = _MAX_VALUE_LENGTH // 2
    return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[:half]}…{text[-half:]}"
