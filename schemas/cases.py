"""A gate's test cases, `cases.yaml`."""

from typing import Annotated, Literal

from pydantic import Field

from holdgate.schemas.actions import Identifier, Retrieved
from holdgate.schemas.base import JsonObject, Name, Strict
from holdgate.schemas.states import State

CASES_FILE = "cases.yaml"
UNAVAILABLE = "unavailable"

GivenFacts = dict[Name, dict[str, JsonObject | Literal["unavailable"] | None]]
"""Records by source and id. null: it does not exist. `unavailable`: the source does not answer."""

Scripted = int | float | str
"""A Noul's probability, a Score's level or a Choice's option."""


class Expectation(Strict):
    state: State
    reasons: tuple[str, ...] = ()
    """All of them, in any order."""
    owner: str | None = None
    """The role that a held action waits for."""
    hints: tuple[str, ...] | None = None


class EarlierCall(Strict):
    tool: Identifier | None = None
    """Unset: the case's own."""
    arguments: JsonObject = Field(default_factory=dict)


class Case(Strict):
    name: Annotated[str, Field(min_length=1)]
    who: Identifier
    """The signed-in user."""
    tenant: Identifier | None = None
    """Unset: the gate's first."""
    request: str | None = None
    """The user's own words. Unset: the session does not vouch for any."""
    tool: Identifier
    arguments: JsonObject = Field(default_factory=dict)
    retrieved: tuple[Retrieved, ...] = ()
    facts: GivenFacts = Field(default_factory=dict)
    """These come before the file's `facts`, and those before the gate's file sources."""
    answers: dict[Name, Scripted | None] | Literal["unavailable"] = Field(default_factory=dict)
    """A probability, a level or an option for each question, or null for no answer. A question
    left out gets 0, the first level or the first option."""
    after: tuple[EarlierCall, ...] = ()
    """What the same user proposed just before, for budgets, duplicates and repeated refusals."""
    approved_by: tuple[Identifier, ...] = ()
    """Who approves in turn, with the `roles` that the principal source gives them."""
    expect: Expectation


class Cases(Strict):
    facts: GivenFacts = Field(default_factory=dict)
    """For every case. HTTP and Python sources are never asked, so their records go here."""
    cases: tuple[Case, ...] = Field(min_length=1)
