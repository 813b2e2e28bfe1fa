"""Arguments as boxes that a reviewer can edit, and back again."""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import orjson

from holdgate.console.views import ReviewError
from holdgate.schemas.base import JsonObject

_LINE_END = re.compile(r"\r\n?")


class Box(NamedTuple):
    name: str
    kind: Literal["text", "lines", "json"]
    text: str


def boxes(arguments: JsonObject) -> list[Box]:
    return [_box(name, value) for name, value in arguments.items()]


def _box(name: str, value: Any) -> Box:
    if isinstance(value, str):
        return Box(name, "text", value)
    if isinstance(value, list) and all(isinstance(v, str) and v.isprintable() for v in value):
        return Box(name, "lines", "\n".join(value))
    return Box(name, "json", orjson.dumps(value, option=orjson.OPT_INDENT_2).decode())


def suggested(arguments: JsonObject, form: Mapping[str, object]) -> JsonObject | None:
    """None if nothing was edited. An untouched box keeps its value, which a browser may not."""
    edits = {}
    for number, box in enumerate(boxes(arguments)):
        text = _LINE_END.sub("\n", str(form.get(f"argument-{number}", box.text)))
        if text != _LINE_END.sub("\n", box.text):
            edits[box.name] = _value(box, text)
    return arguments | edits if edits else None


def _value(box: Box, text: str) -> Any:
    if box.kind == "text":
        return text
    if box.kind == "lines":
        return [line.strip() for line in text.split("\n") if line.strip()]
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise ReviewError(400, f"“{box.name}” is not a number or JSON: {error}") from error
