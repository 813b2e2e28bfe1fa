"""One recorded decision, made again by `ToolPolicy.rule_on` and `judging.conclude`."""

import copy
import re
from typing import NamedTuple, Never

from holdgate.rules import prompt
from holdgate.rules.backtest.evidence import Gap, GapError, Recorded, Restorer
from holdgate.rules.enforce import Issuer, Turn, judging
from holdgate.rules.enforce.entry import Entry
from holdgate.rules.enforce.recording import Change
from holdgate.rules.gate import Gate, GatedTool
from holdgate.schemas.actions import Action, Key
from holdgate.schemas.decisions import Decision
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.evidence import REDACTED, Assessment, Evidence, Hold, Ruling
from holdgate.schemas.states import Reason, State

_FROM_HISTORY = (
    Reason.POSSIBLE_DUPLICATE,
    Reason.REPEATED_REFUSALS,
    Reason.RESOURCE_CHANGED,
    Reason.SENSITIVE_VALUE_REPEATED,  # Found in the arguments before they were redacted.
)
_PINNED_MODEL = re.compile(r"jev-[\d.]+")


class Outcome(NamedTuple):
    state: State
    reasons: tuple[str, ...] = ()
    holds: tuple[Hold, ...] = ()


class Replayer:
    """Each action meets an empty ledger. What history did to it is carried over as recorded."""

    def __init__(self, gate: Gate, recorded: Recorded = (), *, same_policy: str = "") -> None:
        """Decisions made under the version `same_policy` keep their ruling: only lines moved."""
        self._carried_holds = {*_FROM_HISTORY, *gate.config.budgets}
        self._carried_denials = {Reason.STOPPED, *gate.config.budgets}
        # A budget means nothing on an empty ledger.
        self._gate = copy.copy(gate)
        self._gate.config = gate.config.model_copy(update={"budgets": {}})
        self._same_policy = same_policy
        self._restorers = {name: Restorer(gate, name, recorded) for name in gate.tools}
        self._deciding = {name: _deciding_questions(tool) for name, tool in gate.tools.items()}

    def replay(self, decision: Decision) -> Outcome:
        """Raises GapError if the record does not hold all that the gate would ask."""
        if decision.state is State.DENIED and self._carried_denials.intersection(decision.reasons):
            return Outcome(decision.state, decision.reasons)
        if (tool := self._gate.tools.get(decision.tool)) is None:
            return Outcome(State.REJECTED, (Reason.UNKNOWN_TOOL,))
        key = Key(
            tenant=decision.tenant or "", principal=decision.principal or "", id=decision.id or ""
        )
        if decision.ruling and decision.gate_version == self._same_policy:
            ruling = decision.ruling
        else:
            try:
                ruling = self._rule(key, tool, decision)
            except RefusedError as error:
                return Outcome(State.REJECTED, (error.code,))
        if ruling.effect == "permit":
            self._check_answers(tool, decision)
        return self._conclude(key, decision, ruling)

    def _rule(self, key: Key, tool: GatedTool, decision: Decision) -> Ruling:
        if not self._gate.serves(key.tenant):
            return Ruling(effect="deny", reasons=(Reason.UNKNOWN_PRINCIPAL,))
        if not decision.evidence:
            raise GapError(Gap.FACT)
        stored = Evidence.model_validate_json(decision.evidence)
        action = Action(
            key=key,
            position=decision.position,
            request=stored.request,
            tool=decision.tool,
            arguments={},
        )
        evidence = self._restorers[decision.tool].restore(
            action, stored, decision.gate_version, REDACTED in decision.evidence
        )
        try:
            ruling = tool.policy.rule_on(key, evidence)
        except ValueError:  # An attribute was stored as another type than it now has.
            raise GapError(Gap.ATTRIBUTE) from None
        if Reason.FACT_UNAVAILABLE in ruling.reasons:
            raise GapError(Gap.FACT)
        is_other_gate = decision.gate_version != self._gate.version
        needs_verdict = ruling.effect == "permit" and self._deciding[action.tool]
        if needs_verdict and is_other_gate and stored.sent:
            sent = {name: part for name, part in stored.sent.items() if name != "untrusted_text"}
            if prompt.state_for(tool.config, action, evidence, []) != sent:
                raise GapError(Gap.MODEL_INPUT)
        return ruling

    def _check_answers(self, tool: GatedTool, decision: Decision) -> None:
        if not (questions := self._deciding[decision.tool]):
            return
        if decision.verdict is None:
            raise GapError(Gap.NO_VERDICT)
        for name in questions:
            if name not in decision.question_versions:
                raise GapError(Gap.QUESTION)
            if decision.question_versions[name] != tool.question_versions[name]:
                raise GapError(Gap.WORDING)
        models = decision.verdict.model, self._gate.config.model.name
        is_other_gate = decision.gate_version not in (self._gate.version, self._same_policy)
        if is_other_gate and models[0] != models[1] and all(map(_PINNED_MODEL.fullmatch, models)):
            raise GapError(Gap.MODEL)

    def _conclude(self, key: Key, decision: Decision, ruling: Ruling) -> Outcome:
        if carried := [hold for hold in decision.holds if hold.code in self._carried_holds]:
            holds = tuple(dict.fromkeys((*ruling.holds, *carried)))
            ruling = ruling.model_copy(update={"holds": holds})
        assessment = Assessment(
            gate_version=self._gate.version,
            read_at_ms=decision.at_ms,
            position=decision.position,
            tool=decision.tool,
            arguments={},
            ruling=ruling,
            verdict=decision.verdict,  # As it was applied, with any answers that stood from before.
            sealed="",
        )
        entry = Entry(key, decision.position, decision.proposed_at_ms, "", decision.tool)
        turn = Turn(lambda _name: None, self._gate, decision.at_ms, _NO_ISSUER)
        state, reasons = judging.conclude(turn, entry, Change("propose", assessment))
        return Outcome(state, reasons, entry.holds)


def _deciding_questions(tool: GatedTool) -> list[str]:
    """The questions whose answer, or the lack of one, can change a state."""
    return [
        name
        for name, question in tool.questions.items()
        if question.is_needed or any(rule.then != "route" for rule in question.rules.values())
    ]


def _never_sign(*_: object) -> Never:
    raise AssertionError("a backtest issues no grant")


_NO_ISSUER = Issuer("backtest", _never_sign)
