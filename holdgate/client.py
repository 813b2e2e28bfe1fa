"""What an agent's application uses: propose an action, and wait for what becomes of it."""

import asyncio
import json
import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, Literal, Self

from pydantic import ValidationError

from holdgate.connectors.kafka.pipeline import Pipeline
from holdgate.schemas.actions import Proposal, Retrieved
from holdgate.schemas.errors import RefusedError, UnreachableError
from holdgate.schemas.events import Status
from holdgate.schemas.settings import Settings
from holdgate.schemas.states import HELD, Reason, State
from holdgate.schemas.topics import MAX_PROPOSAL_BYTES
from holdgate.schemas.updates import Asked, Cancel, FromRequester, Inquire

DEFAULT_TIMEOUT_S = 30.0

Until = Literal["decided", "finished"]


class NoAnswerError(UnreachableError, TimeoutError):
    """The time ran out. The action may still go ahead, so ask again by its `id`."""

    def __init__(self, id: str) -> None:
        super().__init__(f"Holdgate did not answer about {id!r} in time")
        self.id = id

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.id,)


class News:
    """The changes of one action since it was first followed."""

    def __init__(self, statuses: asyncio.Queue[Status]) -> None:
        self._statuses = statuses

    async def after(
        self, status: Status, is_enough: Callable[[Status], bool], *, timeout: float | None
    ) -> Status:
        """The first status that has come far enough or, once the time is up, the latest."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while not is_enough(status):
                    news = await self._statuses.get()
                    # Ids are per principal, so another user's action may bear the same one.
                    is_same = (news.tenant, news.principal) == (status.tenant, status.principal)
                    if is_same and news.change > status.change:
                        status = news
        return status


class AsyncClient:
    """Connects on first use. Every wait is bounded by its `timeout`, in seconds.

    async with AsyncClient() as holdgate:
        status = await holdgate.propose("email.send", {...}, session=token, request=request)
    """

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self._connecting: asyncio.Task[Pipeline] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        if connecting := self._connecting:
            self._connecting = None
            connecting.cancel()
            await asyncio.wait([connecting])
            if not connecting.cancelled() and not connecting.exception():
                await connecting.result().__aexit__()

    async def propose(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        session: str,
        request: str = "",
        retrieved: Iterable[Retrieved | Mapping[str, Any]] = (),
        id: str | None = None,
        traceparent: str | None = None,
        timeout: float = DEFAULT_TIMEOUT_S,
    ) -> Status:
        """The first decision, or for a repeat with the same `id` the action's current state."""
        id = uuid.uuid4().hex if id is None else id
        proposal = _encode(
            id=id,
            session=session,
            request=request,
            tool=tool,
            arguments=dict(arguments),
            retrieved=[dict(item) for item in retrieved],
        )
        return await self.submit(id, proposal, traceparent=traceparent, timeout=timeout)

    async def submit(
        self,
        id: str,
        proposal: bytes,
        *,
        traceparent: str | None = None,
        timeout: float = DEFAULT_TIMEOUT_S,
    ) -> Status:
        """Sends a proposal byte for byte. `id` is empty if none can be read from it."""
        headers = [("traceparent", traceparent.encode())] if traceparent else []
        async with self._within(timeout, id) as pipeline:
            return await pipeline.propose(id, proposal, headers)

    async def advise(
        self, /, tool: str, arguments: Mapping[str, Any], *, timeout: float = 2.0, **proposal: Any
    ) -> Status | None:
        """As `propose`, but None if Holdgate is down or slow. None is no advice, never a grant."""
        with suppress(UnreachableError):
            return await self.propose(tool, arguments, timeout=timeout, **proposal)
        return None

    async def status(self, id: str, *, session: str, timeout: float = DEFAULT_TIMEOUT_S) -> Status:
        """Raises RefusedError if this user has no such action."""
        return accepted(await self.ask(id, Inquire(), session=session, timeout=timeout))

    async def cancel(self, id: str, *, session: str, timeout: float = DEFAULT_TIMEOUT_S) -> Status:
        """Raises RefusedError if the action has started or ended."""
        return accepted(await self.ask(id, Cancel(), session=session, timeout=timeout))

    async def wait(
        self,
        id: str,
        *,
        session: str,
        until: Until = "finished",
        timeout: float | None = DEFAULT_TIMEOUT_S,
    ) -> Status:
        """`decided`: no longer held. `finished`: run, ended without running, or of unknown outcome.

        It needs only the id, so it also resumes a wait after a restart.
        """
        async with self._within(timeout, id), self.following(id) as news:
            status = accepted(await self.ask(id, Inquire(), session=session, timeout=None))
            return await news.after(status, partial(has_reached, until=until), timeout=None)

    @asynccontextmanager
    async def following(self, id: str) -> AsyncIterator[News]:
        """Enter it before proposing, and no change is missed. A large result comes only once."""
        async with self._within(DEFAULT_TIMEOUT_S, id) as pipeline:
            watching = pipeline.watching(id)
        with watching as statuses:
            yield News(statuses)

    async def ask(
        self,
        id: str,
        update: Asked,
        *,
        session: str,
        sealed: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT_S,
    ) -> Status:
        """Sends any update as the requester. The status's `reply` says whether it was taken."""
        message = FromRequester(session=session, id=id, update=update, sealed=sealed)
        async with self._within(timeout, id) as pipeline:
            return await pipeline.ask(id, update.nonce, message)

    @asynccontextmanager
    async def _within(self, timeout: float | None, id: str) -> AsyncIterator[Pipeline]:
        try:
            async with asyncio.timeout(timeout):
                yield await self._pipeline()
        except TimeoutError:
            raise NoAnswerError(id) from None

    async def _pipeline(self) -> Pipeline:
        connecting = self._connecting
        if connecting is None or (connecting.done() and connecting.exception()):
            connecting = self._connecting = asyncio.create_task(
                Pipeline(self.settings).__aenter__()
            )
        # One caller's timeout must not cancel the connection that others wait for.
        return connecting.result() if connecting.done() else await asyncio.shield(connecting)


def has_reached(status: Status, until: Until) -> bool:
    if until == "decided":
        return status.state not in HELD
    # Nobody else will run an action that is the caller's own to run.
    is_up_to_the_caller = status.allowed is not None
    return is_up_to_the_caller or status.state not in (*HELD, State.ALLOWED, State.EXECUTING)


def _encode(**proposal: Any) -> bytes:
    """Refuses here what Holdgate could only answer with no id, and so to nobody."""
    try:
        Proposal.model_validate(proposal)
        value = json.dumps(proposal, allow_nan=False, ensure_ascii=False).encode()
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise RefusedError(Reason.BAD_PROPOSAL, f"{where}: {problem['msg']}") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise RefusedError(Reason.NOT_JSON, str(error)) from None
    if len(value) > MAX_PROPOSAL_BYTES:
        raise RefusedError(Reason.TOO_LARGE, f"over the limit of {MAX_PROPOSAL_BYTES} bytes")
    return value


def accepted(status: Status) -> Status:
    """Raises RefusedError if the status answers an update that was not taken."""
    if status.reply and (code := status.reply.refused):
        raise RefusedError(code, Reason(code).says)
    return status
