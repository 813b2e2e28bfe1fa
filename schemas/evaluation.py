"""A gate's labelled cases, `eval.yaml`."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from holdgate.schemas.actions import Retrieved
from holdgate.schemas.base import DurationMs, JsonObject, Name, Probability, Strict

EVAL_FILE = "eval.yaml"


def _as_label(written: object) -> object:
    if isinstance(written, bool):
        return "yes" if written else "no"
    return str(written) if isinstance(written, int) else written


Label = Annotated[str, BeforeValidator(_as_label)]
"""`yes` or `no` for a Noul, a Score's level counted from 0, or a Choice's option."""


class Limits(Strict):
    recall: Probability
    """The least for each rule."""
    precision: Probability
    median_latency_ms: DurationMs = Field(alias="median_latency")


class _Setting(Strict):
    """Given once for the file, and again by a case that differs."""

    tool: str | None = None
    who: str | None = None
    """The signed-in user."""
    tenant: str | None = None
    """Unset: the gate's first."""
    facts: dict[Name, dict[str, JsonObject]] = Field(default_factory=dict)
    """Records by source and id. The gate's own sources are not asked."""


class LabelledCase(_Setting):
    name: str = ""
    request: str | None = None
    arguments: JsonObject
    retrieved: tuple[Retrieved, ...] = ()
    expect: dict[Name, Label] = Field(min_length=1)
    """The right answer to some of the tool's questions."""
    must_pass: bool = False


class EvalFile(_Setting):
    limits: Limits
    cases: tuple[LabelledCase, ...] = Field(min_length=1)
