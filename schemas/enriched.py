"""The messages from Enrich to Enforce."""

from typing import Annotated, Literal

from pydantic import Field

from holdgate.schemas.actions import Key
from holdgate.schemas.base import Frozen
from holdgate.schemas.evidence import Assessment
from holdgate.schemas.updates import Command, Stop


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

    @property
    def key(self) -> Key | None:
        if self.tenant is None or self.principal is None or self.id is None:
            return None
        return Key(tenant=self.tenant, principal=self.principal, id=self.id)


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
