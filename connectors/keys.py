"""The folder of keys: one JWK Set per name, under `private/` and `public/`.

stage          shared by the stages, for MACs and seals; it has no public half
grant          Enforce signs grants, go-aheads and checkpoints with it
console        signs reviews and stop switches
executor.NAME  signs one executor's claims and reports
session        signs session tokens, in the application that signs users in

Files are read again when they change, so keys rotate without a restart.
"""

import os
import secrets
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar

import orjson
from nacl.signing import SigningKey, VerifyKey
from pydantic import ValidationError

from holdgate.schemas import jws
from holdgate.schemas.base import Frozen
from holdgate.schemas.envelope import StageSecret
from holdgate.schemas.errors import SetupError
from holdgate.schemas.gate import CALLER, GateConfig

STAGE = "stage"
GRANT = "grant"
CONSOLE = "console"
SESSION = "session"
EXECUTOR_PREFIX = "executor."

_REREAD_AFTER_S = 1.0

Half = Literal["private", "public"]
T = TypeVar("T")


class Jwk(Frozen):
    kid: str
    """`NAME:RANDOM`, so that a signature says whose it is."""
    kty: Literal["OKP", "oct"]
    crv: Literal["Ed25519"] | None = None
    x: str | None = None
    d: str | None = None
    k: str | None = None
    nbf: int = 0
    """When it starts to sign. Readers accept it at once."""


class JwkSet(Frozen):
    keys: tuple[Jwk, ...]


def names_for(config: GateConfig) -> list[str]:
    executors = {"default", *(tool.executor_name for tool in config.tools.values())} - {CALLER}
    return [STAGE, GRANT, CONSOLE, SESSION, *(EXECUTOR_PREFIX + name for name in sorted(executors))]


def owner_of(key_id: str) -> str:
    return key_id.rpartition(":")[0]


class Keys:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._cache: dict[str, Any] = {}
        self._cache_until = 0.0

    def path(self, half: Half, name: str) -> Path:
        return self.folder / half / f"{name}.json"

    def stage_secret(self) -> StageSecret:
        return self._cached("secret", self._load_stage_secret)

    def signing_key(self, name: str) -> tuple[str, SigningKey]:
        def load() -> tuple[str, SigningKey]:
            jwk = _in_use(self.read("private", name))
            return jwk.kid, SigningKey(jws.b64decode(jwk.d or ""))

        return self._cached(f"private/{name}", load)

    def signer(self, name: str) -> jws.Sign:
        self.signing_key(name)  # A missing key should stop the start, not the first action.
        return lambda token_type, payload: jws.sign(token_type, payload, *self.signing_key(name))

    def verifier(self, *names: str) -> jws.FindKey:
        """Finds a public key by its id, among those of the named owners only."""

        def load(name: str) -> dict[str, VerifyKey]:
            jwks = self.read("public", name)
            return {jwk.kid: VerifyKey(jws.b64decode(jwk.x or "")) for jwk in jwks}

        def find(key_id: str) -> VerifyKey | None:
            name = owner_of(key_id)
            if name not in names:
                return None
            return self._cached(f"public/{name}", lambda: load(name)).get(key_id)

        return find

    def read(self, half: Half, name: str) -> tuple[Jwk, ...]:
        path = self.path(half, name)
        try:
            return JwkSet.model_validate_json(path.read_bytes()).keys
        except OSError as error:
            raise SetupError(
                f"cannot read the key {path}: {error.strerror}. `holdgate up` makes a local "
                "stack's keys and `holdgate keys` those for production; HOLDGATE_KEYS finds them"
            ) from error
        except ValidationError:
            # The validation error would quote the file, and so the key.
            raise SetupError(f"{path} is not a JWK Set made by `holdgate keys`") from None

    def ensure(self, name: str) -> None:
        if not self.path("private", name).exists():
            self.write(name, [new_key(name)])

    def write(self, name: str, jwks: list[Jwk]) -> None:
        # The public half goes first, so that nothing is ever signed that cannot be verified.
        if name != STAGE:
            self._replace("public", name, jwks, exclude={"d"})
        self._replace("private", name, jwks, exclude=set())
        self._cache.clear()

    def _replace(self, half: Half, name: str, jwks: list[Jwk], exclude: set[str]) -> None:
        path = self.path(half, name)
        path.parent.mkdir(mode=0o700 if half == "private" else 0o755, parents=True, exist_ok=True)
        keys = [jwk.model_dump(exclude=exclude, exclude_none=True) for jwk in jwks]
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(orjson.dumps({"keys": keys}, option=orjson.OPT_INDENT_2))
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).chmod(0o600 if half == "private" else 0o644)
        Path(draft.name).replace(path)

    def _load_stage_secret(self) -> StageSecret:
        jwks = self.read("private", STAGE)
        return StageSecret({jwk.kid: jws.b64decode(jwk.k or "") for jwk in jwks}, _in_use(jwks).kid)

    def _cached(self, what: str, load: Callable[[], T]) -> T:
        if (now := time.monotonic()) > self._cache_until:
            self._cache.clear()
            self._cache_until = now + _REREAD_AFTER_S
        value: T | None = self._cache.get(what)
        if value is None:
            value = self._cache[what] = load()
        return value


def new_key(name: str, *, not_before: int = 0) -> Jwk:
    kid = f"{name}:{secrets.token_hex(4)}"
    seed = secrets.token_bytes(32)
    if name == STAGE:
        return Jwk(kid=kid, kty="oct", k=jws.b64encode(seed), nbf=not_before)
    public = jws.b64encode(bytes(SigningKey(seed).verify_key))
    return Jwk(kid=kid, kty="OKP", crv="Ed25519", x=public, d=jws.b64encode(seed), nbf=not_before)


def _in_use(jwks: tuple[Jwk, ...]) -> Jwk:
    started = [jwk for jwk in jwks if jwk.nbf <= time.time()]
    if not started:
        raise SetupError("a key file holds no key whose time has come")
    return started[-1]
