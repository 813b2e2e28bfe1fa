"""What an agent has read, kept so that it can go with the session's later proposals."""

import threading
from contextlib import suppress
from typing import Any

import orjson
from pydantic_core import to_json

from holdgate.schemas.base import JsonObject
from holdgate.schemas.topics import MAX_PROPOSAL_BYTES

_SPACING_BYTES = 8
"""What separators add to an item."""


class Material:
    """Retrieved text, within a limit on its size as JSON.

    What does not fit is never dropped silently, or padding could push a harmful passage out of
    the model's sight. Its source is marked `omitted`, which holds any call that would show it.
    """

    def __init__(self) -> None:
        self._sizes: dict[tuple[str, str], int] = {}
        self._omitted: set[str] = set()
        self._lock = threading.Lock()

    def add(self, source: str, content: Any) -> None:
        if content is None or not (text := _as_text(content)):
            return
        with self._lock:
            if (source, text) not in self._sizes:
                self._sizes[source, text] = _size_bytes(_item(source, text))
                _shed(self._sizes, self._omitted, MAX_PROPOSAL_BYTES)

    def within(self, room_bytes: int) -> list[JsonObject]:
        with self._lock:
            sizes, omitted = dict(self._sizes), set(self._omitted)
        _shed(sizes, omitted, room_bytes)
        return [_item(*kept) for kept in sizes] + [_omission(name) for name in sorted(omitted)]


def _item(source: str, text: str) -> JsonObject:
    return {"source": source, "text": text}


def _omission(source: str) -> JsonObject:
    return _item(source, "") | {"omitted": True}


def _size_bytes(item: JsonObject) -> int:
    return len(orjson.dumps(item)) + _SPACING_BYTES


def _shed(sizes: dict[tuple[str, str], int], omitted: set[str], room_bytes: int) -> None:
    """The largest go first, so that as few sources as possible are incomplete."""

    def mark_bytes(source: str) -> int:
        return _size_bytes(_omission(source))

    excess = sum(sizes.values()) + sum(map(mark_bytes, omitted)) - room_bytes
    while excess > 0 and sizes:
        source, _ = largest = max(sizes, key=sizes.__getitem__)
        excess -= sizes.pop(largest) - (0 if source in omitted else mark_bytes(source))
        omitted.add(source)


def _as_text(content: Any) -> str:
    if not isinstance(content, str):
        with suppress(ValueError):
            return to_json(content, fallback=str, inf_nan_mode="strings").decode()
    return str(content).encode(errors="replace").decode()
