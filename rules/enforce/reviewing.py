"""What people may do to an action."""

from holdgate.rules.enforce import judging, recording
from holdgate.rules.enforce.entry import Entry, save
from holdgate.rules.enforce.recording import Change
from holdgate.rules.enforce.turn import Turn
from holdgate.rules.review_rights import liftable, may_decline, may_settle
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.events import Reply
from holdgate.schemas.states import HELD, Reason, State
from holdgate.schemas.updates import Approve, Reject, Review, Revise, Sender, Settle


def _check(entry: Entry, reviewer: Sender, review: Review, *, states: frozenset[State]) -> None:
    if entry.state not in states:
        raise RefusedError(Reason.WRONG_STATE, "")
    if (review.position, review.revision) != (entry.position, entry.revision):
        raise RefusedError(Reason.OUTDATED, "")
    if reviewer.name.casefold() == entry.key.principal.casefold():
        raise RefusedError(Reason.OWN_ACTION, "")


def approvable(turn: Turn, entry: Entry, reviewer: Sender, approval: Approve) -> list[str]:
    """The reasons that this counts towards: open, shown, and within the reviewer's roles."""
    _check(entry, reviewer, approval, states=HELD)
    if approval.digest != entry.digest:
        raise RefusedError(Reason.OUTDATED, "")
    waiting = [hold for hold in entry.open_holds(turn) if hold.code in entry.reasons]
    if not waiting:
        raise RefusedError(Reason.NOT_APPROVABLE, "")
    if not (shown := [hold for hold in waiting if hold.code in approval.reasons]):
        raise RefusedError(Reason.OUTDATED, "")
    if not (theirs := liftable(turn.gate, shown, reviewer.roles, overdue=entry.overdue)):
        raise RefusedError(Reason.WRONG_ROLE, "")
    codes = [
        hold.code
        for hold in theirs
        if reviewer.name.casefold() not in map(str.casefold, entry.approvals.get(hold.code, ()))
    ]
    if not codes:
        raise RefusedError(Reason.ALREADY_APPROVED, "")
    return codes


def approve(turn: Turn, entry: Entry, codes: list[str], approval: Approve, change: Change) -> None:
    for code in codes:
        entry.approvals[code] = (*entry.approvals.get(code, ()), change.actor)
    change.note = approval.note
    conclusion = judging.conclude(turn, entry, change)
    if change.is_new_revision:
        change.reply = Reply(nonce=approval.nonce, refused=Reason.OUTDATED)
    judging.settle_on(turn, entry, conclusion, change)


def decline(
    turn: Turn, entry: Entry, reviewer: Sender, no: Reject | Revise, change: Change
) -> None:
    _check(entry, reviewer, no, states=HELD)
    if not may_decline(turn.gate, entry.holds, entry.owner, reviewer.roles, overdue=entry.overdue):
        raise RefusedError(Reason.WRONG_ROLE, "")
    entry.note = change.note = no.note
    if isinstance(no, Revise):
        entry.suggested_arguments = no.suggested_arguments
        recording.move(turn, entry, State.REVISION_REQUESTED, (), change)
    else:
        recording.move(turn, entry, State.DENIED, (Reason.REVIEWER_REJECTED,), change)


def settle(turn: Turn, entry: Entry, reviewer: Sender, finding: Settle, change: Change) -> None:
    _check(entry, reviewer, finding, states=frozenset({State.OUTCOME_UNKNOWN}))
    if not may_settle(turn.gate, reviewer.roles):
        raise RefusedError(Reason.WRONG_ROLE, "")
    entry.note = change.note = finding.note
    recording.move(turn, entry, State(finding.outcome), (), change)


def escalate(turn: Turn, entry: Entry) -> None:
    entry.escalate_at_ms = None
    if any(turn.gate.fallback(hold.role) for hold in entry.holds):
        entry.overdue = True
        recording.move(turn, entry, State.PENDING_REVIEW, entry.reasons, Change("timer"))
    else:
        save(turn, entry)
