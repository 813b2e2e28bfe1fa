"""A call that the requester runs itself: propose, wait, claim, and afterwards report."""

import logging
import time
from collections.abc import Collection
from dataclasses import dataclass

import jwt
import orjson

from holdgate.client import DEFAULT_TIMEOUT_S, AsyncClient, News, accepted
from holdgate.consumers import execution
from holdgate.consumers.execution import Call, GoneAhead
from holdgate.guarding.session import Session
from holdgate.schemas.base import JsonObject
from holdgate.schemas.errors import HoldgateError, RefusedError, SetupError
from holdgate.schemas.events import Allowed, Status
from holdgate.schemas.gate import CALLER
from holdgate.schemas.grants import GO_AHEAD_LIFE_MS, verify_grant
from holdgate.schemas.jws import FindKey
from holdgate.schemas.states import HELD, Reason, State
from holdgate.schemas.topics import MAX_PROPOSAL_BYTES
from holdgate.schemas.updates import Asked, Claim, Report

log = logging.getLogger(__name__)

_ENVELOPE_BYTES = 1024
"""Room in a proposal for its keys and punctuation."""
SESSION_REFUSALS = (Reason.BAD_SESSION, Reason.SESSION_EXPIRED, Reason.SESSION_TOO_LONG)


@dataclass(frozen=True)
class Permit:
    """The right to run one call, at once."""

    call: Call
    permission: GoneAhead
    claimed_at_s: float
    """By the monotonic clock."""

    @property
    def left_ms(self) -> int:
        """How long the tool may still take to start (promise 4)."""
        return GO_AHEAD_LIFE_MS - round((time.monotonic() - self.claimed_at_s) * 1000)


@dataclass(frozen=True)
class Flow:
    client: AsyncClient
    find_key: FindKey
    session: Session
    id: str
    runnable: Collection[str] = ()
    """The tools that the caller has a function for. No other is claimed."""

    async def start(
        self, tool: str, arguments: JsonObject, *, may_exist: bool = False
    ) -> Permit | Status:
        """The status, if the call is not the requester's to run now."""
        async with self.client.following(self.id) as news:
            # Ask first: the agent may have read more since, and a proposal with other retrieved
            # material would be rejected for reusing the id.
            status = await self._known() if may_exist else None
            if status is None:
                status = await self._propose(tool, arguments)
                if Reason.ID_REUSED in status.reasons:  # Another resume got there first.
                    status = await self.status()
            return await self._follow(status, news, self.session.wait_s)

    async def resume(self, wait_s: float | None) -> Permit | Status:
        async with self.client.following(self.id) as news:
            return await self._follow(await self.status(), news, wait_s)

    async def status(self) -> Status:
        return await self.client.status(self.id, session=await self.session.token())

    async def claim(self, allowed: Allowed) -> Permit | Status:
        """The reply, if Enforce refuses the claim. Raises RefusedError for a false grant."""
        prefix = self.client.settings.prefix
        grant = verify_grant(allowed, self.find_key, prefix=prefix, executor=CALLER)
        # Anyone who can write to the status topic could pass on another action's true grant.
        user = jwt.decode(await self.session.token(), options={"verify_signature": False})["sub"]
        if (grant.action, grant.sub) != (self.id, user):
            raise RefusedError(Reason.WRONG_GRANT, "the grant is for another action")
        if not grant.consequential and time.time() > grant.exp:
            return _expired(allowed)  # Enforce says so itself for a grant that needs a claim.
        claimed_at_s = time.monotonic()

        async def ask(claim: Claim) -> Status:
            nonlocal claimed_at_s
            claimed_at_s = time.monotonic()
            return await self.ask(claim, allowed.sealed)

        answer = await execution.claim(grant, ask, self.find_key)
        if isinstance(answer, Status):
            return answer
        return Permit(execution.call_of(allowed, grant), answer, claimed_at_s)

    async def report(self, report: Report) -> None:
        """Raises nothing: the tool has run, and its caller must get what it returned."""
        try:
            accepted(await self.ask(report))
        except Exception as error:
            cause = str(error) if isinstance(error, HoldgateError) else type(error).__name__
            log.warning("an outcome was not recorded", extra={"action": self.id, "cause": cause})

    async def ask(self, update: Asked, sealed: str | None = None) -> Status:
        token = await self.session.token()
        return await self.client.ask(self.id, update, session=token, sealed=sealed)

    async def _known(self) -> Status | None:
        try:
            return await self.status()
        except RefusedError as refusal:
            if refusal.code != Reason.UNKNOWN_ACTION:
                raise
            return None

    async def _propose(self, tool: str, arguments: JsonObject) -> Status:
        token, request = await self.session.token(), self.session.request
        room_bytes = MAX_PROPOSAL_BYTES - _size_bytes([self.id, token, request, tool, arguments])
        return await self.client.propose(
            tool,
            arguments,
            session=token,
            request=request,
            retrieved=self.session.material.within(room_bytes - _ENVELOPE_BYTES),
            id=self.id,
        )

    async def _follow(self, status: Status, news: News, wait_s: float | None) -> Permit | Status:
        give_up_at = None if wait_s is None else time.monotonic() + wait_s

        def left_s(at_least_s: float = 0) -> float | None:
            return None if give_up_at is None else max(give_up_at - time.monotonic(), at_least_s)

        while True:
            status = await news.after(status, _is_decided, timeout=left_s())
            if status.state in HELD:
                return status
            if status.allowed is None:
                # An executor has it, or another resume does. Its recheck may hold it again.
                status = await news.after(status, _is_at_rest, timeout=left_s(_run_s(status)))
                if status.state not in HELD and status.allowed is None:
                    return status
                continue
            if status.allowed.tool not in self.runnable:
                raise SetupError(
                    f"{status.allowed.tool} is the caller's to run, and no function was given. "
                    "Guard one with `@guard.tool`, resume an async one with `aresume`, "
                    "and pass `self` and any unjudged values again"
                )
            answer = await self.claim(status.allowed)
            if isinstance(answer, Permit):
                return answer
            # A refusal that moved the action on, or voided this grant, is news to follow.
            # Any other is raised, since claiming again would only be refused again.
            is_about_the_action = bool(answer.tenant)
            has_same_grant = answer.allowed and answer.allowed.grant == status.allowed.grant
            status = answer if is_about_the_action and not has_same_grant else accepted(answer)


def _is_decided(status: Status) -> bool:
    return status.state not in HELD


def _is_at_rest(status: Status) -> bool:
    return status.allowed is not None or status.state not in (State.ALLOWED, State.EXECUTING)


def _run_s(status: Status) -> float:
    """How long an executor is given: until Enforce itself would give up on it."""
    until_expiry_s = (status.expires_at_ms or 0) / 1000 - time.time()
    return max(until_expiry_s, 0) + DEFAULT_TIMEOUT_S


def _expired(allowed: Allowed) -> Status:
    return Status(
        **allowed.key.model_dump(),
        tool=allowed.tool,
        state=State.EXPIRED,
        reasons=(Reason.GRANT_EXPIRED,),
        message=Reason.GRANT_EXPIRED.says,
    )


def _size_bytes(value: object) -> int:
    try:
        return len(orjson.dumps(value))
    except TypeError:
        return 0  # The client or intake refuses it, and names the cause.
