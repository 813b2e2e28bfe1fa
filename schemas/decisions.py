"""The record of what was decided, for ClickHouse and for reviewers."""

from hashlib import sha256
from typing import Literal

from pydantic import Field

from holdgate.schemas.actions import Resource
from holdgate.schemas.base import Frozen
from holdgate.schemas.evidence import Hold, Ruling
from holdgate.schemas.states import State
from holdgate.schemas.updates import Stop
from holdgate.schemas.verdicts import Verdict

Cause = Literal[
    "propose",
    "retry",
    "approve",
    "reject",
    "revise",
    "cancel",
    "claim",
    "report",
    "settle",
    "timer",
]


class Link(Frozen):
    """A decision's place in its partition's hash chain."""

    partition: int
    sequence: int
    """Counted from 1."""
    previous: str
    """`chain_hash` of the record before, or empty for the first."""


def chain_hash(record: bytes) -> str:
    """Of a value on the decisions topic, byte for byte."""
    return sha256(record).hexdigest()


class Decision(Frozen):
    """One change of one action."""

    position: str
    """The proposed record that began the action. Unlike an id, it is never used again."""
    change: int
    """0 for the first decision. With `position`, it is the decision's id."""
    at_ms: int
    proposed_at_ms: int
    cause: Cause
    id: str | None
    tenant: str | None
    principal: str | None
    conversation: str = ""
    tool: str = ""
    state: State
    previous_state: State | None = None
    reasons: tuple[str, ...] = ()
    detail: str = ""
    gate_version: str
    revision: int = 0
    digest: str | None = None
    resources: tuple[Resource, ...] = ()

    actor: str = ""
    """The reviewer or executor who caused the change."""
    note: str = ""
    holds: tuple[Hold, ...] = ()
    """Every reason that needs approval, lifted or not."""
    approvals: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Who has approved each of them in this revision."""
    owner: str = ""
    overdue: bool = False
    expires_at_ms: int | None = None
    hints: tuple[str, ...] = ()
    observed: dict[str, str] = Field(default_factory=dict)

    # The rest is set when the change rests on a fresh assessment.
    read_at_ms: int | None = None
    ruling: Ruling | None = None
    verdict_key: str = ""
    verdict: Verdict | None = None
    """The answers that were applied. A later change repeats them with no tokens or latency."""
    answer_labels: dict[str, str] = Field(default_factory=dict)
    """Each answer read as a label, to compare with `observed`."""
    question_versions: dict[str, str] = Field(default_factory=dict)
    evidence: str = ""
    """`Evidence` as JSON."""

    link: Link | None = None

    @property
    def decision_id(self) -> str:
        return f"{self.position}/{self.change}"


class Checkpoint(Frozen):
    """The payload of a JWS by which Enforce vouches for the head of a chain."""

    iss: str
    partition: int
    sequence: int
    hash: str
    at_ms: int


class Alert(Frozen):
    """Repeated refusals in one conversation."""

    at_ms: int
    tenant: str
    principal: str
    conversation: str
    refusals: int
    role: str


class Switches(Frozen):
    """One partition's stop switches, once it has taken in a change."""

    after: Stop
    in_force: tuple[Stop, ...]


class ForReviewers(Frozen):
    """On the reviews topic: one of an alert, switches, or a change that concerns a person."""

    decision: Decision | None = None
    sealed: str = ""
    """Set while the action is held."""
    alert: Alert | None = None
    switches: Switches | None = None
