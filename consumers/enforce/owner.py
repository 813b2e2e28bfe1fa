"""One partition: its ledger, and the producer that alone may write it."""

import asyncio
import logging
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Self

from aiokafka import ConsumerRecord
from aiokafka.errors import KafkaError
from pydantic import TypeAdapter, ValidationError

from holdgate.connectors import metrics
from holdgate.connectors.kafka.clock import BrokerClock
from holdgate.connectors.kafka.transactions import Outgoing, TransactionalWriter
from holdgate.connectors.keys import GRANT
from holdgate.connectors.runtime import Runtime
from holdgate.consumers.enforce.ledger_log import recover, trim
from holdgate.rules.enforce import Issuer, Row, Turn, decide, fire
from holdgate.rules.ledger import Head, Ledger
from holdgate.schemas.base import Frozen
from holdgate.schemas.decisions import Checkpoint, Decision, Link, chain_hash
from holdgate.schemas.enriched import Commanded, Enriched, Refused
from holdgate.schemas.errors import SetupError
from holdgate.schemas.events import Allowed, Held, Status
from holdgate.schemas.jws import TokenType
from holdgate.schemas.states import Reason
from holdgate.schemas.topics import Topic

log = logging.getLogger(__name__)

_BYTES_READ_PER_TRANSACTION = 4 * 1024 * 1024
"""A turn writes a few times what it reads, and a transaction has only so long to commit."""
_SWEEP_EVERY_MS = 1000
_TRIM_EVERY_MS = 60_000
_CHECKPOINT_EVERY_MS = 5000

_ENRICHED: TypeAdapter[Enriched] = TypeAdapter(Enriched)


class Owner:
    def __init__(
        self,
        runtime: Runtime,
        partition: int,
        clock: BrokerClock,
        writer: TransactionalWriter,
        ledger: Ledger,
    ) -> None:
        self._runtime = runtime
        self._partition = partition
        self._clock = clock
        self._writer = writer
        self._ledger = ledger
        self._issuer = Issuer(runtime.settings.prefix, runtime.keys.signer(GRANT))
        self._swept_ms = self._trimmed_ms = self._checkpointed_ms = 0
        self._checkpointed_length = 0
        self._trimming: asyncio.Task[None] | None = None

    @classmethod
    async def take_over(cls, runtime: Runtime, partition: int, clock: BrokerClock) -> Self:
        """Fences the old owner first, so that the log cannot grow while it is read."""
        writer = await TransactionalWriter.fence(runtime.settings, "enforce", partition, clock)
        try:
            owner = cls(runtime, partition, clock, writer, await recover(runtime, partition))
            # An empty page, to learn the broker's time before any timer is read.
            await owner._commit(_Batch(owner._ledger), owner._ledger.head)
        except BaseException:
            await writer.close()
            raise
        metrics.TAKEOVERS.inc()
        log.info("partition recovered", extra={"partition": partition, "rows": len(owner._ledger)})
        return owner

    @property
    def input_offset(self) -> int:
        return self._ledger.head.input_offset

    async def advance(self, records: list[ConsumerRecord]) -> None:
        """Decides what is due and what has arrived: in one transaction, unless it is too much."""
        waiting = deque(records)
        await self._transact(waiting)
        while waiting:
            await self._transact(waiting)

    async def _transact(self, waiting: deque[ConsumerRecord]) -> None:
        ledger, gate, secret = self._ledger, self._runtime.gate(), self._runtime.keys.stage_secret()
        now_ms = self._clock.now_ms()
        batch = _Batch(ledger)
        new_turn = partial(Turn, batch.read, gate, now_ms, self._issuer)

        oldest_page = ledger.head.oldest_page
        if now_ms >= self._swept_ms + _SWEEP_EVERY_MS:
            self._swept_ms = now_ms
            still_live, oldest_page = ledger.sweep(now_ms, older_than_ms=gate.config.memory_ms)
            batch.writes.update(still_live)
        while not batch.is_full and (due := ledger.take_due(now_ms)):
            batch.attempt(new_turn(), partial(fire, name=due))
        offset = ledger.head.input_offset
        while not batch.is_full and waiting:
            record = waiting.popleft()
            offset = record.offset + 1
            batch.bytes_read += record.serialized_value_size
            if secret.is_genuine(record.topic, record.partition, record.value, record.headers):
                _decide(batch, new_turn, record.value)
            else:
                metrics.FORGED.labels(Topic.ENRICHED).inc()
                log.warning("forged record", extra={"topic": record.topic, "at": record.offset})

        old = ledger.head
        has_news = (offset, oldest_page, secret.key_ids) != (
            old.input_offset,
            old.oldest_page,
            old.key_ids,
        )
        if batch.writes or batch.outputs or has_news or self._is_checkpoint_due():
            news = {"input_offset": offset, "at_ms": now_ms, "oldest_page": oldest_page}
            await self._commit(batch, old.model_copy(update=news))
            self._trim()

    async def _commit(self, batch: "_Batch", head: Head) -> None:
        secret = self._runtime.keys.stage_secret()
        length, last_hash = head.chain_length, head.chain_hash
        outgoing = []
        counts: Counter[tuple[str, str]] = Counter()
        for topic, message in batch.outputs:
            if isinstance(message, Decision):
                length += 1
                link = Link(partition=self._partition, sequence=length, previous=last_hash)
                value = message.model_copy(update={"link": link}).to_bytes()
                last_hash = chain_hash(value)
                counts[message.state, message.reasons[0] if message.reasons else ""] += 1
            else:
                value = message.to_bytes()
            if isinstance(message, Status | Allowed | Held):
                outgoing.append(Outgoing(topic, value, key=(message.id or "").encode()))
            else:
                outgoing.append(Outgoing(topic, value, stamp=secret))

        chain = {"chain_length": length, "chain_hash": last_hash, "key_ids": secret.key_ids}
        head = head.model_copy(update=chain)
        if self._is_checkpoint_due():
            outgoing.append(self._checkpoint(head))
        pages = self._ledger.paginate(batch.writes, head)
        outgoing += [Outgoing(Topic.LEDGER, page.to_bytes(), stamp=secret) for page in pages]

        with metrics.TRANSACTION_SECONDS.time():
            first_offsets = await self._writer.commit(outgoing)
        for page in pages:
            self._ledger.fold(page, first_offsets[Topic.LEDGER])
        for labels, count in counts.items():
            metrics.DECISIONS.labels(*labels).inc(count)
        metrics.LEDGER_ROWS.labels(self._partition).set(len(self._ledger))

    def _is_checkpoint_due(self) -> bool:
        has_moved = self._ledger.head.chain_length != self._checkpointed_length
        return has_moved and self._clock.now_ms() >= self._checkpointed_ms + _CHECKPOINT_EVERY_MS

    def _checkpoint(self, head: Head) -> Outgoing:
        self._checkpointed_length, self._checkpointed_ms = head.chain_length, self._clock.now_ms()
        checkpoint = Checkpoint(
            iss=self._issuer.prefix,
            partition=self._partition,
            sequence=head.chain_length,
            hash=head.chain_hash,
            at_ms=self._checkpointed_ms,
        )
        signed = self._issuer.sign(TokenType.CHECKPOINT, checkpoint)
        return Outgoing(Topic.CHECKPOINTS, signed.encode())

    def _trim(self) -> None:
        now_ms = self._clock.now_ms()
        every_ms = min(_TRIM_EVERY_MS, self._runtime.gate().config.memory_ms)
        if now_ms >= self._trimmed_ms + every_ms and (offset := self._ledger.take_spare_offset()):
            self._trimmed_ms = now_ms
            self._trimming = asyncio.create_task(trim(self._runtime, self._partition, offset))

    async def hand_over(self) -> None:
        """Vouches for the last decisions before it lets go."""
        self._checkpointed_ms = 0
        with suppress(KafkaError, TimeoutError):
            if self._is_checkpoint_due():
                await asyncio.wait_for(self._commit(_Batch(self._ledger), self._ledger.head), 2)
        await self.close()

    async def close(self) -> None:
        if self._trimming:
            self._trimming.cancel()
        metrics.LEDGER_ROWS.labels(self._partition).set(0)
        await self._writer.close()


class _Batch:
    """The turns of one transaction. Each sees the writes of those before it."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.bytes_read = 0
        self.writes: dict[str, Row | None] = {}
        self.outputs: list[tuple[Topic, Frozen]] = []

    @property
    def is_full(self) -> bool:
        return self.bytes_read > _BYTES_READ_PER_TRANSACTION

    def read(self, name: str) -> Row | None:
        row = self.writes[name] if name in self.writes else self._ledger.get(name)
        if row:
            self.bytes_read += len(row.body)
        return row

    def attempt(self, turn: Turn, step: Callable[[Turn], None]) -> bool:
        """A turn that raises leaves no trace, and does not stop the partition."""
        try:
            step(turn)
        except SetupError:
            raise
        except Exception:
            log.exception("a turn of the state machine failed")
            return False
        self.writes.update(turn.writes)
        self.outputs += turn.outputs
        return True


def _decide(batch: _Batch, new_turn: Callable[[], Turn], value: bytes) -> None:
    try:
        event = _ENRICHED.validate_json(value)
    except ValidationError:
        # Skipping it could lose a proposal. The error itself would quote the arguments.
        raise SetupError(
            "Enrich wrote an event that this Enforce cannot read; upgrade it"
        ) from None
    if batch.attempt(new_turn(), partial(decide, event=event)):
        return
    if isinstance(event, Commanded) and event.assessment and event.command.update.kind == "propose":
        position = event.assessment.position
        refused = Refused.of(event.command, position, Reason.INTERNAL_ERROR, "in Enforce")
        batch.attempt(new_turn(), partial(decide, event=refused))
