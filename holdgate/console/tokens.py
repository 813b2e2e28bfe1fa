"""What the console signs for itself: its cookie, and the tokens that its API accepts."""

import hmac
from functools import partial
from hashlib import sha256

from itsdangerous import BadData, URLSafeTimedSerializer

from holdgate.connectors.keys import CONSOLE, Keys
from holdgate.schemas.base import JsonObject

TOKEN_MINUTES = 15


def secret_for(purpose: str, keys: Keys, prefix: str) -> str:
    """Derived from the console's key, so replicas agree on it and there is no more to guard."""
    _, key = keys.signing_key(CONSOLE)
    return hmac.digest(bytes(key), f"{purpose} {prefix}".encode(), "sha256").hex()


class Tokens:
    def __init__(self, purpose: str, keys: Keys, prefix: str = "") -> None:
        self._secret = partial(secret_for, purpose, keys, prefix)

    @property
    def _serializer(self) -> URLSafeTimedSerializer:
        """Made afresh, so that it follows a rotated key."""
        return URLSafeTimedSerializer(self._secret(), signer_kwargs={"digest_method": sha256})

    def issue(self, claims: JsonObject) -> str:
        return self._serializer.dumps(claims)

    def read(self, token: str) -> JsonObject | None:
        try:
            claims: JsonObject = self._serializer.loads(token, max_age=TOKEN_MINUTES * 60)
        except BadData:
            return None
        return claims


def local_tokens(keys: Keys) -> Tokens:
    """Whoever can read a local stack's keys can sign any review, and so may be anyone."""
    return Tokens("local", keys)
