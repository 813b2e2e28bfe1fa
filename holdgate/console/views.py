"""What the console shows and takes, on its pages and in its API alike.

Text is as it was written, so whatever displays it must pass it through `rules.visible`.
"""

from typing import Literal, Self

from pydantic import Field, ValidationError

from holdgate.rules.review_standing import Move
from holdgate.schemas.actions import Retrieved
from holdgate.schemas.base import Frozen, JsonObject, Strict
from holdgate.schemas.errors import HoldgateError
from holdgate.schemas.evidence import Place
from holdgate.schemas.states import State
from holdgate.schemas.updates import Note


class ReviewError(HoldgateError):
    """The console will not do this. `status` is HTTP's."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @classmethod
    def of(cls, error: ValidationError) -> Self:
        first = error.errors()[0]
        return cls(400, ": ".join([*map(str, first["loc"]), first["msg"]]))


class Why(Frozen):
    code: str
    says: str
    role: str = ""
    """Whose approval lifts it. Empty if nobody's does."""
    approved_by: tuple[str, ...] = ()
    quorum: int = 0
    is_lifted: bool = False


class Listed(Frozen):
    id: str
    position: str
    tenant: str
    principal: str
    tool: str
    summary: str
    state: State
    reasons: tuple[str, ...]
    why: tuple[Why, ...]
    owner: str
    overdue: bool
    revision: int
    proposed_at_ms: int
    expires_at_ms: int | None


class Value(Frozen):
    text: str
    is_address: bool = False
    found_in: tuple[Place, ...] | None = None
    """None for a value that is not traced."""
    version: str = ""
    attributes: JsonObject = Field(default_factory=dict)
    """Of the record that the value names."""


class Argument(Frozen):
    name: str
    values: tuple[Value, ...]
    within: tuple[Value, ...] = ()
    """Traced values inside it, such as the links in a text."""


class Difference(Frozen):
    what: str
    before: str
    after: str


class Event(Frozen):
    at_ms: int
    cause: str
    state: State
    actor: str
    note: str
    is_new_revision: bool


class Answered(Frozen):
    question: str
    asks: str
    bars: tuple[tuple[str, float], ...]
    label: str
    silence: str = ""


class Shown(Listed):
    change: int
    digest: str | None
    detail: str
    moves: tuple[Move, ...]
    """What this reviewer may do."""
    is_own: bool
    is_exact: bool
    """False if sensitive values are redacted and retrieved text is left out."""
    request: str | None
    arguments: JsonObject | None
    """None if only ClickHouse has them, and it did not answer."""
    fields: tuple[Argument, ...]
    retrieved: tuple[Retrieved, ...]
    changed: tuple[Difference, ...]
    history: tuple[Event, ...]
    model: str
    answers: tuple[Answered, ...]
    sent: JsonObject | None
    awaits_label: bool = False
    """If so, the answers are left out until someone has given their own."""


class Ruled(Strict):
    """A reviewer's move, with what they were shown when they made it."""

    move: Move
    revision: int
    digest: str | None = None
    reasons: tuple[str, ...] = ()
    note: Note = ""
    suggested_arguments: JsonObject | None = None
    outcome: Literal["executed", "failed"] | None = None


class Taken(Frozen):
    """Enforce's answer to a review that it took."""

    id: str
    state: State
    reasons: tuple[str, ...]
    message: str
