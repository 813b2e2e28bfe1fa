"""Adds, retires and hands out keys. Running stages notice without a restart."""

import shutil
import time
from itertools import chain
from pathlib import Path

from holdgate.connectors.keys import GRANT, SESSION, STAGE, Jwk, Keys, new_key, owner_of
from holdgate.infra.access import ACCESS
from holdgate.infra.topic_settings import LONG_RETENTION_DAYS
from holdgate.schemas.errors import SetupError

_DAY_S = 24 * 3600


def names_in(keys: Keys) -> list[str]:
    return sorted(path.stem for path in (keys.folder / "private").glob("*.json"))


def rotate(keys: Keys, name: str, *, after_s: int) -> Jwk:
    """The delay lets every reader get the new key before anything is signed with it."""
    key = new_key(name, not_before=int(time.time()) + after_s)
    keys.write(name, [*keys.read("private", name), key])
    return key


def retire(keys: Keys, key_id: str, *, retention_days: int, at_once: bool) -> None:
    name = owner_of(key_id)
    jwks = list(keys.read("private", name)) if name in names_in(keys) else []
    ids = [jwk.kid for jwk in jwks]
    if key_id not in ids:
        raise SetupError(f"there is no key {key_id}; `holdgate keys list` shows them")
    successors = [jwk.nbf for jwk in jwks[ids.index(key_id) + 1 :] if jwk.nbf <= time.time()]
    if not successors:
        raise SetupError(
            f"{key_id} has no successor in use; `holdgate keys rotate {name}` adds one"
        )

    days, what = {
        STAGE: (LONG_RETENTION_DAYS, "held actions and the reviews topic"),
        GRANT: (retention_days, "the audit trail's checkpoints"),
        SESSION: (1, "session tokens"),
    }.get(name, (1, "updates on their way"))
    if not at_once and time.time() < min(successors) + days * _DAY_S:
        raise SetupError(
            f"{what} may depend on {key_id} for {days} day(s) after it last signed. "
            "If it has leaked, pass --unsafe-now"
        )
    keys.write(name, [jwk for jwk in jwks if jwk.kid != key_id])


def export(keys: Keys, part: str, to: Path) -> None:
    """All the public keys, and the private ones that `part` needs. `part` may be a key's name."""
    if part not in ACCESS and part not in names_in(keys):
        raise SetupError(f"{part} is neither a key's name nor one of {', '.join(ACCESS)}")
    names = ACCESS[part].private_keys if part in ACCESS else (part,)
    # Public keys go first, so that nothing is ever signed that cannot be verified.
    patterns = ["public/*.json", *(f"private/{name}.json" for name in names)]
    found = {pattern: list(keys.folder.glob(pattern)) for pattern in patterns}
    if missing := [pattern for pattern, files in found.items() if not files]:
        raise SetupError(
            f"{keys.folder} has no {' and no '.join(missing)}, so nothing was copied. "
            "Set HOLDGATE_KEYS to the folder that `holdgate keys create` filled"
        )
    for source in chain.from_iterable(found.values()):
        target = to / source.relative_to(keys.folder)
        target.parent.mkdir(mode=source.parent.stat().st_mode, parents=True, exist_ok=True)
        # A stage may be reading it, so it is replaced in one step.
        Path(shutil.copy(source, target.with_suffix(".draft"))).replace(target)
