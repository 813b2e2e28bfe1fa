"""The two ways in: an event from Enrich, and a timer that has come due."""

import zlib

from holdgate.rules.enforce import (
    budgets,
    executing,
    judging,
    recording,
    refusals,
    reviewing,
    stops,
)
from holdgate.rules.enforce.entry import ACTION, Entry, load, row_name, save
from holdgate.rules.enforce.recording import Change
from holdgate.rules.enforce.turn import Row, Turn
from holdgate.schemas.enriched import Commanded, Enriched, Refused, Switched, Unauthenticated
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.events import Reply
from holdgate.schemas.evidence import Assessment
from holdgate.schemas.states import NOT_STARTED, Reason, State
from holdgate.schemas.topics import Topic
from holdgate.schemas.updates import (
    Approve,
    Asked,
    Cancel,
    Claim,
    FromEnforce,
    Propose,
    Reject,
    Report,
    Retry,
    Revise,
    Settle,
)

_REJECTED = "rejected:"
_LONGEST_RETRY_WAIT_MS = 120_000


def decide(turn: Turn, event: Enriched) -> None:
    match event:
        case Commanded():
            _command(turn, event)
        case Refused():
            _turn_away(turn, event)
        case Unauthenticated():
            recording.tell_nothing(turn, event.id, Reply(nonce=event.nonce, refused=event.code))
        case Switched(stop=stop):
            stops.switch(turn, stop)


def fire(turn: Turn, name: str) -> None:
    """Does what is due for the row `name`."""
    if not name.startswith(ACTION):
        budgets.release_spend(turn, name)
    elif entry := load(turn, name):
        _fire_timers(turn, entry)


def _command(turn: Turn, event: Commanded) -> None:
    command = event.command
    entry = load(turn, row_name(command.key))
    if entry:
        # An expiry that has passed comes first, however late the timers are.
        _fire_timers(turn, entry)

    if isinstance(command.update, Propose):
        _propose(turn, entry, event, command.update)
    elif isinstance(command.update, Retry):
        if entry and not _is_too_old(turn, command.at_ms):
            _retry(turn, entry, event)
    elif entry is None:
        reply = Reply(nonce=command.update.nonce, refused=Reason.UNKNOWN_ACTION)
        recording.tell_nothing(turn, command.key.id, reply)
    else:
        try:
            _update(turn, entry, event, command.update)
        except RefusedError as refusal:
            recording.tell(turn, entry, Reply(nonce=command.update.nonce, refused=refusal.code))


def _propose(turn: Turn, entry: Entry | None, event: Commanded, proposal: Propose) -> None:
    command, assessment = event.command, _assessment(event)
    position = assessment.position
    if entry or turn.read(_REJECTED + position) or _is_too_old(turn, command.at_ms):
        reason = Reason.ID_REUSED if entry else Reason.TOO_OLD
        _turn_away(turn, Refused.of(command, position, reason, "", assessment.tool))
    elif not _sent_back(turn, event):
        entry = Entry(
            key=command.key,
            position=position,
            proposed_at_ms=command.at_ms,
            fingerprint=proposal.fingerprint,
            tool=assessment.tool,
            conversation=proposal.conversation,
            traceparent=proposal.traceparent,
        )
        judging.reassess(turn, entry, Change("propose", assessment=assessment))


def _turn_away(turn: Turn, refused: Refused) -> None:
    """A record that begins no action is a redelivery, a repeat or a rejection."""
    entry = load(turn, row_name(refused.key)) if refused.key else None
    if turn.read(_REJECTED + refused.position) or (entry and entry.position == refused.position):
        return
    is_signed_in = refused.principal is not None
    if entry and is_signed_in:
        if entry.fingerprint == refused.fingerprint:
            recording.tell(turn, entry, position=refused.position)
            return
        # Whatever else is wrong with it, it must not read as news of the action that has its id.
        detail = f"also {refused.code}: {refused.detail}" if refused.detail else ""
        refused = refused.model_copy(update={"code": Reason.ID_REUSED, "detail": detail})
    turn.writes[_REJECTED + refused.position] = Row("", turn.remembered_until_ms)
    recording.record_rejection(turn, refused)
    if refused.key and is_signed_in and refused.code != Reason.TOO_OLD:
        refusals.count(turn, refused.key, refused.conversation)


def _retry(turn: Turn, entry: Entry, event: Commanded) -> None:
    assessment = _assessment(event)
    has_void_grant = entry.state is State.ALLOWED and not entry.grant_id
    is_wanted = entry.state is State.UNAVAILABLE or has_void_grant
    if is_wanted and assessment.position == entry.position and not _sent_back(turn, event):
        judging.reassess(turn, entry, Change("retry", assessment=assessment))


def _update(turn: Turn, entry: Entry, event: Commanded, update: Asked) -> None:
    """Raises RefusedError, and leaves the action as it was, if the update does not apply."""
    command = event.command
    if _is_too_old(turn, command.at_ms):
        raise RefusedError(Reason.TOO_OLD, "")
    if event.assessment and event.assessment.position != entry.position:
        raise RefusedError(Reason.OUTDATED, "")

    change = Change(update.kind, event.assessment, command.sender.name, Reply(nonce=update.nonce))
    match update:
        case Approve():
            approved = reviewing.approvable(turn, entry, command.sender, update)
            if not _sent_back(turn, event):
                reviewing.approve(turn, entry, approved, update, change)
        case Claim():
            executing.check_claim(turn, entry, command, update)
            if not _sent_back(turn, event):
                executing.claim(turn, entry, update, change)
        case Reject() | Revise():
            reviewing.decline(turn, entry, command.sender, update, change)
        case Settle():
            reviewing.settle(turn, entry, command.sender, update, change)
        case Report():
            executing.report(turn, entry, command.sender, update, change)
        case Cancel():
            if entry.state not in NOT_STARTED or entry.is_settled:
                raise RefusedError(Reason.WRONG_STATE, "")
            recording.move(turn, entry, State.CANCELLED, (), change)
        case _:
            recording.tell(turn, entry, change.reply)


def _fire_timers(turn: Turn, entry: Entry) -> None:
    def is_due(at_ms: int | None) -> bool:
        return at_ms is not None and at_ms <= turn.now_ms

    if entry.state and is_due(entry.expires_at_ms):
        state, reason = _ON_EXPIRY[entry.state]
        recording.move(turn, entry, state, (reason,), Change("timer"))
    if is_due(entry.escalate_at_ms):
        reviewing.escalate(turn, entry)
    if is_due(entry.retry_at_ms):
        entry.retries += 1
        wait_ms = min(judging.FIRST_RETRY_MS << min(entry.retries, 16), _LONGEST_RETRY_WAIT_MS)
        # Spread out, so that what one outage held does not all come back in the same second.
        spread = zlib.crc32(f"{entry.position} {entry.retries}".encode()) / 2**32
        entry.retry_at_ms = turn.now_ms + round(wait_ms * (0.5 + spread))
        save(turn, entry)
        judging.ask_again(turn, entry, entry.sealed)


_ON_EXPIRY = {
    State.PENDING_REVIEW: (State.EXPIRED, Reason.REVIEW_EXPIRED),
    State.UNAVAILABLE: (State.EXPIRED, Reason.RETRIES_EXHAUSTED),
    State.ALLOWED: (State.EXPIRED, Reason.GRANT_EXPIRED),
    State.EXECUTING: (State.OUTCOME_UNKNOWN, Reason.EXECUTOR_SILENT),
}


def _is_too_old(turn: Turn, at_ms: int) -> bool:
    return turn.now_ms - at_ms > turn.gate.config.timing.horizon_ms


def _assessment(event: Commanded) -> Assessment:
    assert event.assessment, "Enrich assesses every command that needs facts"
    return event.assessment


def _sent_back(turn: Turn, event: Commanded) -> bool:
    """Sends back to Enrich whatever was assessed under another gate or too long ago."""
    assessment = _assessment(event)
    # Either way round: a reading dated in the future comes from a wrong clock.
    is_fresh = abs(turn.now_ms - assessment.read_at_ms) <= turn.gate.config.timing.fresh_ms
    if is_fresh and assessment.gate_version == turn.gate.version:
        return False
    again = FromEnforce(
        command=event.command,
        position=assessment.position,
        sealed=assessment.sealed,
        bounces=event.bounces + 1,
    )
    turn.emit(Topic.UPDATES, again)
    return True
