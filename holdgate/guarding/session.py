"""Who is asking, what they asked for, and what the agent has read on their behalf."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Self

from holdgate.guarding.material import Material
from holdgate.schemas.errors import SetupError

Token = str | Callable[[], str]

_ENTERED: ContextVar[tuple["Session", ...]] = ContextVar("holdgate_sessions", default=())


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
