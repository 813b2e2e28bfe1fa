"""What the API reads and writes."""

from contextlib import suppress
from typing import Any, Self

import orjson
from pydantic import BaseModel, ConfigDict
from starlette.requests import Request

from holdgate.guarding.flow import Permit
from holdgate.rules import strict_json
from holdgate.schemas.actions import MAX_IDENTIFIER_LENGTH, Proposal, Resource
from holdgate.schemas.base import JsonObject
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.events import Status
from holdgate.schemas.states import Reason, State
from holdgate.schemas.topics import MAX_PROPOSAL_BYTES
from holdgate.schemas.updates import Report

_JSON_SPACE = b" \t\r\n"


class _Answer(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class ActionStatus(_Answer):
    """Lists its fields, so that nothing added to the status topic leaves by accident."""

    id: str | None
    tenant: str | None
    principal: str | None
    tool: str
    state: State
    reasons: tuple[str, ...]
    message: str
    """Fit to show the employee."""
    final: bool
    claimable: bool
    """Whether the tool is now yours to claim and run."""
    owner: str
    """The role that it waits for."""
    expires_at_ms: int | None
    hints: tuple[str, ...]
    labels: dict[str, str]
    note: str
    suggested_arguments: JsonObject | None
    result: Any

    @classmethod
    def of(cls, status: Status) -> Self:
        return cls(**dict(status), claimable=status.allowed is not None)


class GoAhead(_Answer):
    """Run the tool once, with exactly these arguments, and report."""

    grant_id: str
    claim: str | None
    """Repeat it in the report, with `grant_id`. A read has none."""
    start_within_ms: int
    """Counted from when you sent the claim. Any later, report `not_run`."""
    tool: str
    arguments: JsonObject
    resources: tuple[Resource, ...]
    """The versions that were judged. Make your write conditional on them."""
    idempotency_key: str
    hints: tuple[str, ...]

    @classmethod
    def of(cls, permit: Permit) -> Self:
        return cls(
            **vars(permit.call),
            grant_id=permit.permission.grant.jti,
            claim=permit.permission.nonce,
            start_within_ms=max(permit.left_ms, 0),
        )


class Problem(_Answer):
    code: str
    """Stable."""
    message: str


async def read_body(request: Request, max_bytes: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            raise RefusedError(Reason.TOO_LARGE, f"the body is over {max_bytes} bytes")
    return bytes(body)


def with_session(body: bytes, token: str) -> bytes:
    """Adds the token without parsing, so that intake sees, and records, all that is wrong.

    A body with a `session` of its own thus names a key twice, and cannot act as somebody else.
    """
    written = body.lstrip(_JSON_SPACE)
    if not written.startswith(b"{"):
        return body
    members = written[1:]
    comma = b"" if members.lstrip(_JSON_SPACE).startswith(b"}") else b","
    return b'{"session":' + orjson.dumps(token) + comma + members


def id_in(proposal: bytes) -> str:
    """The id that intake will answer to, or nothing."""
    with suppress(RefusedError):
        match strict_json.parse(proposal, max_bytes=MAX_PROPOSAL_BYTES):
            case {"id": str(id)} if len(id) <= MAX_IDENTIFIER_LENGTH:
                return id
    return ""


def _described(model: type[BaseModel], without: str, example: JsonObject) -> JsonObject:
    """OpenAPI for a body that is read by hand."""
    schema = model.model_json_schema()
    del schema["properties"][without]
    schema["required"] = [name for name in schema["required"] if name != without]
    if definitions := schema.pop("$defs", None):
        schema["properties"]["retrieved"] = {"type": "array", "items": definitions["Retrieved"]}
    content = {"application/json": {"schema": schema, "example": example}}
    return {"requestBody": {"required": True, "content": content}}


def proposal_body() -> JsonObject:
    example = {"id": "call-7", "tool": "document.read", "arguments": {"document": "renewal"}}
    return _described(Proposal, "session", example)


def report_body() -> JsonObject:
    example = {"grant_id": "from the claim", "claim": "from the claim", "outcome": "executed"}
    return _described(Report, "nonce", example)
