"""What Enrich finds out about an action."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from holdgate.schemas.actions import Action, Resource
from holdgate.schemas.base import Frozen, JsonObject
from holdgate.schemas.verdicts import Verdict

REDACTED = "[redacted]"


class Fact(Frozen):
    """A source's answer about one id. "Does not exist" and "could not ask" are kept apart."""

    source: str
    id: str
    status: Literal["found", "missing", "unavailable"]
    version: str = ""
    attributes: JsonObject = Field(default_factory=dict)
    detail: str = ""
    """Why the source could not be asked."""


class Place(StrEnum):
    REQUEST = "request"
    RECORD = "record"
    RETRIEVED = "retrieved"


Role = Literal["resource", "destination", "link", "traced"]


class Provenance(Frozen):
    """Where one value of the arguments was found. With no place, it came from nowhere."""

    argument: str
    role: Role
    value: str
    domain: str = ""
    found_in: tuple[Place, ...] = ()
    retrieved_from: tuple[str, ...] = ()
    """The kinds of retrieved source that mention it: what precedes the colon in `source`."""


class Evidence(Frozen):
    """All that Cedar's inputs are made from, and the state that Jev was sent."""

    request: str | None
    arguments: JsonObject
    facts: tuple[Fact, ...]
    provenance: tuple[Provenance, ...]
    sent: JsonObject | None = None


class Hold(Frozen):
    """A reason to wait for a person, and the role whose approval lifts it."""

    code: str
    role: str


class Ruling(Frozen):
    """What facts and policy say, with no model involved (promise 1)."""

    effect: Literal["permit", "deny", "unavailable"]
    reasons: tuple[str, ...] = ()
    """Why the effect is not `permit`."""
    holds: tuple[Hold, ...] = ()
    """What a `permit` is subject to."""
    detail: str = ""


class Assessment(Frozen):
    """An action as Enrich saw it at one moment, under one gate."""

    gate_version: str
    read_at_ms: int
    position: str
    tool: str
    arguments: JsonObject
    resources: tuple[Resource, ...] = ()
    digest: str | None = None
    """None when a resource's version could not be read."""
    ruling: Ruling
    verdict_key: str = ""
    """Names what a verdict is about: the digest, the request, the questions and the model."""
    verdict: Verdict | None = None
    """None when Jev was not asked."""
    evidence: str = ""
    """`Evidence` as JSON, less sensitive fields. Enforce passes it on unread."""
    sealed: str
    """`Sealed`, encrypted. Whatever resumes the action echoes it."""


class Sealed(Frozen):
    """What a stateless Enrich needs to assess an action again without asking Jev twice."""

    action: Action
    verdict_key: str = ""
    verdict: Verdict | None = None
