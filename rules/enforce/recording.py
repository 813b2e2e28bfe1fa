"""What a change of an action writes: its ledger row, its decision and its public events."""

from dataclasses import dataclass, field

import orjson

from holdgate.rules.enforce import budgets, duplicates
from holdgate.rules.enforce.entry import Entry, save
from holdgate.rules.enforce.turn import Turn
from holdgate.rules.messages import message
from holdgate.schemas.decisions import Decision, ForReviewers
from holdgate.schemas.enriched import Refused
from holdgate.schemas.events import Allowed, Held, Reply, Status
from holdgate.schemas.evidence import Assessment
from holdgate.schemas.gate import CALLER
from holdgate.schemas.states import HELD, State
from holdgate.schemas.topics import Topic
from holdgate.schemas.verdicts import Verdict

MAX_REMEMBERED_RESULT_BYTES = 16 * 1024


@dataclass(slots=True)
class Change:
    """Why an action moves, and what was learned on the way."""

    cause: str
    assessment: Assessment | None = None
    actor: str = ""
    reply: Reply | None = None
    note: str = ""
    is_new_revision: bool = False
    verdict: Verdict | None = None
    answer_labels: dict[str, str] = field(default_factory=dict)
    observed: dict[str, str] = field(default_factory=dict)


def move(turn: Turn, entry: Entry, state: State, reasons: tuple[str, ...], change: Change) -> None:
    """The only place where an action's state changes, so none changes unrecorded (promise 7)."""
    previous = entry.state
    entry.state, entry.reasons = state, reasons
    entry.change += 1
    entry.owner = _owner(turn, entry)
    entry.needed_a_person |= bool(entry.owner)
    if state not in HELD:
        entry.escalate_at_ms = entry.retry_at_ms = None
    if entry.is_settled or state is State.OUTCOME_UNKNOWN:
        entry.expires_at_ms = None
    if state is not State.ALLOWED and not entry.may_have_run:
        budgets.release(turn, entry)
    duplicates.track(turn, entry)

    decision = _decision(turn, entry, previous, change)
    turn.emit(Topic.DECISIONS, decision)
    if entry.needed_a_person:
        sealed = entry.sealed if state in HELD else ""
        turn.emit(Topic.REVIEWS, ForReviewers(decision=decision, sealed=sealed))
    if state in HELD:
        turn.emit(Topic.HELD, _held(entry))
    elif state is State.ALLOWED:
        turn.emit(Topic.ALLOWED, _allowed(entry))
    tell(turn, entry, change.reply)

    _forget_what_is_not_needed(entry)
    save(turn, entry)


def _owner(turn: Turn, entry: Entry) -> str:
    if entry.state is State.PENDING_REVIEW:
        role = next(hold.role for hold in entry.holds if hold.code in entry.reasons)
        return (entry.overdue and turn.gate.fallback(role)) or role
    is_for_operators = entry.state in (State.UNAVAILABLE, State.OUTCOME_UNKNOWN)
    return turn.gate.config.review.operators if is_for_operators else ""


def _forget_what_is_not_needed(entry: Entry) -> None:
    if entry.state not in HELD and not _is_for_the_caller(entry):
        entry.arguments, entry.sealed, entry.grant = None, "", ""
    elif entry.is_settled:
        entry.sealed = ""
    if entry.result is not None and len(orjson.dumps(entry.result)) > MAX_REMEMBERED_RESULT_BYTES:
        entry.result = None
        entry.note = "The result was too large to keep. It was delivered once, when it came."


def _is_for_the_caller(entry: Entry) -> bool:
    return entry.state is State.ALLOWED and entry.executor == CALLER and bool(entry.grant)


def tell(turn: Turn, entry: Entry, reply: Reply | None = None, *, position: str = "") -> None:
    assert entry.state, "an entry has a state from its first decision on"
    status = Status(
        id=entry.key.id,
        tenant=entry.key.tenant,
        principal=entry.key.principal,
        state=entry.state,
        reasons=entry.reasons,
        message=message(turn.gate, entry.state, entry.reasons, entry.owner),
        tool=entry.tool,
        position=position or entry.position,
        change=entry.change,
        final=entry.is_settled,
        owner=entry.owner,
        expires_at_ms=entry.expires_at_ms,
        hints=entry.hints,
        labels=entry.labels,
        agreed=entry.agreed,
        note=entry.note,
        suggested_arguments=entry.suggested_arguments,
        result=entry.result,
        allowed=_allowed(entry) if _is_for_the_caller(entry) else None,
        reply=reply,
    )
    turn.emit(Topic.STATUS, status)


def tell_nothing(turn: Turn, id: str, refusal: Reply) -> None:
    """Answers an update that reached no action. It names nobody, so it is news of none."""
    code = refusal.refused or ""
    status = Status(
        id=id,
        tenant=None,
        principal=None,
        state=State.REJECTED,
        reasons=(code,),
        message=turn.gate.says(code),
        reply=refusal,
    )
    turn.emit(Topic.STATUS, status)


def record_rejection(turn: Turn, refused: Refused) -> None:
    about = refused.model_dump(include={"id", "tenant", "principal", "tool", "position"})
    about |= {"state": State.REJECTED, "reasons": (refused.code,)}
    decision = Decision(
        **about,
        change=0,
        at_ms=turn.now_ms,
        proposed_at_ms=refused.at_ms,
        cause="propose",
        conversation=refused.conversation,
        detail=refused.detail,
        gate_version=turn.gate.version,
    )
    turn.emit(Topic.DECISIONS, decision)
    said = message(turn.gate, State.REJECTED, (refused.code,), "")
    turn.emit(Topic.STATUS, Status(**about, message=said, note=refused.detail))


def _allowed(entry: Entry) -> Allowed:
    return Allowed(
        id=entry.key.id,
        tenant=entry.key.tenant,
        principal=entry.key.principal,
        state=State.ALLOWED,
        tool=entry.tool,
        arguments=entry.arguments or {},
        resources=entry.resources,
        sealed=entry.sealed if entry.consequential else "",
        grant=entry.grant,
        hints=entry.hints,
        traceparent=entry.traceparent,
    )


def _held(entry: Entry) -> Held:
    assert entry.state, "an entry has a state from its first decision on"
    assert entry.expires_at_ms, "whatever is held has an expiry"
    return Held(
        **entry.key.model_dump(),
        state=entry.state,
        reasons=entry.reasons,
        tool=entry.tool,
        arguments=entry.arguments or {},
        resources=entry.resources,
        sealed=entry.sealed,
        position=entry.position,
        revision=entry.revision,
        digest=entry.digest,
        owner=entry.owner,
        expires_at_ms=entry.expires_at_ms,
    )


def _decision(turn: Turn, entry: Entry, previous: State | None, change: Change) -> Decision:
    fields = {
        "position": entry.position,
        "change": entry.change,
        "at_ms": turn.now_ms,
        "proposed_at_ms": entry.proposed_at_ms,
        "cause": change.cause,
        "id": entry.key.id,
        "tenant": entry.key.tenant,
        "principal": entry.key.principal,
        "conversation": entry.conversation,
        "tool": entry.tool,
        "state": entry.state,
        "previous_state": previous,
        "reasons": entry.reasons,
        "gate_version": turn.gate.version,
        "revision": entry.revision,
        "digest": entry.digest,
        "resources": entry.resources,
        "actor": change.actor,
        "note": change.note,
        "holds": entry.holds,
        "approvals": entry.approvals,
        "owner": entry.owner,
        "overdue": entry.overdue,
        "expires_at_ms": entry.expires_at_ms,
        "hints": entry.hints,
        "observed": change.observed,
    }
    if assessment := change.assessment:
        fields |= {
            "detail": assessment.ruling.detail,
            "read_at_ms": assessment.read_at_ms,
            "ruling": assessment.ruling,
            "evidence": assessment.evidence,
            "verdict": change.verdict or assessment.verdict,
        }
        if change.verdict:
            fields |= {
                "verdict_key": assessment.verdict_key,
                "answer_labels": change.answer_labels,
                "question_versions": turn.gate.tools[entry.tool].question_versions,
            }
    return Decision.model_validate(fields)
