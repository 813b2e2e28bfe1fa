"""Claims, go-aheads and outcomes (promises 4 and 5)."""

from holdgate.rules.enforce import judging, recording
from holdgate.rules.enforce.entry import Entry, save
from holdgate.rules.enforce.recording import Change
from holdgate.rules.enforce.turn import Turn
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.events import Reply
from holdgate.schemas.gate import CALLER
from holdgate.schemas.grants import CLAIM_LIFE_MS, GO_AHEAD_LIFE_MS, GoAhead
from holdgate.schemas.jws import TokenType
from holdgate.schemas.states import Reason, State
from holdgate.schemas.updates import Claim, Command, Report, Sender


def _check_executor(entry: Entry, sender: Sender) -> None:
    is_caller = sender.kind == "requester"
    if is_caller != (entry.executor == CALLER) or not (is_caller or sender.name == entry.executor):
        raise RefusedError(Reason.WRONG_EXECUTOR, "")


def check_claim(turn: Turn, entry: Entry, command: Command, claim: Claim) -> None:
    # Promise 5: `executing` never leads back to `allowed`, so only one claim gets past this.
    if entry.state is not State.ALLOWED or not entry.consequential:
        raise RefusedError(Reason.WRONG_STATE, "")
    _check_executor(entry, command.sender)
    if claim.grant_id != entry.grant_id:
        raise RefusedError(Reason.WRONG_GRANT, "")
    if turn.now_ms - command.at_ms > CLAIM_LIFE_MS:
        raise RefusedError(Reason.CLAIM_STALE, "")


def claim(turn: Turn, entry: Entry, claim: Claim, change: Change) -> None:
    assessment = change.assessment
    assert assessment, "Enrich assesses every claim"
    change.reply = Reply(nonce=claim.nonce, refused=Reason.RECHECK_FAILED)

    if assessment.ruling.effect == "permit":
        tool = turn.gate.tools[entry.tool]
        needs_verdict = tool.questions and assessment.verdict is None
        if needs_verdict or tool.config.executor_name != entry.executor:
            # The call or the gate has changed, and Jev is never asked during a claim.
            entry.grant_id = entry.grant = ""
            save(turn, entry)
            judging.ask_again(turn, entry, assessment.sealed)
            recording.tell(turn, entry, change.reply)
            return

    conclusion = judging.conclude(turn, entry, change)
    if conclusion.state is State.ALLOWED:
        _go_ahead(turn, entry, claim, change)
    else:
        judging.settle_on(turn, entry, conclusion, change)


def _go_ahead(turn: Turn, entry: Entry, claim: Claim, change: Change) -> None:
    assert entry.digest, "a granted action has a digest"
    latest_start_ms = turn.now_ms + GO_AHEAD_LIFE_MS
    go_ahead = GoAhead(
        iss=turn.issuer.prefix,
        aud=entry.executor,
        exp=latest_start_ms // 1000,
        digest=entry.digest,
        gate=turn.gate.version,
        grant_id=entry.grant_id,
        nonce=claim.nonce,
    )
    entry.claim = claim.nonce
    entry.expires_at_ms = latest_start_ms + turn.gate.tools[entry.tool].config.timeout_ms
    change.reply = Reply(nonce=claim.nonce, go_ahead=turn.issuer.sign(TokenType.GO_AHEAD, go_ahead))
    recording.move(turn, entry, State.EXECUTING, (), change)


_OUTCOMES = {
    "executed": (State.EXECUTED, ()),
    "failed": (State.FAILED, (Reason.TOOL_FAILED,)),
    "not_run": (State.FAILED, (Reason.GO_AHEAD_LATE,)),
    "unknown": (State.OUTCOME_UNKNOWN, (Reason.TOOL_UNSURE,)),
}


def report(turn: Turn, entry: Entry, sender: Sender, report: Report, change: Change) -> None:
    state, reasons = _OUTCOMES[report.outcome]
    if not entry.consequential and state is State.OUTCOME_UNKNOWN:
        state, reasons = _OUTCOMES["failed"]  # A read leaves nothing to be unsure about.
    running = (State.EXECUTING, State.OUTCOME_UNKNOWN) if entry.consequential else (State.ALLOWED,)
    corrects_a_lookup = Reason.NOT_FOUND_BY_LOOKUP in entry.reasons and state is State.EXECUTED
    if not (entry.state in running or corrects_a_lookup) or state is entry.state:
        raise RefusedError(Reason.WRONG_STATE, "")
    _check_executor(entry, sender)
    is_lookup = report.claim is None and entry.state is State.OUTCOME_UNKNOWN
    if report.grant_id != entry.grant_id or not (is_lookup or (report.claim or "") == entry.claim):
        raise RefusedError(Reason.WRONG_GRANT, "")

    if is_lookup and state is State.FAILED:
        reasons = (Reason.NOT_FOUND_BY_LOOKUP,)
    entry.result = report.result
    entry.note = change.note = report.note
    entry.agreed = {
        question: label == report.observed[question]
        for question, label in entry.labels.items()
        if question in report.observed
    }
    change.observed = report.observed
    recording.move(turn, entry, state, reasons, change)
