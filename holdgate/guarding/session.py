"""Who is asking, what they asked for, and what the agent has read on their behalf."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, Self

import orjson
from pydantic_core import to_json

from holdgate.schemas.base import JsonObject
from holdgate.schemas.errors import SetupError
from holdgate.schemas.topics import MAX_PROPOSAL_BYTES

Token = str | Callable[[], str]

_SPACING_BYTES = 8
"""What separators add to an item."""
_ENTERED: ContextVar[tuple["Session", ...]] = ContextVar("holdgate_sessions", default=())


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
                self._sizes[source, text] = len(orjson.dumps(_item(source, text))) + _SPACING_BYTES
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


def _shed(sizes: dict[tuple[str, str], int], omitted: set[str], room_bytes: int) -> None:
    """The largest go first, so that as few sources as possible are incomplete."""

    def mark_bytes(source: str) -> int:
        return len(orjson.dumps(_omission(source))) + _SPACING_BYTES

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


class Session:
    """While entered, guarded calls are made as this user, in the tasks that it starts too."""

    def __init__(
        self,
        token: Token,
        *,
        request: str = "",
        wait_s: float | None = 0,
        continues: "Session | None" = None,
    ) -> None:
        """`token` is a session token, or a function that gives a fresh one.

        `request` is the user's own turns so far, as signed. `wait_s` is how long a call waits out
        a hold before it raises `HeldError`; None has no limit. `continues` is the session of the
        conversation's previous turn, whose retrieved material the agent still has in mind.
        """
        self._token = token
        self.request = request
        self.wait_s = wait_s
        self.material: Material = continues.material if continues else Material()

    def __enter__(self) -> Self:
        _ENTERED.set((*_ENTERED.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _ENTERED.set(_ENTERED.get()[:-1])

    def add_retrieved(self, source: str, content: Any) -> None:
        """For what reaches the agent other than through a guarded tool, such as an inbound mail."""
        self.material.add(source, content)

    def add_result(self, tool: str, result: Any) -> None:
        self.material.add(f"tool:{tool}", result)

    async def token(self) -> str:
        token = self._token
        return token if isinstance(token, str) else await asyncio.to_thread(token)


def current_session() -> Session:
    if not (entered := _ENTERED.get()):
        raise SetupError(
            "a guarded tool was called for nobody. Call it inside `with guard.session(token, "
            "request=...)`; a thread needs `contextvars.copy_context().run` or its own `with`"
        )
    return entered[-1]
