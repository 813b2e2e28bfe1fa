"""Answers given after the fact, to measure Jev's against. They change no decision."""

from typing import Any, Literal, Self

from pydantic import Field

from holdgate.schemas.base import Frozen, Probability
from holdgate.schemas.decisions import Decision


class Observation(Frozen):
    """One value on the observations topic, under the stages' MAC.

    Its id is (position, question, question_version, source, observer), and the first one stands.
    """

    at_ms: int
    position: str
    tenant: str
    tool: str
    question: str
    question_version: str
    source: Literal["judge", "reviewer"]
    observer: str
    """The judge's model, or the reviewer."""
    label: str
    """`yes`, `no` or `unsure` for a Noul, a Score's level number, or a Choice's option."""
    probabilities: dict[str, Probability] = Field(default_factory=dict)
    """The observer's own, if it gives any, keyed as in `Answer`."""
    sampling_rate: float = Field(gt=0, le=1)
    """The chance that this action had of being chosen. It stands for the inverse as many."""
    input_tokens: int = Field(0, ge=0)
    output_tokens: int = Field(0, ge=0)
    cost_usd: float = Field(0, ge=0)
    """Where one call answers several questions, only one of them carries its tokens and cost."""

    # An action can have several verdicts, so this names the answer that is being checked.
    jev_model: str
    jev_label: str
    """Empty if Jev left the question unanswered."""
    jev_probabilities: dict[str, float]

    @classmethod
    def about(cls, decision: Decision, question: str, **observed: Any) -> Self:
        """Takes what concerns the action and Jev's answer from a decision that has a verdict."""
        if decision.verdict is None or decision.tenant is None:
            raise ValueError(f"decision {decision.decision_id} has no verdict to compare with")
        answer = decision.verdict.answers.get(question)
        return cls(
            position=decision.position,
            tenant=decision.tenant,
            tool=decision.tool,
            question=question,
            question_version=decision.question_versions[question],
            jev_model=decision.verdict.model,
            jev_label=decision.answer_labels.get(question, ""),
            jev_probabilities=answer.probabilities if answer else {},
            **observed,
        )
