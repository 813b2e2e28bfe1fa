"""An evaluation, for a terminal or for a program."""

from collections.abc import Iterator

import orjson

from holdgate.rules.evaluation import Evaluation
from holdgate.rules.statistics import Estimate


def report_json(evaluation: Evaluation) -> str:
    return orjson.dumps(evaluation).decode()


def report_text(evaluation: Evaluation) -> str:
    questions = [_question(evaluation, name) for name in evaluation.questions]
    parts = _totals(evaluation), *questions, _result(evaluation)
    return "\n\n".join(map("\n".join, parts))


def _totals(evaluation: Evaluation) -> Iterator[str]:
    models = ", ".join(evaluation.models) or "no model"
    yield f"{evaluation.cases} cases, answered by {models}, {evaluation.input_tokens:,} tokens"
    if evaluation.median_latency_ms is not None:
        yield f"Median latency: {evaluation.median_latency_ms:g} ms"


def _question(evaluation: Evaluation, name: str) -> Iterator[str]:
    agreement = evaluation.questions[name]
    yield f"{name}: {agreement.right} of {agreement.cases} right"
    for code, score in evaluation.rules.items():
        if score.question == name:
            yield f"  at {code}: recall {_share(score.recall)}, precision {_share(score.precision)}"
    for miss in evaluation.misses:
        if miss.question == name:
            yield f"  {miss.case}: expected {miss.expected}, got {miss.probabilities}"


def _result(evaluation: Evaluation) -> Iterator[str]:
    yield "Passed." if evaluation.passed else "Failed:"
    yield from (f"  {failure}" for failure in evaluation.failures)


def _share(estimate: Estimate | None) -> str:
    if estimate is None:
        return "n/a"
    return f"{estimate.value:.2f} ({estimate.low:.2f} to {estimate.high:.2f})"
