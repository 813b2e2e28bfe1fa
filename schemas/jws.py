"""Compact Ed25519 JWS, for grants, go-aheads, updates and checkpoints.

Any JOSE library can verify these. They are made with PyNaCl directly because every action needs
several, and a general library takes about three times as long over each.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from enum import StrEnum
from functools import lru_cache

import orjson
from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey

from holdgate.schemas.base import Frozen
from holdgate.schemas.errors import RefusedError


class TokenType(StrEnum):
    """The `typ` header, so that a token of one kind never passes as another."""

    GRANT = "holdgate-grant+jwt"
    GO_AHEAD = "holdgate-go-ahead+jwt"
    UPDATE = "holdgate-update+jwt"
    STOP = "holdgate-stop+jwt"
    CHECKPOINT = "holdgate-checkpoint+jwt"


Sign = Callable[[TokenType, Frozen], str]
FindKey = Callable[[str], VerifyKey | None]


def b64encode(raw: bytes) -> str:
    return urlsafe_b64encode(raw).rstrip(b"=").decode()


def b64decode(text: str) -> bytes:
    return urlsafe_b64decode(text + "==")


@lru_cache(maxsize=64)
def _header(token_type: TokenType, key_id: str) -> str:
    return b64encode(orjson.dumps({"alg": "EdDSA", "typ": token_type, "kid": key_id}))


def sign(token_type: TokenType, payload: Frozen, key_id: str, key: SigningKey) -> str:
    signed = f"{_header(token_type, key_id)}.{b64encode(payload.to_bytes())}"
    return f"{signed}.{b64encode(key.sign(signed.encode()).signature)}"


class Verified(Frozen):
    typ: TokenType
    kid: str
    payload: bytes


def verify(token: str, find_key: FindKey) -> Verified:
    try:
        encoded_header, payload, signature = token.split(".")
        header = orjson.loads(b64decode(encoded_header))
        key = find_key(str(header["kid"]))
        if key is None:
            raise RefusedError("unknown_key", "the token is signed with a key that is not listed")
        key.verify(f"{encoded_header}.{payload}".encode(), b64decode(signature))
        return Verified(typ=header["typ"], kid=header["kid"], payload=b64decode(payload))
    except (ValueError, LookupError, TypeError, CryptoError) as error:
        raise RefusedError("bad_signature", "the token is malformed or forged") from error
