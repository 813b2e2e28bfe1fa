"""How states, times and provenance read, on a page and in a terminal alike."""

from collections.abc import Sequence

from holdgate.connectors.wall_clock import now_ms
from holdgate.console.views import Event, Why
from holdgate.schemas.base import DAY_MS, HOUR_MS, MINUTE_MS
from holdgate.schemas.evidence import Place
from holdgate.schemas.states import State

STATES = {
    State.REJECTED: "Not accepted",
    State.DENIED: "Denied",
    State.PENDING_REVIEW: "Needs approval",
    State.UNAVAILABLE: "Could not be checked",
    State.ALLOWED: "Allowed",
    State.EXECUTING: "Under way",
    State.EXECUTED: "Done",
    State.FAILED: "Did not happen",
    State.OUTCOME_UNKNOWN: "Outcome unknown",
    State.REVISION_REQUESTED: "Changes requested",
    State.CANCELLED: "Cancelled",
    State.EXPIRED: "Expired",
}
_CAUSES = {
    "propose": "Proposed by the agent",
    "retry": "Checked again",
    "approve": "Approved by {actor}",
    "reject": "Rejected by {actor}",
    "revise": "Sent back by {actor}",
    "cancel": "Cancelled by the requester",
    "claim": "Checked just before running",
    "report": "Reported by the tool",
    "settle": "Settled by {actor}",
    "timer": "A time limit passed",
}


def span(ms: float) -> str:
    if ms >= 2 * DAY_MS:
        return f"{round(ms / DAY_MS)} days"
    if ms >= HOUR_MS:
        return f"{round(ms / HOUR_MS)} h"
    return f"{int(ms // MINUTE_MS)} min" if ms >= MINUTE_MS else "under a minute"


def ago(at_ms: int) -> str:
    passed_ms = now_ms() - at_ms
    return f"{span(passed_ms)} ago" if passed_ms >= MINUTE_MS else "just now"


def until(at_ms: int) -> str:
    return span(at_ms - now_ms())


def plain(name: str) -> str:
    return name.replace("_", " ")


def happened(event: Event) -> str:
    said = _CAUSES[event.cause].format(actor=event.actor)
    return f"{said}, but a record had changed" if event.is_new_revision else said


def origin(found_in: Sequence[Place]) -> str:
    if Place.REQUEST in found_in:
        return "in the request"
    if Place.RECORD in found_in:
        return "on record"
    return "only in untrusted material" if found_in else "from no known source"


def progress(why: Why) -> str:
    names = ", ".join(why.approved_by)
    if why.is_lifted:
        return f"Approved by {names}"
    if why.quorum > 1:
        count = f"{len(why.approved_by)} of {why.quorum} approvals from {plain(why.role)}"
        return f"{count}: {names}" if names else count
    return f"Needs approval from {plain(why.role)}" if why.role else ""
