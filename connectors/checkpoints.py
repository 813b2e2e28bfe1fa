"""Enforce's signed checkpoints, and how far the record stage says it has stored each chain."""

from holdgate.connectors.keys import GRANT, Keys
from holdgate.schemas import jws
from holdgate.schemas.decisions import Checkpoint
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.settings import Settings

RECORD_STAGE = "record"


def genuine_checkpoint(token: str, settings: Settings, keys: Keys) -> Checkpoint | None:
    """None unless this gate's Enforce signed it as a checkpoint."""
    try:
        verified = jws.verify(token, keys.verifier(GRANT))
    except RefusedError:
        return None
    if verified.typ is not jws.TokenType.CHECKPOINT:
        return None
    checkpoint = Checkpoint.model_validate_json(verified.payload)
    return checkpoint if checkpoint.iss == settings.prefix else None
