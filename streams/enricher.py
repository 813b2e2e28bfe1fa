"""One record in, and what to tell Enforce out. Every proposal has a result (promise 7)."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

from holdgate.connectors import metrics
from holdgate.connectors.fact_sources import FactSources
from holdgate.connectors.http import Transport
from holdgate.connectors.jev import Jev
from holdgate.connectors.runtime import Runtime
from holdgate.connectors.sessions import SessionVerifier
from holdgate.rules.gate import Gate
from holdgate.schemas.enriched import Commanded, Enriched, Refused, Switched
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.states import Reason
from holdgate.streams.assessor import Assessor
from holdgate.streams.intake import Asked, ProposalReading, Record, UpdateReader

log = logging.getLogger(__name__)

_BOUNCE_PAUSE_S = 0.1
_LONGEST_BOUNCE_PAUSE_S = 2.0

FreeSlot = Callable[[], None]
"""Called before any wait for Jev, which must not keep other records from their turn."""


class Result(NamedTuple):
    """An event as bytes, so that a failure to encode it is still in time to become a refusal."""

    value: bytes
    partitions: Sequence[int]


class Enricher:
    """Works under one version of the gate."""

    def __init__(
        self,
        gate: Gate,
        runtime: Runtime,
        transport: Transport,
        jev: Jev,
        now_ms: Callable[[], int],
    ) -> None:
        self.gate = gate
        self._partitions = runtime.partitions
        keys = self._keys = runtime.keys
        self._sessions = SessionVerifier(gate.config.sessions, keys, transport)
        self._updates = UpdateReader(gate, keys, self._sessions, runtime.settings.prefix)
        facts = FactSources(gate.config, runtime.folder, transport)
        self.problems = facts.problems
        self._assessor = Assessor(gate, facts, jev, keys.stage_secret, now_ms)

    async def proposal(self, record: Record, free_slot: FreeSlot) -> Result:
        reading = ProposalReading(record, self._sessions)
        try:
            command, action = await reading.read()
            examined = await self._assessor.examine(action)
            if examined.prompt:
                free_slot()
            assessment = await self._assessor.assess(examined, command)
            return self._result(Commanded(command=command, assessment=assessment), record)
        except Exception as error:
            return self._result(reading.refused(_as_refusal(error, record)), record)

    async def update(self, record: Record, free_slot: FreeSlot) -> Result | None:
        """None for an update that is dropped, having no action to be recorded against."""
        asked = None
        try:
            asked = await self._updates.read(record)
            if not isinstance(asked, Asked):
                return self._result(asked, record)
            if not asked.command.needs_facts:
                return self._result(Commanded(command=asked.command), record)
            return self._result(await self._resume(asked, free_slot), record)
        except Exception as error:
            refusal = _as_refusal(error, record)
        if isinstance(asked, Asked) and asked.command.update.kind == "propose":
            # Enforce sent it back undecided, and keeps no note of it.
            return self._result(
                Refused.of(asked.command, asked.position, refusal.code, refusal.detail), record
            )
        metrics.DROPPED_UPDATES.labels(refusal.code).inc()
        log.warning("update dropped", extra={"position": record.position, "cause": str(refusal)})
        return None

    async def _resume(self, asked: Asked, free_slot: FreeSlot) -> Commanded:
        earlier = self._keys.stage_secret().unseal(asked.sealed or "")
        if earlier.action.key != asked.command.key:
            raise RefusedError("bad_seal", "the sealed action is another one")
        if asked.bounces > 1:
            # The stages disagree about the gate, as they do for a moment when it changes.
            free_slot()
            await asyncio.sleep(min(_BOUNCE_PAUSE_S * asked.bounces, _LONGEST_BOUNCE_PAUSE_S))
        examined = await self._assessor.reexamine(earlier)
        free_slot()
        assessment = await self._assessor.assess(examined, asked.command, earlier)
        return Commanded(command=asked.command, assessment=assessment, bounces=asked.bounces)

    def _result(self, event: Enriched, record: Record) -> Result:
        count = self._partitions
        match event:
            case Commanded(command=command):
                partitions: Sequence[int] = [command.key.partition(count)]
            case Refused(key=key) if key:
                partitions = [key.partition(count)]
            case Switched():
                partitions = range(count)
            case _:
                partitions = [record.partition % count]
        return Result(event.to_bytes(), partitions)


def _as_refusal(error: Exception, record: Record) -> RefusedError:
    if isinstance(error, RefusedError):
        return error
    log.error("cannot enrich a record", extra={"position": record.position}, exc_info=error)
    return RefusedError(Reason.INTERNAL_ERROR, type(error).__name__)
