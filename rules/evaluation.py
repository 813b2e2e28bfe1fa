"""Holds a model's answers to labelled cases against a gate's own rules and limits."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from holdgate.rules import statistics, thresholds
from holdgate.rules.statistics import Estimate
from holdgate.schemas.evaluation import LabelledCase, Limits
from holdgate.schemas.questions import Noul, Question
from holdgate.schemas.verdicts import Answer, Prompt, Verdict


@dataclass(frozen=True)
class Trial:
    """A case, ready to be put to the model."""

    title: str
    case: LabelledCase
    questions: Mapping[str, Question]
    prompt: Prompt


@dataclass(frozen=True)
class RuleScore:
    """Positive is the high side of the line: yes, the higher levels, or the listed options."""

    question: str
    cases: int
    positives: int
    recall: Estimate | None
    precision: Estimate | None


@dataclass(frozen=True)
class Agreement:
    cases: int
    right: int


@dataclass(frozen=True)
class Miss:
    case: str
    question: str
    expected: str
    probabilities: dict[str, float]
    must_pass: bool


@dataclass(frozen=True)
class Evaluation:
    passed: bool
    failures: list[str]
    models: list[str]
    cases: int
    input_tokens: int
    median_latency_ms: float | None
    rules: dict[str, RuleScore]
    questions: dict[str, Agreement]
    misses: list[Miss]


def evaluate(limits: Limits, results: Sequence[tuple[Trial, Verdict]]) -> Evaluation:
    sides: defaultdict[tuple[str, str], list[tuple[bool, bool]]] = defaultdict(list)
    marks: defaultdict[str, list[bool]] = defaultdict(list)
    misses = []
    for trial, verdict in results:
        for name, expected in trial.case.expect.items():
            if (answer := verdict.answers.get(name)) is None:
                continue
            question = trial.questions[name]
            truth = _high_sides(question, _certain(question, expected))
            found = _high_sides(question, answer)
            for code in question.rules:
                sides[code, name].append((truth[code], found[code]))
            is_right = truth == found if truth else thresholds.label(question, answer) == expected
            marks[name].append(is_right)
            if not is_right:
                must_pass = trial.case.must_pass
                misses.append(Miss(trial.title, name, expected, answer.probabilities, must_pass))

    rules = {code: _score(name, pairs) for (code, name), pairs in sides.items()}
    latencies_ms = [verdict.latency_ms for _, verdict in results if verdict.answers]
    median_ms = median(latencies_ms) if latencies_ms else None
    failures = [*_unanswered(results), *_under_limits(limits, rules)]
    failures += [f"must pass, but {m.question} is wrong: {m.case}" for m in misses if m.must_pass]
    if median_ms is not None and median_ms > limits.median_latency_ms:
        failures.append(f"median latency {median_ms:g} ms is over {limits.median_latency_ms} ms")
    return Evaluation(
        passed=not failures,
        failures=failures,
        models=sorted({verdict.model for _, verdict in results if verdict.model}),
        cases=len(results),
        input_tokens=sum(verdict.input_tokens for _, verdict in results),
        median_latency_ms=median_ms,
        rules=rules,
        questions={name: Agreement(len(marked), sum(marked)) for name, marked in marks.items()},
        misses=misses,
    )


def _certain(question: Question, label: str) -> Answer:
    probabilities = {"true": float(label == "yes")} if isinstance(question, Noul) else {label: 1.0}
    return Answer(type=question.type, probabilities=probabilities)


def _high_sides(question: Question, answer: Answer) -> dict[str, bool]:
    """For each rule, whether the answer is on its high side.

    It goes by what Enforce would do, so an inconclusive answer acts as it does in production.
    """
    findings = thresholds.weigh({"": question}, {"": answer}, default_role="")
    fired = {*findings.denials, *findings.hints, *(hold.code for hold in findings.holds)}
    return {
        code: bool(fired & {code, code + thresholds.UNCERTAIN_SUFFIX}) == (rule.below is None)
        for code, rule in question.rules.items()
    }


def _score(question: str, pairs: list[tuple[bool, bool]]) -> RuleScore:
    truth, found = zip(*pairs, strict=True)
    recall, precision = statistics.recall(truth, found), statistics.precision(truth, found)
    return RuleScore(question, len(pairs), sum(truth), recall, precision)


def _unanswered(results: Sequence[tuple[Trial, Verdict]]) -> Iterator[str]:
    titles = defaultdict(list)
    for trial, verdict in results:
        for cause in set(verdict.unanswered.values()):
            titles[cause].append(trial.title)
    for cause, cases in sorted(titles.items()):
        yield f"{len(cases)} of {len(results)} cases unanswered ({cause}), first: {cases[0]}"


def _under_limits(limits: Limits, rules: Mapping[str, RuleScore]) -> Iterator[str]:
    for code, score in rules.items():
        for what, among, estimate, least in (
            ("recall", "label", score.recall, limits.recall),
            ("precision", "answer", score.precision, limits.precision),
        ):
            about = f"{what} of {score.question} at the line of {code}"
            if estimate is None and least:
                yield f"{about} cannot be measured, as no {among} is on its high side"
            elif estimate and estimate.value < least:
                yield f"{about} is {estimate.value:.3f}, below {least:g}"
