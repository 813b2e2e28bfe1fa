"""The messages from Enrich to Enforce."""

from typing import Annotated, Literal, Self

from pydantic import Field

from holdgate.schemas.actions import Key
from holdgate.schemas.base import Frozen
from holdgate.schemas.evidence import Assessment
from holdgate.schemas.updates import Command, Propose, Stop


class Commanded(Frozen):
    kind: Literal["command"] = "command"
    command: Command
    assessment: Assessment | None = None
    bounces: int = 0
    """How often Enforce has sent it back."""


class Refused(Frozen):
    """A record that is no valid proposal, with whatever could be established about it."""

    kind: Literal["refused"] = "refused"
    at_ms: int
    position: str
    code: str
    detail: str
    id: str | None = None
    tenant: str | None = None
    principal: str | None = None
    conversation: str = ""
    tool: str = ""

    key: Key | None = None
    """The action that this record would be, even by the word of a token that did not hold. Another
    delivery of the record may have fared better, and only one of them may be decided."""
    fingerprint: str = ""
    """Set if it is a well-formed proposal, and so perhaps a repeat."""

    @classmethod
    def of(cls, command: Command, position: str, code: str, detail: str, tool: str = "") -> Self:
        assert isinstance(command.update, Propose), "only a proposal can be rejected"
        return cls(
            **command.key.model_dump(),
            key=command.key,
            at_ms=command.at_ms,
            position=position,
            code=code,
            detail=detail,
            tool=tool,
            conversation=command.update.conversation,
            fingerprint=command.update.fingerprint,
        )


class Unauthenticated(Frozen):
    """A requester's update whose session did not hold. It is answered, and changes nothing."""

    kind: Literal["unauthenticated"] = "unauthenticated"
    id: str
    nonce: str
    code: str


class Switched(Frozen):
    kind: Literal["stop"] = "stop"
    stop: Stop


Enriched = Annotated[Commanded | Refused | Unauthenticated | Switched, Field(discriminator="kind")]
