"""Grants and go-aheads, and the checks that an executor makes on them."""

from holdgate.schemas import jws
from holdgate.schemas.base import Frozen
from holdgate.schemas.canonical import digest_of
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.events import Allowed

CLAIM_LIFE_MS = 10_000
"""Enforce refuses an older claim, so that the executor can make a new one."""
GO_AHEAD_LIFE_MS = 15_000
"""An executor drops a go-ahead that comes longer than this after its claim (promise 4)."""


class _Permission(Frozen):
    iss: str
    """The gate's prefix."""
    aud: str
    """The executor."""
    exp: int
    digest: str
    gate: str


class Grant(_Permission):
    jti: str
    tenant: str
    sub: str
    action: str
    """The proposal's id."""
    tool: str
    consequential: bool
    """If so, the grant is only the right to claim."""
    hints: tuple[str, ...] = ()


class GoAhead(_Permission):
    grant_id: str
    nonce: str


def verify_grant(allowed: Allowed, find_key: jws.FindKey, *, prefix: str, executor: str) -> Grant:
    """Promise 3: the grant must cover exactly the call that is about to be made."""
    grant = Grant.model_validate_json(_payload(allowed.grant, jws.TokenType.GRANT, find_key))
    if (grant.iss, grant.aud) != (prefix, executor):
        raise RefusedError("wrong_executor", "the grant is for another gate or executor")
    try:
        digest = digest_of(allowed.key, allowed.tool, allowed.arguments, allowed.resources)
    except ValueError:
        digest = ""  # It has no canonical form, so it is not what Enforce signed.
    if (grant.digest, grant.action) != (digest, allowed.id):
        raise RefusedError("wrong_digest", "the call differs from the one that was granted")
    return grant


def verify_go_ahead(token: str, find_key: jws.FindKey, *, grant: Grant, nonce: str) -> None:
    go_ahead = GoAhead.model_validate_json(_payload(token, jws.TokenType.GO_AHEAD, find_key))
    expected = (grant.iss, grant.aud, grant.digest, grant.jti, nonce)
    if (go_ahead.iss, go_ahead.aud, go_ahead.digest, go_ahead.grant_id, go_ahead.nonce) != expected:
        raise RefusedError("wrong_go_ahead", "the go-ahead answers another claim")


def _payload(token: str, token_type: jws.TokenType, find_key: jws.FindKey) -> bytes:
    verified = jws.verify(token, find_key)
    if verified.typ != token_type:
        raise RefusedError("wrong_token_type", f"expected {token_type}")
    return verified.payload
