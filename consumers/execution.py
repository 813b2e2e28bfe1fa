"""Carries out one allowed action: claim, check the go-ahead, run once, report (promise 5)."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_jsonable_python

from holdgate.schemas.actions import Resource
from holdgate.schemas.base import JsonObject
from holdgate.schemas.canonical import fingerprint
from holdgate.schemas.errors import HoldgateError
from holdgate.schemas.events import Allowed, Status
from holdgate.schemas.grants import GO_AHEAD_LIFE_MS, Grant, verify_go_ahead
from holdgate.schemas.jws import FindKey
from holdgate.schemas.states import Reason
from holdgate.schemas.updates import MAX_NOTE_LENGTH, Claim, Report

log = logging.getLogger(__name__)

LONGEST_WAIT_FOR_REPLY_S = 300
"""A reply is worth waiting out an outage for: it says whether to claim again."""


@dataclass(frozen=True)
class Call:
    """What a tool may know of the action that it is running for. Its grant vouches for it all."""

    id: str
    tenant: str
    principal: str
    tool: str
    arguments: JsonObject
    resources: tuple[Resource, ...]
    idempotency_key: str
    hints: tuple[str, ...] = ()
    traceparent: str = ""

    def version(self, source: str, id: str) -> str:
        """The version that was judged. Make the write conditional on it."""
        return {(r.source, r.id): r.version for r in self.resources}[source, id]


@dataclass(frozen=True)
class Outcome:
    """Return one from a tool to say, beside its result, what turned out to be true."""

    result: Any = None
    observed: Mapping[str, str] = field(default_factory=dict)
    """A label for each of the gate's questions that the tool can answer."""


class ToolFailedError(HoldgateError):
    """Raise from a tool that is certain it had no effect. Any other error means "unknown"."""


def call_of(allowed: Allowed, grant: Grant) -> Call:
    return Call(
        id=allowed.id,
        tenant=allowed.tenant,
        principal=allowed.principal,
        tool=allowed.tool,
        arguments=allowed.arguments,
        resources=allowed.resources,
        idempotency_key=fingerprint(grant.iss, grant.jti),
        hints=grant.hints,
        traceparent=allowed.traceparent,
    )


@dataclass(frozen=True)
class GoneAhead:
    """The right to run once. Use it at once."""

    grant: Grant
    nonce: str | None = None
    is_late: bool = False

    def report(self, returned: Any) -> Report:
        outcome = returned if isinstance(returned, Outcome) else Outcome(returned)
        try:
            result = to_jsonable_python(outcome.result, inf_nan_mode="null")
        except ValueError:
            result = object()  # The report leaves it out and says so.
        return self._report("executed", result=result, observed=outcome.observed)

    def report_error(self, error: BaseException) -> Report:
        if isinstance(error, ToolFailedError):
            note = str(error)[:MAX_NOTE_LENGTH].encode(errors="replace").decode()
            return self._report("failed", note=note)
        # Only its type: the message may quote the arguments, and notes are stored.
        return self._report("unknown", note=f"The tool raised {type(error).__name__}.")

    def report_not_run(self) -> Report:
        return self._report("not_run")

    def _report(self, outcome: str, **details: Any) -> Report:
        report = {"grant_id": self.grant.jti, "claim": self.nonce, "outcome": outcome}
        return Report.model_validate(report | details)


async def claim(
    grant: Grant, ask: Callable[[Claim], Awaitable[Status]], find_key: FindKey
) -> GoneAhead | Status:
    """The status, if Enforce refuses. The nonce lives only in this frame, so a crash loses it."""
    if not grant.consequential:
        return GoneAhead(grant)
    while True:
        attempt = Claim(grant_id=grant.jti)
        asked_at = time.monotonic()
        status = await ask(attempt)
        assert status.reply, "`ask` returns the reply to the claim"
        if status.reply.go_ahead:
            verify_go_ahead(status.reply.go_ahead, find_key, grant=grant, nonce=attempt.nonce)
            is_late = (time.monotonic() - asked_at) * 1000 > GO_AHEAD_LIFE_MS
            return GoneAhead(grant, attempt.nonce, is_late)
        if status.reply.refused != Reason.CLAIM_STALE:
            return status


async def run_once(permission: GoneAhead, run: Callable[[], Awaitable[Any]]) -> Report:
    if permission.is_late:
        return permission.report_not_run()
    try:
        return permission.report(await run())
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise  # This task was cancelled, and not just something that the tool awaited.
        about = {"grant": permission.grant.jti, "error": type(error).__name__}
        log.warning("the tool raised", extra=about)
        return permission.report_error(error)
