"""Guards functions in the agent's own process. The agent needs a session token and no key."""

import asyncio
import json
import uuid
from collections.abc import Callable, Collection, Mapping
from functools import partial, wraps
from hashlib import sha256
from typing import Any, Self, TypeVar

from holdgate.connectors.keys import GRANT, Keys
from holdgate.consumers.binding import Binding, as_json
from holdgate.consumers.execution import Call
from holdgate.guarding.action import Action, Opening, Run
from holdgate.guarding.session import Session, current_session
from holdgate.schemas.base import JsonObject
from holdgate.schemas.errors import SetupError
from holdgate.schemas.settings import Settings
from holdgate.sync_client import Client

Function = TypeVar("Function", bound=Callable[..., Any])


class Guard:
    """One for the whole process: it serves every user, thread and event loop.

    guard = Guard()

    @guard.tool("email.send")
    def send(to: list[str], subject: str, body: str) -> None: ...

    with guard.session(token, request=request):
        send(["dana@acme.example"], "Hello", "...")
    """

    session = Session

    def __init__(self, settings: Settings | None = None) -> None:
        self.client = Client(settings)
        self._find_key = Keys(self.client.settings.keys_folder).verifier(GRANT)
        self._tools: dict[str, Binding] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()

    def tool(
        self, name: str | None = None, *, unjudged: Collection[str] = ()
    ) -> Callable[[Function], Function]:
        """`name` is the tool's in the gate, by default the function's. `unjudged` names parameters
        that the application fills in and the gate never sees, such as a connection.
        """
        if callable(name):
            raise SetupError("write `@guard.tool()` or `@guard.tool(NAME)`, with the parentheses")

        def decorate(function: Function) -> Function:
            tool = name or function.__name__
            binding = self._tools[tool] = Binding(function, unjudged)

            def call(*args: Any, **kwargs: Any) -> Any:
                arguments, passed = binding.split(args, kwargs)
                return self.call(tool, arguments, partial(binding.run, passed=passed))

            async def acall(*args: Any, **kwargs: Any) -> Any:
                arguments, passed = binding.split(args, kwargs)
                return await self.acall(tool, arguments, partial(binding.run, passed=passed))

            guarded: Any = wraps(function)(acall if binding.is_async else call)
            guarded.__signature__ = binding.signature
            return guarded  # type: ignore[no-any-return]

        return decorate

    def call(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        run: Run | None = None,
        *,
        key: str | None = None,
        is_new: bool = False,
    ) -> Any:
        """Guards any callable. `run` gets the granted `Call`; a remote executor's tool needs none.

        The same `key`, tool and arguments are the same action, which is resumed and runs once.
        `is_new` says that the key has not been used yet, which saves asking.
        """
        action, opening = self._proposal(tool, arguments, run, key, is_new)
        return action.carry_out(opening, run)

    async def acall(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        run: Run | None = None,
        *,
        key: str | None = None,
        is_new: bool = False,
    ) -> Any:
        """As `call`, where `run` returns an awaitable."""
        action, opening = self._proposal(tool, arguments, run, key, is_new)
        return await action.acarry_out(opening, run)

    def resume(self, /, id: str, *, wait_s: float | None = 0, **unjudged: Any) -> Any:
        """Carries on with a held call, after a restart too. If it has run, the stored result."""
        runnable = [tool for tool in self._runnable(unjudged) if not self._tools[tool].is_async]

        def run(call: Call) -> Any:
            return self._tools[call.tool].run(call, passed=unjudged)

        return self._action(id, runnable).carry_out(lambda flow: flow.resume(wait_s), run)

    async def aresume(self, /, id: str, *, wait_s: float | None = 0, **unjudged: Any) -> Any:
        def run(call: Call) -> Any:
            binding = self._tools[call.tool]
            bound = partial(binding.run, call, passed=unjudged)
            return bound() if binding.is_async else asyncio.to_thread(bound)

        action = self._action(id, self._runnable(unjudged))
        return await action.acarry_out(lambda flow: flow.resume(wait_s), run)

    async def aresume_call(self, id: str, tool: str, run: Run) -> Any:
        """Resumes what `acall` began with no `key`."""
        return await self._action(id, [tool]).acarry_out(lambda flow: flow.resume(0), run)

    def _runnable(self, unjudged: Collection[str]) -> list[str]:
        """Asked before the claim, which would use up the approval."""
        return [tool for tool, binding in self._tools.items() if binding.can_run_with(unjudged)]

    def _proposal(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        run: Run | None,
        key: str | None,
        is_new: bool,
    ) -> tuple[Action, Opening]:
        written = as_json(arguments)
        id = uuid.uuid4().hex if key is None else action_id(key, tool, written)
        action = self._action(id, [tool] if run else [])
        may_exist = key is not None and not is_new
        return action, lambda flow: flow.start(tool, written, may_exist=may_exist)

    def _action(self, id: str, runnable: Collection[str]) -> Action:
        return Action(self.client, self._find_key, current_session(), id, runnable)


def action_id(key: str, tool: str, arguments: JsonObject) -> str:
    """Covers the call, so that other arguments can never pick up this one's approval."""
    return sha256(json.dumps([key, tool, arguments], sort_keys=True).encode()).hexdigest()[:32]
