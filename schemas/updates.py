"""What can happen to an action, and the messages on the updates topic that ask for it."""

import secrets
from typing import Annotated, Any, Literal

import orjson
from pydantic import Field, field_validator, model_validator

from holdgate.schemas.actions import Identifier, Key
from holdgate.schemas.base import Frozen, JsonObject, Strict

MAX_UPDATE_BYTES = 4 * 1024 * 1024
MAX_RESULT_BYTES = 512 * 1024
MAX_NOTE_LENGTH = 4000
_MAX_RESULT_DEPTH = 64

Note = Annotated[str, Field(max_length=MAX_NOTE_LENGTH)]


def new_nonce() -> str:
    return secrets.token_hex(16)


class _Asked(Strict):
    nonce: Identifier = Field(default_factory=new_nonce)
    """Names this update in the reply on the status topic."""


class Cancel(_Asked):
    kind: Literal["cancel"] = "cancel"


class Inquire(_Asked):
    """Asks for the action's current status and changes nothing."""

    kind: Literal["inquire"] = "inquire"


class Claim(_Asked):
    kind: Literal["claim"] = "claim"
    grant_id: Identifier


class Report(_Asked):
    kind: Literal["report"] = "report"
    grant_id: Identifier
    claim: Identifier | None = None
    """The nonce of the claim that got the go-ahead. A read or a lookup has none."""
    outcome: Literal["executed", "failed", "not_run", "unknown"]
    result: Any = None
    note: Note = ""
    observed: dict[Identifier, Identifier] = Field(default_factory=dict, max_length=64)
    """What turned out to be true, as a label per question, to compare with Jev's answers."""

    @model_validator(mode="before")
    @classmethod
    def _keep_the_outcome_of_an_unfit_result(cls, report: Any) -> Any:
        """Refusing the whole report would turn a known outcome into an unknown one."""
        if isinstance(report, dict) and not _is_fit(report.get("result")):
            note = f"The result was left out: it is not JSON of at most {MAX_RESULT_BYTES} bytes."
            return report | {"result": None, "note": note}
        return report


def _is_fit(result: Any) -> bool:
    try:
        return len(orjson.dumps(result)) <= MAX_RESULT_BYTES and _is_shallow(result)
    except TypeError:
        return False


def _is_shallow(value: Any, levels: int = _MAX_RESULT_DEPTH) -> bool:
    if not isinstance(value, dict | list):
        return True
    items = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(_is_shallow(item, levels - 1) for item in items)


class Review(_Asked):
    """Names what the reviewer was shown, so that it cannot apply to anything else."""

    position: Identifier
    revision: int


class Approve(Review):
    kind: Literal["approve"] = "approve"
    digest: Identifier
    reasons: tuple[str, ...]
    note: Note = ""


class Reject(Review):
    kind: Literal["reject"] = "reject"
    note: Note = ""


class Revise(Review):
    kind: Literal["revise"] = "revise"
    note: Note = ""
    suggested_arguments: JsonObject | None = None

    @field_validator("suggested_arguments")
    @classmethod
    def _fits_an_event(cls, arguments: JsonObject | None) -> JsonObject | None:
        if not _is_fit(arguments):
            raise ValueError("too large, too deep or not JSON")
        return arguments


class Settle(Review):
    """A person's finding about an unknown outcome."""

    kind: Literal["settle"] = "settle"
    outcome: Literal["executed", "failed"]
    note: Note = ""


class Propose(Frozen):
    kind: Literal["propose"] = "propose"
    fingerprint: str
    """Of the proposal without its token, to tell a repeat from a reused id."""
    conversation: str = ""
    traceparent: str = ""


class Retry(Frozen):
    """Enforce's own request for fresh facts and a verdict."""

    kind: Literal["retry"] = "retry"


Asked = Cancel | Inquire | Claim | Report | Approve | Reject | Revise | Settle


class Sender(Frozen):
    """Who asked, as Enrich authenticated them."""

    kind: Literal["requester", "executor", "reviewer", "enforce"]
    name: str = ""
    roles: tuple[str, ...] = ()


MAY_SEND: dict[str, frozenset[str]] = {
    "requester": frozenset({"cancel", "inquire", "claim", "report"}),
    "executor": frozenset({"claim", "report"}),
    "reviewer": frozenset({"approve", "reject", "revise", "settle"}),
}


class Command(Frozen):
    """An authenticated request to move one action on."""

    at_ms: int
    """When the broker appended the record that it came from."""
    key: Key
    sender: Sender
    update: Annotated[Asked | Propose | Retry, Field(discriminator="kind")]

    @property
    def needs_facts(self) -> bool:
        return self.update.kind in ("propose", "approve", "retry", "claim")


class Stop(Frozen):
    """Sets or releases a stop switch. A scope left unset matches everything."""

    at_ms: int
    """Orders the changes to one switch, so that a replay cannot undo a later change."""
    stopped: bool | None
    """None changes nothing, and only asks which switches are in force."""
    tenant: str | None = None
    principal: str | None = None
    tool: str | None = None
    by: str = ""


class SignedUpdate(Strict):
    """The payload of the JWS that an executor or the console signs."""

    aud: str
    """The gate's prefix."""
    key: Key
    update: Annotated[Asked, Field(discriminator="kind")]
    reviewer: Identifier | None = None
    roles: tuple[str, ...] = ()


class SignedStop(Strict):
    aud: str
    stop: Stop


class FromKeyHolder(Strict):
    signed: str
    sealed: str | None = None


class FromRequester(Strict):
    session: str = Field(repr=False)
    id: Identifier
    update: Annotated[Asked, Field(discriminator="kind")]
    sealed: str | None = None


class FromEnforce(Frozen):
    """A command that goes round again for a fresh assessment. Carries the stages' MAC."""

    command: Command
    position: str
    sealed: str
    bounces: int = 0
