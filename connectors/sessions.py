"""Checks session tokens against keys from a file or an identity provider (promise 2)."""

import asyncio
import logging
import time
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jwt
import orjson

from holdgate.connectors.gate_folder import expand
from holdgate.connectors.http import Transport
from holdgate.connectors.keys import SESSION, Keys
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.gate import Sessions
from holdgate.schemas.states import Reason

log = logging.getLogger(__name__)

_CLOCK_SKEW_MS = 60_000
_MAX_REMEMBERED = 50_000
_MAX_CLAIM = 256
_KEYS_LIFE_S = 60
_KEYS_RETRY_S = 2
_JWKS_TIMEOUT_S = 3


class Session(NamedTuple):
    tenant: str
    principal: str
    conversation: str
    request_sha256: str | None
    from_ms: int
    until_ms: int


class SessionVerifier:
    def __init__(self, config: Sessions, keys: Keys, transport: Transport) -> None:
        self._config = config
        self._key_file = keys.path("public", SESSION)
        self._transport = transport
        self._jwks: list[dict[str, Any]] = []
        self._provider_jwks: list[dict[str, Any]] = []
        self._keys: list[jwt.PyJWK] = []
        self._is_provider_down = False
        self._read_at = -float("inf")
        self._reading = asyncio.Lock()
        # An agent makes several calls with one token, and its signature is costly to check.
        self._verified: dict[str, Session] = {}

    async def verify(self, token: str, *, at_ms: int) -> Session:
        """`at_ms` is when the broker took the record, so a backlog expires nobody's session."""
        if time.monotonic() - self._read_at > _KEYS_LIFE_S:
            await self._read_keys()
        if (session := self._verified.get(token)) is None:
            session = self._session(await self._claims(token))
            if len(self._verified) >= _MAX_REMEMBERED:
                self._verified.clear()
            self._verified[token] = session
        if at_ms >= session.until_ms:
            raise RefusedError(Reason.SESSION_EXPIRED, "the token's exp has passed")
        if at_ms < session.from_ms - _CLOCK_SKEW_MS:
            raise RefusedError(Reason.BAD_SESSION, "the token's iat or nbf is in the future")
        return session

    def claimed(self, token: str) -> tuple[str, str] | None:
        """The tenant and the principal that a token names, unchecked. Fit for routing only."""
        try:
            claims = jwt.decode(token, options={"verify_signature": False})
            return _text(claims, self._config.tenant_claim), _text(claims, "sub")
        except (jwt.PyJWTError, RefusedError, RecursionError):
            return None

    async def _claims(self, token: str) -> dict[str, Any]:
        try:
            header = _header(token.partition(".")[0])
            if header.get("alg") not in self._config.algorithms:
                raise jwt.InvalidAlgorithmError("the gate does not accept the token's algorithm")
            if not self._keys_for(header):
                await self._read_keys()
            for key in self._keys_for(header):
                try:
                    return self._decode(token, key)
                except jwt.InvalidSignatureError:
                    continue
        except (jwt.PyJWTError, RecursionError) as error:
            # It may quote the header, which can hold text that is not valid Unicode.
            raise RefusedError(Reason.BAD_SESSION, ascii(str(error)[:200])[1:-1]) from None
        if self._is_provider_down and not self._keys_for(header):
            raise RefusedError(Reason.SESSION_KEYS_UNAVAILABLE, "the JWKS URL did not answer")
        raise RefusedError(Reason.BAD_SESSION, "no known key signed the token")

    def _keys_for(self, header: dict[str, Any]) -> list[jwt.PyJWK]:
        return [
            key
            for key in self._keys
            if key.algorithm_name == header["alg"] and header.get("kid") in (None, key.key_id)
        ]

    def _decode(self, token: str, key: jwt.PyJWK) -> dict[str, Any]:
        return jwt.decode(
            token,
            key,
            algorithms=list(self._config.algorithms),
            audience=self._config.audience,
            issuer=self._config.issuer,
            options={
                "require": ["sub", "aud", "iat", "exp", self._config.tenant_claim],
                "verify_exp": False,
                "verify_iat": False,
                "verify_nbf": False,
            },
        )

    def _session(self, claims: dict[str, Any]) -> Session:
        text = partial(_text, claims)

        def time_ms(name: str) -> int:
            if isinstance(value := claims[name], int | float) and 0 <= value < 2**40:
                return round(value * 1000)
            raise RefusedError(Reason.BAD_SESSION, f"the claim {name} is not a time")

        if time_ms("exp") - time_ms("iat") > self._config.longest_ms:
            raise RefusedError(Reason.SESSION_TOO_LONG, "exp is too long after iat")
        return Session(
            tenant=text(self._config.tenant_claim),
            principal=text("sub"),
            conversation=text("sid") if claims.get("sid") else "",
            request_sha256=text("request_sha256").lower() if "request_sha256" in claims else None,
            from_ms=max(time_ms(name) for name in ("iat", "nbf") if name in claims),
            until_ms=time_ms("exp"),
        )

    async def _read_keys(self) -> None:
        async with self._reading:
            # Tokens with made-up key ids must not turn into a flood of requests.
            if time.monotonic() - self._read_at < _KEYS_RETRY_S:
                return
            if self._config.jwks_url:
                await self._ask_provider(self._config.jwks_url)
            self._read_at = time.monotonic()
            has_file = self._key_file.exists()
            from_file = orjson.loads(self._key_file.read_bytes())["keys"] if has_file else []
            if (jwks := from_file + self._provider_jwks) != self._jwks:
                self._jwks, self._keys = jwks, _usable(jwks)
                self._verified.clear()

    async def _ask_provider(self, url: str) -> None:
        """While the provider is down, the keys that it last gave stay in use."""
        try:
            async with asyncio.timeout(_JWKS_TIMEOUT_S):
                reply = await self._transport.send("GET", expand(url), {}, max_bytes=2**20)
            self._provider_jwks = list(orjson.loads(reply.body)["keys"])
            self._is_provider_down = False
        except Exception as error:
            self._is_provider_down = True
            log.warning("cannot read the session keys", extra={"cause": repr(error)})


@lru_cache(maxsize=64)
def _header(encoded: str) -> dict[str, Any]:
    """Every token from one key begins alike."""
    return jwt.get_unverified_header(f"{encoded}..")


def _text(claims: dict[str, Any], name: str) -> str:
    value = claims.get(name)
    if isinstance(value, str) and value.isprintable() and 0 < len(value) <= _MAX_CLAIM:
        return value
    raise RefusedError(Reason.BAD_SESSION, f"the claim {name} is not a short text")


def _usable(jwks: list[dict[str, Any]]) -> list[jwt.PyJWK]:
    try:
        return [key for key in jwt.PyJWKSet(jwks).keys if key.public_key_use in (None, "sig")]
    except jwt.PyJWTError:
        return []
