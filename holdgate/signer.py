"""Session tokens, for the application that signs the user in. The agent gets tokens, never this."""

import time
from hashlib import sha256
from pathlib import Path

import jwt
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from holdgate.connectors.keys import SESSION, Keys
from holdgate.schemas.settings import Settings


class SessionSigner:
    def __init__(
        self, keys: Path | None = None, *, audience: str = "holdgate", issuer: str | None = None
    ) -> None:
        """`keys` is the folder that holds `private/session.json`. Unset: as the settings say."""
        self._keys = Keys(keys or Settings().keys_folder)
        self._fixed_claims = {"aud": audience} | ({"iss": issuer} if issuer else {})

    def sign(
        self,
        *,
        user: str,
        tenant: str,
        request: str | None,
        conversation: str | None = None,
        life_s: int = 3600,
    ) -> str:
        """`request` is all that the user has said so far, and nothing that anyone else wrote.

        Sign a new token after each of their turns. With None, the request counts as absent.
        """
        now = int(time.time())
        claims = {
            **self._fixed_claims,
            "sub": user,
            "tenant": tenant,
            "iat": now,
            "exp": now + life_s,
        }
        if request is not None:
            claims["request_sha256"] = sha256(request.encode()).hexdigest()
        if conversation:
            claims["sid"] = conversation
        key_id, key = self._keys.signing_key(SESSION)
        private_key = Ed25519PrivateKey.from_private_bytes(bytes(key))
        return jwt.encode(claims, private_key, algorithm="EdDSA", headers={"kid": key_id})
