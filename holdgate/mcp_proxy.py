"""An MCP server that puts another one's tools behind a guard. Needs `holdgate[mcp]`.

It forwards no message. It serves two methods, and builds each upstream call from the grant, so a
batch, a `_meta` field or any other method has no way through.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import lru_cache
from typing import Any

import httpx2
import jwt
import mcp
from mcp import types
from mcp.client.streamable_http import streamable_http_client
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from holdgate.client import NoAnswerError
from holdgate.consumers.execution import Call
from holdgate.guard import Guard, action_id
from holdgate.guarding.errors import ActionError, HeldError
from holdgate.guarding.session import Session
from holdgate.guarding.unanswered import Unanswered
from holdgate.schemas.base import JsonObject
from holdgate.schemas.errors import HoldgateError, RefusedError, SetupError, UnreachableError
from holdgate.schemas.states import Reason

_MAX_PAGES = 1000
_UPSTREAM_TIMEOUT = httpx2.Timeout(30, read=None)


class _ErrorResultError(Exception):
    """The server answered with an error, which does not prove that the call had no effect."""

    def __init__(self, result: types.CallToolResult) -> None:
        super().__init__(result.model_dump_json(exclude_none=True))
        self.result = result


class Proxy:
    def __init__(
        self,
        guard: Guard,
        token: Callable[[], str],
        unanswered: Unanswered,
        upstream: mcp.Client,
        upstream_name: str,
    ) -> None:
        self._guard = guard
        self._token = token
        self._upstream = upstream
        self._scope = f"{guard.client.settings.prefix} {upstream_name}"
        self._unanswered = unanswered
        # A session for each user and conversation, since the token file may change hands and
        # what one has read must not go with another's calls.
        self._session_of = lru_cache(32)(lambda user, conversation: Session(token))

    async def list_tools(self, *_: object) -> types.ListToolsResult:
        """Fetches every page itself, since a cursor is text that the client could choose."""
        tools: list[types.Tool] = []
        cursor = None
        for _page in range(_MAX_PAGES):
            page = await self._upstream.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor):
                break
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        self, _: object, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            return _as_result(await self._guarded(params.name, params.arguments or {}))
        except _ErrorResultError as error:
            return error.result
        except HeldError as held:
            return _refusal(
                held,
                f"Pending: this call has not run. {held} Once action {held.id} is approved, make "
                "exactly the same call again.",
            )
        except HoldgateError as error:
            return _refusal(error, str(error))

    async def _guarded(self, tool: str, arguments: JsonObject) -> Any:
        claims = _claims_of(self._token())
        user = json.dumps([claims.get(name) for name in ("iss", "tenant", "sub")])
        call = action_id(f"{self._scope} {user}", tool, arguments)
        with self._session_of(user, str(claims.get("sid"))):
            if earlier := self._unanswered.get(call):
                try:
                    return await self._pick_up(call, earlier, tool)
                except RefusedError as refusal:
                    if refusal.code != Reason.UNKNOWN_ACTION:
                        raise
                    self._unanswered.forget(call, earlier)
            try:
                return await self._guard.acall(tool, arguments, self._run)
            except (HeldError, NoAnswerError) as unanswered:
                if (first := self._unanswered.add(call, unanswered.id)) == unanswered.id:
                    raise
                # Its twin was held a moment ago, and only one of them can be picked up.
                cancel = self._guard.client.cancel
                await asyncio.to_thread(cancel, unanswered.id, session=self._token())
                return await self._pick_up(call, first, tool)

    async def _pick_up(self, call: str, id: str, tool: str) -> Any:
        """Resumes a held call. Once it has its final answer, the same call is a new action."""
        try:
            result = await self._guard.aresume_call(id, tool, self._run)
        except (ActionError, _ErrorResultError, mcp.MCPError) as error:
            if not isinstance(error, HeldError):
                self._unanswered.forget(call, id)
            raise
        self._unanswered.forget(call, id)
        return result

    async def _run(self, granted: Call) -> JsonObject:
        result = await self._upstream.call_tool(granted.tool, granted.arguments)
        if result.is_error:
            raise _ErrorResultError(result)
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)


def _claims_of(token: str) -> JsonObject:
    """Unverified, which is enough to tell users apart: Holdgate verifies every token."""
    try:
        claims: JsonObject = jwt.decode(token, options={"verify_signature": False})
    except jwt.PyJWTError:
        raise SetupError("the session token is not a JWT; `holdgate token` prints one") from None
    if "request_sha256" in claims:
        raise SetupError("a proxy does not see the user's request, so sign its token without one")
    return claims


def _as_result(result: Any) -> types.CallToolResult:
    with suppress(ValidationError):
        return types.CallToolResult.model_validate(result)
    # The gate gave this tool to an executor, whose result is any JSON.
    text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    structured = result if isinstance(result, dict) else None
    return types.CallToolResult(
        content=[types.TextContent(text=text)], structured_content=structured
    )


def _refusal(error: HoldgateError, text: str) -> types.CallToolResult:
    meta = None
    if isinstance(error, ActionError):
        meta = {
            "holdgate": error.status.model_dump(mode="json", include={"id", "state", "reasons"})
        }
    content = types.TextContent(text=f"Holdgate: {text}")
    return types.CallToolResult(content=[content], is_error=True, _meta=meta)


@asynccontextmanager
async def _connected(
    upstream: str | Sequence[str], credentials: Mapping[str, str]
) -> AsyncIterator[mcp.Client]:
    """The client offers no sampling, roots or elicitation, so the server can ask for none."""
    async with AsyncExitStack() as cleanup:
        server: Any
        if isinstance(upstream, str):
            http = httpx2.AsyncClient(headers=dict(credentials), timeout=_UPSTREAM_TIMEOUT)
            await cleanup.enter_async_context(http)
            server = streamable_http_client(
                upstream, http_client=http, keep_open_on_network_error=True
            )
        else:
            # The SDK adds PATH, HOME and the like, and nothing else of this environment.
            server = mcp.StdioServerParameters(
                command=upstream[0], args=list(upstream[1:]), env=dict(credentials)
            )
        try:
            # A result is passed on even if it breaks its schema, since the call has had its effect.
            client = mcp.Client(server, validate_tool_results=False)
            await cleanup.enter_async_context(client)
        except (OSError, mcp.MCPError, ExceptionGroup) as error:
            raise UnreachableError(f"the MCP server did not start or answer: {error!r}") from error
        yield client


async def serve(
    upstream: str | Sequence[str], credentials: Mapping[str, str], token: Callable[[], str]
) -> None:
    """Serves on stdio. `upstream` is a URL with headers, or a command with its environment."""
    _claims_of(token())
    with Guard() as guard:
        unanswered = Unanswered(guard.client.settings.state)
        async with _connected(upstream, credentials) as client:
            proxy = Proxy(guard, token, unanswered, client, json.dumps(upstream))
            server: Server[Any] = Server(
                "holdgate",
                instructions=client.instructions,
                on_list_tools=proxy.list_tools,
                on_call_tool=proxy.call_tool,
            )
            async with stdio_server() as (reading, writing):
                await server.run(reading, writing, server.create_initialization_options())
