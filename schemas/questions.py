"""Questions for Jev as a gate declares them, and the rules over their answers."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from holdgate.schemas.base import JsonObject, Name, Probability, Strict

Content = str | JsonObject | list[Any]
"""Text, or any structure of text: Jev reads both."""


class Rule(Strict):
    """A line drawn over an answer, and what happens to an action that crosses it."""

    at_least: float | None = None
    """A Noul's probability, or a Score's most likely level counted from 0."""
    below: float | None = None
    one_of: tuple[str, ...] | None = None
    """A Choice's most likely option."""
    uncertain: tuple[Probability, Probability] | None = None
    """A Noul strictly inside this band is inconclusive."""
    then: Literal["hold", "deny", "route"] = "hold"
    """`route` adds the rule's name to the allowed event's `hints`."""
    review: Name | None = None
    """The role that may lift a hold. Unset: the gate's reviewing role."""
    says: str
    """One plain sentence for the reviewer and the employee."""

    @model_validator(mode="after")
    def _has_one_line(self) -> Self:
        if [self.at_least, self.below, self.one_of].count(None) != 2:
            raise ValueError("give exactly one of at_least, below and one_of")
        if self.uncertain and self.uncertain[0] >= self.uncertain[1]:
            raise ValueError("write the uncertain band as [low, high]")
        return self

    @property
    def line(self) -> float | None:
        return self.below if self.at_least is None else self.at_least


class _Question(Strict):
    instructions: Content
    required: bool = True
    """Whether a missing or inconclusive answer holds the action. Needs a rule to matter."""
    publish: bool = False
    """Whether the answer reaches the agent as a label. Advisory questions only."""
    rules: dict[Name, Rule] = Field(default_factory=dict)
    """Keyed by reason code. A question with no rule is only asked and recorded."""

    @model_validator(mode="after")
    def _keeps_required_answers_private(self) -> Self:
        if self.publish and self.required:
            raise ValueError("only an advisory question may be published: add `required: false`")
        return self

    @property
    def is_needed(self) -> bool:
        return self.required and bool(self.rules)


class Noul(_Question):
    """A yes-or-no question, answered with the probability of yes."""

    type: Literal["noul"]
    criteria: dict[Literal["true", "false"], Content] | None = None
    label_band: tuple[Probability, Probability] = (0.3, 0.7)
    """The label is `no` up to the first number, `yes` from the second and `unsure` between."""

    @field_validator("criteria", mode="before")
    @classmethod
    def _ignore_case(cls, criteria: object) -> object:
        if isinstance(criteria, dict):
            return {str(side).lower(): content for side, content in criteria.items()}
        return criteria

    @model_validator(mode="after")
    def _rules_fit(self) -> Self:
        for name, rule in self.rules.items():
            if rule.line is None or not 0 <= rule.line <= 1:
                raise ValueError(f"rule {name} needs at_least or below, between 0 and 1")
        return self


class Score(_Question):
    """A question answered on ordered levels, lowest first."""

    type: Literal["score"]
    criteria: tuple[Content, ...] = Field(min_length=2, max_length=10)

    @model_validator(mode="after")
    def _rules_fit(self) -> Self:
        for name, rule in self.rules.items():
            if rule.line not in range(1, len(self.criteria)) or rule.uncertain:
                raise ValueError(
                    f"rule {name} needs at_least or below, a level from 1 to "
                    f"{len(self.criteria) - 1}, and no uncertain band"
                )
        return self


MAX_OPTIONS = 255


class Choice(_Question):
    """A question answered with one of several named options."""

    type: Literal["choice"]
    criteria: dict[str, Content | None] = Field(default_factory=dict, max_length=MAX_OPTIONS)
    options_from: str | None = None
    """An argument that lists further options."""

    @model_validator(mode="after")
    def _rules_fit(self) -> Self:
        if not self.criteria and not self.options_from:
            raise ValueError("give the options in criteria, or name an argument in options_from")
        for name, rule in self.rules.items():
            if not rule.one_of or not set(rule.one_of) <= set(self.criteria) or rule.uncertain:
                raise ValueError(
                    f"rule {name} needs one_of, with options from criteria, and no uncertain band"
                )
        return self


Question = Annotated[Noul | Score | Choice, Field(discriminator="type")]
