"""From an assessment to denied, held or allowed. Nothing else issues a grant."""

from typing import NamedTuple

from pydantic import TypeAdapter

from holdgate.rules import thresholds
from holdgate.rules.enforce import budgets, duplicates, recording, refusals, stops
from holdgate.rules.enforce.entry import Entry, save
from holdgate.rules.enforce.recording import Change
from holdgate.rules.enforce.turn import Row, Turn
from holdgate.schemas.evidence import Assessment, Hold
from holdgate.schemas.gate import CALLER
from holdgate.schemas.grants import Grant
from holdgate.schemas.jws import TokenType
from holdgate.schemas.states import Reason, State
from holdgate.schemas.topics import Topic
from holdgate.schemas.updates import Command, FromEnforce, Retry, Sender
from holdgate.schemas.verdicts import Answer, Verdict

FIRST_RETRY_MS = 2000

_ANSWERS = TypeAdapter(dict[str, Answer])


class Conclusion(NamedTuple):
    state: State
    reasons: tuple[str, ...] = ()


def reassess(turn: Turn, entry: Entry, change: Change) -> None:
    budgets.release(turn, entry)
    settle_on(turn, entry, conclude(turn, entry, change), change)


def conclude(turn: Turn, entry: Entry, change: Change) -> Conclusion:
    assessment = change.assessment
    assert assessment, "only a fresh assessment can conclude"
    _take_in(entry, assessment, change)

    if stops.applies(turn, entry):
        return Conclusion(State.DENIED, (Reason.STOPPED,))
    # Promise 1: nothing below can be reached unless policy permits.
    ruling = assessment.ruling
    if ruling.effect != "permit":
        state = State.DENIED if ruling.effect == "deny" else State.UNAVAILABLE
        return Conclusion(state, ruling.reasons)

    findings = _weigh_verdict(turn, entry, assessment, change)
    # A claim spends nothing new and repeats nothing: those were settled with its grant.
    denials, holds = ([], []) if change.cause == "claim" else _controls(turn, entry)
    if denials := findings.denials + denials:
        return Conclusion(State.DENIED, tuple(denials))

    holds = [*ruling.holds, *findings.holds, *holds]
    review = turn.gate.config.review
    # The first reason names the owner, so security goes to the front.
    holds.sort(key=lambda hold: hold.role != review.security)
    if entry.revision > 0:
        role = ruling.holds[0].role if ruling.holds else review.role
        holds.append(Hold(code=Reason.RESOURCE_CHANGED, role=role))
    if findings.lacks_required_answer:
        holds.append(Hold(code=Reason.VERDICT_UNAVAILABLE, role=review.role))
    _hold_for(entry, holds)

    reasons = tuple(hold.code for hold in entry.open_holds(turn))
    if Reason.VERDICT_UNAVAILABLE in reasons:
        return Conclusion(State.UNAVAILABLE, reasons)
    return Conclusion(State.PENDING_REVIEW if reasons else State.ALLOWED, reasons)


def _take_in(entry: Entry, assessment: Assessment, change: Change) -> None:
    entry.arguments, entry.sealed = assessment.arguments, assessment.sealed
    if assessment.digest is None:
        return
    if entry.digest not in (None, assessment.digest):
        entry.revision += 1  # Promise 3: what was approved is no longer what would run.
        entry.approvals = {}
        change.is_new_revision = True
    entry.digest, entry.resources = assessment.digest, assessment.resources


def _hold_for(entry: Entry, holds: list[Hold]) -> None:
    # If a changed gate hands a reason to another role, the old role's approval is void.
    roles = {hold.code: hold.role for hold in holds}
    for old in entry.holds:
        if roles.get(old.code) != old.role:
            entry.approvals.pop(old.code, None)
    entry.holds = tuple(holds)


def _weigh_verdict(
    turn: Turn, entry: Entry, assessment: Assessment, change: Change
) -> thresholds.Findings:
    tool = turn.gate.tools[entry.tool]
    if not tool.questions:
        return thresholds.Findings()

    # Jev is not deterministic, so an answer that held or denied stands against a second try.
    name = f"verdict:{assessment.verdict_key}"
    row = turn.read(name)
    standing = _ANSWERS.validate_json(row.body) if row else {}
    verdict = (assessment.verdict or Verdict()).with_answers(standing)

    review = turn.gate.config.review
    findings = thresholds.weigh(tool.questions, verdict.answers, default_role=review.role)
    if findings.adverse:
        body = _ANSWERS.dump_json(standing | findings.adverse).decode()
        turn.writes[name] = Row(body, turn.remembered_until_ms + review.expires_after_ms)

    change.verdict = verdict
    change.answer_labels = {
        name: thresholds.label(question, verdict.answers[name])
        for name, question in tool.questions.items()
        if name in verdict.answers
    }
    entry.labels = {
        n: label for n, label in change.answer_labels.items() if tool.questions[n].publish
    }
    entry.hints = tuple(findings.hints)
    return findings


def _controls(turn: Turn, entry: Entry) -> tuple[list[str], list[Hold]]:
    review = turn.gate.config.review
    denials, holds = [], []
    for name, budget in budgets.exceeded(turn, entry):
        if budget.then == "deny":
            denials.append(name)
        else:
            holds.append(Hold(code=name, role=budget.review or review.role))
    if duplicates.has_twin(turn, entry):
        holds.append(Hold(code=Reason.POSSIBLE_DUPLICATE, role=review.role))
    if refusals.should_hold(turn, entry.key, entry.conversation):
        holds.append(Hold(code=Reason.REPEATED_REFUSALS, role=review.security))
    return denials, holds


def settle_on(turn: Turn, entry: Entry, conclusion: Conclusion, change: Change) -> None:
    state, reasons = conclusion
    is_as_before = (entry.state, entry.reasons) == conclusion and not change.is_new_revision
    if state is State.UNAVAILABLE and is_as_before and change.cause == "retry":
        save(turn, entry)
        return

    if state is State.ALLOWED:
        _grant(turn, entry)
    elif state is State.DENIED:
        refusals.count(turn, entry.key, entry.conversation)
    elif state is not entry.state or change.is_new_revision:
        _start_waiting(turn, entry, state)
    recording.move(turn, entry, state, reasons, change)


def _start_waiting(turn: Turn, entry: Entry, state: State) -> None:
    config = turn.gate.config
    if state is State.PENDING_REVIEW:
        entry.expires_at_ms = turn.now_ms + config.review.expires_after_ms
        entry.escalate_at_ms = (
            None if entry.overdue else turn.now_ms + config.review.overdue_after_ms
        )
        entry.retry_at_ms = None
    else:
        # An outage must not cut short the time that reviewers were given.
        given_ms = entry.expires_at_ms if entry.state is State.PENDING_REVIEW else None
        entry.expires_at_ms = max(given_ms or 0, turn.now_ms + config.timing.retry_for_ms)
        entry.escalate_at_ms = None
        entry.retry_at_ms, entry.retries = turn.now_ms + FIRST_RETRY_MS, 0


def _grant(turn: Turn, entry: Entry) -> None:
    assert entry.digest, "policy cannot permit without every resource's version"
    tool = turn.gate.tools[entry.tool].config
    entry.executor, entry.consequential = tool.executor_name, tool.consequential
    timing = turn.gate.config.timing
    # A longer life is safe only where a claim will read the facts again.
    is_resumed = entry.approvals and entry.executor == CALLER and tool.consequential
    expires_at_ms = turn.now_ms + (timing.resume_ms if is_resumed else timing.grant_ms)
    entry.grant_id = f"{entry.position}/{entry.change + 1}"
    grant = Grant(
        iss=turn.issuer.prefix,
        aud=entry.executor,
        exp=-(-expires_at_ms // 1000),  # In seconds, rounded up.
        digest=entry.digest,
        gate=turn.gate.version,
        jti=entry.grant_id,
        tenant=entry.key.tenant,
        sub=entry.key.principal,
        action=entry.key.id,
        tool=entry.tool,
        consequential=tool.consequential,
        hints=entry.hints,
    )
    entry.grant = turn.issuer.sign(TokenType.GRANT, grant)
    entry.expires_at_ms = expires_at_ms if tool.consequential else None
    entry.escalate_at_ms = entry.retry_at_ms = None
    budgets.spend(turn, entry)


def ask_again(turn: Turn, entry: Entry, sealed: str) -> None:
    enforce = Sender(kind="enforce")
    command = Command(at_ms=turn.now_ms, key=entry.key, sender=enforce, update=Retry())
    turn.emit(Topic.UPDATES, FromEnforce(command=command, position=entry.position, sealed=sealed))
