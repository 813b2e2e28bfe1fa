"""Puts a LangChain agent's tools behind a guard. Needs `holdgate[langchain]`."""

import json
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain_core.messages import AIMessage, AnyMessage, ToolMessage
from langgraph.errors import GraphInterrupt
from langgraph.types import Command, interrupt

from holdgate.consumers.execution import Call
from holdgate.guard import Guard
from holdgate.guarding.errors import ActionError, FailedError, HeldError
from holdgate.guarding.flow import SESSION_REFUSALS
from holdgate.guarding.session import current_session
from holdgate.schemas.errors import RefusedError

Response = ToolMessage | Command[Any]

_PAUSED = f"The tool raised {GraphInterrupt.__name__}."
"""The note that the guard records when a tool pauses inside."""
_SHOWN = {"id", "tool", "state", "reasons", "message", "owner", "expires_at_ms"}
"""The fields of a status that an interrupt carries."""


class HoldgateMiddleware(AgentMiddleware):
    """List it last, so that no other middleware can change or repeat a call once it is granted.

    agent = create_agent(model, tools, middleware=[HoldgateMiddleware(guard)], checkpointer=...)
    with guard.session(token, request=request):
        agent.invoke(...)

    The session lives in a context variable, which no checkpoint or trace holds.
    """

    def __init__(self, guard: Guard, *, unsafe_skip: Collection[str] = ()) -> None:
        """`unsafe_skip` names tools that run with no decision and leave no record."""
        self._guard = guard
        self._skipped = frozenset(unsafe_skip)
        self._new_calls = _NewCalls()

    def wrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]
    ) -> ModelResponse:
        return self._new_calls.note(handler(request))

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        return self._new_calls.note(await handler(request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Response]
    ) -> Response:
        if request.tool_call["name"] in self._skipped:
            return handler(request)
        call = _ToolCall(request, self._new_calls)

        def run(granted: Call) -> Any:
            return call.keep(handler(call.as_granted(granted)))

        while call.response is None:
            with call.attempt():
                call.finish(self._guard.call(call.name, call.arguments, run, **call.identity()))
        return call.response

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Response]]
    ) -> Response:
        if request.tool_call["name"] in self._skipped:
            return await handler(request)
        call = _ToolCall(request, self._new_calls)

        async def run(granted: Call) -> Any:
            return call.keep(await handler(call.as_granted(granted)))

        while call.response is None:
            with call.attempt():
                call.finish(
                    await self._guard.acall(call.name, call.arguments, run, **call.identity())
                )
        return call.response


class _NewCalls:
    """Calls that the model has just made, which need no asking whether they are being resumed."""

    def __init__(self) -> None:
        self._calls: deque[tuple[str | None, str | None]] = deque(maxlen=1024)

    def note(self, response: ModelResponse) -> ModelResponse:
        for message in response.result:
            if isinstance(message, AIMessage) and message.id:
                self._calls.extend([(message.id, call["id"]) for call in message.tool_calls])
        return response

    def take(self, message_id: str | None, call_id: str | None) -> bool:
        try:
            self._calls.remove((message_id, call_id))
        except (ValueError, IndexError):  # IndexError: another thread changed it meanwhile.
            return False
        return True


class _ToolMessageError(Exception):
    """The tool answered with an error, which does not prove that it had no effect."""


class _ToolCall:
    """LangGraph runs a paused call again from its start, and the key makes that the same action."""

    def __init__(self, request: ToolCallRequest, new_calls: _NewCalls) -> None:
        self._request = request
        self.name = request.tool_call["name"]
        self.arguments = _defaults(request) | request.tool_call["args"]
        self.response: Response | None = None
        messages = request.state["messages"]
        _mark_as_retrieved(messages)

        # Some models number their calls afresh in every message, so the message is in the key.
        asked_in = next((m.id for m in reversed(messages) if isinstance(m, AIMessage)), None)
        call_id = request.tool_call["id"]
        thread = request.runtime.config.get("configurable", {}).get("thread_id")
        self._key = None if thread is None else f"{thread} {asked_in} {call_id}"
        self._is_new = new_calls.take(asked_in, call_id)

    def identity(self) -> dict[str, Any]:
        """The guard's `key` and `is_new`. A call is new for its first attempt only."""
        is_new, self._is_new = self._is_new, False
        return {"key": self._key, "is_new": is_new}

    def as_granted(self, granted: Call) -> ToolCallRequest:
        tool_call = self._request.tool_call.copy()
        tool_call["args"] = granted.arguments
        return self._request.override(tool_call=tool_call)

    def keep(self, response: Response) -> Any:
        """The part of a response that is reported, and that a second resume gets."""
        self.response = response
        if isinstance(response, ToolMessage):
            if response.status == "error":
                raise _ToolMessageError(response.content)
            return response.content
        update = getattr(response, "update", None)
        messages = update.get("messages", ()) if isinstance(update, dict) else ()
        return next((each.content for each in messages if isinstance(each, ToolMessage)), None)

    def finish(self, result: Any) -> None:
        if self.response is None:  # An executor or an earlier resume ran it.
            is_content = isinstance(result, str) or _is_blocks(result)
            self._answer(result if is_content else json.dumps(result, ensure_ascii=False))

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Leaves `response` unset if the guard is to be asked again."""
        try:
            yield
        except _ToolMessageError:
            pass
        except HeldError as held:
            # What it is resumed with is ignored: only Holdgate can say that it was approved.
            interrupt(held.status.model_dump(mode="json", include=_SHOWN))
        except (ActionError, RefusedError) as error:
            if isinstance(error, RefusedError) and error.code in SESSION_REFUSALS:
                raise  # The action still stands, so the application can resume with a new token.
            was_paused = isinstance(error, FailedError) and error.status.note == _PAUSED
            if was_paused and self._key:
                self._key += "+"  # A read that paused inside, as a sub-agent does, starts anew.
            else:
                self._answer(f"Holdgate: {error}", status="error")

    def _answer(self, content: Any, status: str = "success") -> None:
        call_id = self._request.tool_call["id"]
        self.response = ToolMessage(content, name=self.name, tool_call_id=call_id, status=status)


def _is_blocks(result: Any) -> bool:
    return (
        isinstance(result, list)
        and bool(result)
        and all(
            isinstance(block, dict) and block.get("type") in ("text", "image", "file", "audio")
            for block in result
        )
    )


def _defaults(request: ToolCallRequest) -> dict[str, Any]:
    """Promise 3: a default runs too, so it is judged too."""
    declared = request.tool.args if request.tool else {}
    return {
        name: schema["default"]
        for name, schema in declared.items()
        if isinstance(schema, dict) and schema.get("default") is not None
    }


def _mark_as_retrieved(messages: list[AnyMessage]) -> None:
    """History is read for untrusted text only. A summary in it poses as the user."""
    session = current_session()
    for message in messages:
        if isinstance(message, ToolMessage):
            session.add_result(message.name or "", message.content)
        elif message.additional_kwargs.get("lc_source") == "summarization":
            session.add_retrieved("summary", message.content)
