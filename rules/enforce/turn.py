"""One step of the state machine: what it may read, and what it wants written."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from holdgate.rules.gate import Gate
from holdgate.schemas.base import Frozen
from holdgate.schemas.jws import Sign
from holdgate.schemas.topics import Topic


class Row(NamedTuple):
    body: str
    keep_until_ms: int | None
    """When the ledger may forget it. None: never."""
    due_at_ms: int | None = None
    """When `fire` must be called for it."""


class Issuer(NamedTuple):
    """Ed25519 needs no randomness, so signing leaves the machine a pure function."""

    prefix: str
    sign: Sign


@dataclass(slots=True)
class Turn:
    """The ledger is only read. Changes gather in `writes`, where None deletes a row."""

    ledger: Callable[[str], Row | None]
    gate: Gate
    now_ms: int
    issuer: Issuer
    writes: dict[str, Row | None] = field(default_factory=dict)
    outputs: list[tuple[Topic, Frozen]] = field(default_factory=list)

    def read(self, name: str) -> Row | None:
        return self.writes[name] if name in self.writes else self.ledger(name)

    def emit(self, topic: Topic, message: Frozen) -> None:
        self.outputs.append((topic, message))

    @property
    def remembered_until_ms(self) -> int:
        return self.now_ms + self.gate.config.memory_ms
