"""Which verdicts a judge sees, what it is asked, and what that may cost."""

from dataclasses import dataclass, field
from typing import Self

from holdgate.rules import thresholds
from holdgate.rules.gate import Gate, GatedTool
from holdgate.rules.prompt import with_options
from holdgate.schemas.base import DAY_MS, Frozen, JsonObject
from holdgate.schemas.canonical import fingerprint
from holdgate.schemas.decisions import Decision
from holdgate.schemas.evidence import Evidence
from holdgate.schemas.gate import Judge
from holdgate.schemas.observations import Observation
from holdgate.schemas.questions import Choice, Question
from holdgate.schemas.verdicts import Answer, Prompt, Verdict


@dataclass(frozen=True)
class Referral:
    decision: Decision
    prompt: Prompt
    questions: dict[str, Question]
    sampling_rate: float


@dataclass(frozen=True)
class Tokens:
    input: int = 0
    output: int = 0

    def cost_usd(self, judge: Judge) -> float:
        return (
            self.input * judge.usd_per_million_input_tokens
            + self.output * judge.usd_per_million_output_tokens
        ) / 1e6


@dataclass(frozen=True)
class Opinion:
    billed: Tokens
    """The most that the call can have used, if the judge did not say."""
    labels: dict[str, str] = field(default_factory=dict)
    probabilities: dict[str, dict[str, float]] = field(default_factory=dict)


class Spend(Frozen):
    """What the judge has cost on one UTC day."""

    day: int = 0
    usd: float = 0

    def as_of(self, now_ms: int) -> Self:
        """A clock that goes back brings no fresh allowance."""
        today = now_ms // DAY_MS
        return self if today <= self.day else type(self)(day=today)

    def plus(self, usd: float) -> Self:
        return type(self)(day=self.day, usd=self.usd + usd)


def refer(gate: Gate, judge: Judge, decision: Decision) -> Referral | None:
    """None unless this is an action's first whole verdict, and inconclusive or in the sample."""
    tool, verdict = gate.tools.get(decision.tool), decision.verdict
    if tool is None or verdict is None or not _is_first_whole(tool, decision, verdict):
        return None
    # A question that has been reworded since is no longer the one that Jev answered.
    questions = {
        name: question
        for name, question in tool.questions.items()
        if decision.question_versions.get(name) == tool.question_versions[name]
    }
    rate = 1.0 if _is_inconclusive(questions, verdict) else judge.sample
    if _draw(decision.position) >= rate:
        return None

    evidence = Evidence.model_validate_json(decision.evidence)
    asked = with_options({n: tool.asked[n] for n in questions}, questions, evidence.arguments)
    asked = {
        name: wording
        for name, wording in asked.items()
        if _jev_saw_options(questions[name], wording, verdict.answers.get(name))
    }
    if evidence.sent is None or not asked:
        return None
    prompt = Prompt(model=judge.model, state=evidence.sent, questions=asked)
    return Referral(decision, prompt, questions, rate)


def observations(
    judge: Judge, referral: Referral, opinion: Opinion, now_ms: int
) -> list[Observation]:
    bill = {
        "input_tokens": opinion.billed.input,
        "output_tokens": opinion.billed.output,
        "cost_usd": opinion.billed.cost_usd(judge),
    }
    return [
        Observation.about(
            referral.decision,
            question,
            at_ms=now_ms,
            source="judge",
            observer=judge.model,
            label=label,
            probabilities=opinion.probabilities.get(question, {}),
            sampling_rate=referral.sampling_rate,
            **(bill if number == 0 else {}),
        )
        for number, (question, label) in enumerate(opinion.labels.items())
    ]


def labels_of(question: JsonObject) -> list[str]:
    """The definite answers to a question in Jev's form."""
    match question["type"]:
        case "noul":
            return ["yes", "no"]
        case "score":
            return [str(level) for level in range(len(question["criteria"]))]
    return list(question["criteria"])


def _draw(position: str) -> float:
    """From 0 up to 1, and the same whenever an action's decision is read again."""
    return int(fingerprint("judge", position)[:12], 16) / 16**12


def _is_first_whole(tool: GatedTool, decision: Decision, verdict: Verdict) -> bool:
    # An action has one observation per question, so a later verdict would be paid for in vain.
    is_fresh = decision.cause == "propose" or bool(verdict.input_tokens or verdict.latency_ms)
    will_be_retried = any(
        q.is_needed and n in verdict.unanswered for n, q in tool.questions.items()
    )
    return is_fresh and decision.revision == 0 and bool(verdict.answers) and not will_be_retried


def _is_inconclusive(questions: dict[str, Question], verdict: Verdict) -> bool:
    return any(
        thresholds.read(rule, verdict.answers[name]) is thresholds.Reading.INCONCLUSIVE
        for name, question in questions.items()
        if name in verdict.answers
        for rule in question.rules.values()
    )


def _jev_saw_options(question: Question, asked: JsonObject, answer: Answer | None) -> bool:
    """Promise 8: `options_from` may have come to name an argument that Jev was never sent."""
    if not (isinstance(question, Choice) and question.options_from):
        return True
    return answer is not None and answer.probabilities.keys() == asked["criteria"].keys()
