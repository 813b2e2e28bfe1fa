"""What the employee is told about an action."""

from collections.abc import Iterable

from holdgate.rules.gate import Gate
from holdgate.schemas.states import State

_OPENINGS = {
    State.REJECTED: "Not accepted.",
    State.DENIED: "Not allowed.",
    State.PENDING_REVIEW: "Waiting for approval ({owner}).",
    State.UNAVAILABLE: "Waiting for a check that could not be made. It will be tried again.",
    State.ALLOWED: "Allowed.",
    State.EXECUTING: "Under way.",
    State.EXECUTED: "Done.",
    State.FAILED: "It did not happen.",
    State.OUTCOME_UNKNOWN: "It may or may not have happened. Someone ({owner}) will find out.",
    State.REVISION_REQUESTED: "A reviewer asked for changes.",
    State.CANCELLED: "Cancelled.",
    State.EXPIRED: "Expired without running.",
}


def message(gate: Gate, state: State, reasons: Iterable[str], owner: str) -> str:
    opening = _OPENINGS[state].format(owner=owner.replace("_", " "))
    return " ".join([opening, *map(gate.says, reasons)])
