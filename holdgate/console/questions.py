"""How a gate's questions, and the answers that models gave, read to a reviewer."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from holdgate.console.views import Answered
from holdgate.console.words import plain
from holdgate.rules.gate import Gate
from holdgate.schemas.base import JsonObject
from holdgate.schemas.decisions import Decision
from holdgate.schemas.questions import Noul, Question, Score

_SECTION = re.compile(r"`(\w+)`")


def answers(gate: Gate, decision: Decision) -> list[Answered]:
    verdict = decision.verdict
    assert verdict, "only a decision with a verdict has answers"
    return [
        _answered(
            name,
            as_asked(gate, decision.tool, name, decision.question_versions),
            verdict.answers[name].probabilities if name in verdict.answers else {},
            label=decision.answer_labels.get(name, ""),
            silence=verdict.unanswered.get(name, ""),
        )
        for name in [*verdict.answers, *verdict.unanswered]
    ]


def opinions(gate: Gate, observations: Iterable[JsonObject]) -> dict[str, list[Answered]]:
    """By observer."""
    found: dict[str, list[Answered]] = {}
    for row in observations:
        name = row["question"]
        question = as_asked(gate, row["tool"], name, {name: row["question_version"]})
        answered = _answered(name, question, row["probabilities"], label=row["label"])
        found.setdefault(row["observer"], []).append(answered)
    return found


def _answered(
    name: str,
    question: Question | None,
    probabilities: dict[str, float],
    *,
    label: str,
    silence: str = "",
) -> Answered:
    names = options(question, probabilities) | {"true": "Yes"}  # A Noul's one probability.
    return Answered(
        question=name,
        asks=wording(question.instructions) if question else "",
        bars=tuple((names.get(key, key), chance) for key, chance in probabilities.items()),
        label=names.get(label, label),
        silence=silence,
    )


def as_asked(gate: Gate, tool: str, name: str, versions: Mapping[str, str]) -> Question | None:
    """None if the gate has since dropped or reworded it."""
    version = gate.tools[tool].question_versions.get(name) if tool in gate.tools else None
    is_same = version is not None and version == versions.get(name, version)
    return gate.questions[name] if is_same else None


def options(question: Question | None, offered: Iterable[str]) -> dict[str, str]:
    """Each label that a question can get, and how it reads. A Choice's vary with the action."""
    if isinstance(question, Noul):
        return {"yes": "Yes", "no": "No", "unsure": "Unsure"}
    if isinstance(question, Score):
        return {str(level): wording(says) for level, says in enumerate(question.criteria)}
    return {option: plain(option) for option in offered}


def wording(content: Any) -> str:
    """Structured instructions lead with their main sentence."""
    if isinstance(content, dict | list):
        parts = content.values() if isinstance(content, dict) else content
        return wording(next(iter(parts), ""))
    return _SECTION.sub(lambda name: f"the {plain(name[1])}", str(content))
