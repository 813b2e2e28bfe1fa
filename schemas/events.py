"""The public events. None of them carries a probability (promise 8)."""

from typing import Any

from pydantic import Field

from holdgate.schemas.actions import Key, Resource
from holdgate.schemas.base import Frozen, JsonObject
from holdgate.schemas.states import State


class _Call(Frozen):
    id: str
    tenant: str
    principal: str
    state: State
    reasons: tuple[str, ...] = ()
    tool: str
    arguments: JsonObject
    resources: tuple[Resource, ...] = ()
    sealed: str = Field(repr=False)
    """Opaque. A claim or an approval echoes it."""

    @property
    def key(self) -> Key:
        return Key(tenant=self.tenant, principal=self.principal, id=self.id)


class Allowed(_Call):
    """On the allowed topic. Believe it only as far as its grant vouches for it."""

    grant: str
    hints: tuple[str, ...] = ()
    traceparent: str = ""


class Held(_Call):
    """On the held topic, each time what an action waits for changes."""

    position: str
    revision: int
    digest: str | None
    owner: str
    expires_at_ms: int


class Reply(Frozen):
    """The answer to one update."""

    nonce: str
    refused: str | None = None
    go_ahead: str | None = None


class Status(Frozen):
    """On the status topic: each change of an action, and each answer to a repeat or an update."""

    id: str | None
    tenant: str | None
    principal: str | None
    state: State
    reasons: tuple[str, ...] = ()
    message: str
    """Fit to show the employee."""
    tool: str = ""
    position: str = ""
    """The proposed record that this answers."""
    change: int = 0
    """Rises with each change of the action."""
    final: bool = True
    """Whether nothing more has to happen. An allowed read is final, yet may still be reported."""
    owner: str = ""
    expires_at_ms: int | None = None
    hints: tuple[str, ...] = ()
    labels: dict[str, str] = Field(default_factory=dict)
    """The answers that the gate publishes."""
    agreed: dict[str, bool] = Field(default_factory=dict)
    """Whether the outcome bore each label out."""
    note: str = ""
    suggested_arguments: JsonObject | None = None
    result: Any = None
    allowed: Allowed | None = None
    """The allowed event, for a tool that the caller runs itself."""
    reply: Reply | None = None
