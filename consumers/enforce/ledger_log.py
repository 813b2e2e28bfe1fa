"""Reads a partition's ledger back from its topic, and deletes what it no longer needs."""

import asyncio
import logging
from collections.abc import AsyncIterator

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete
from aiokafka.errors import KafkaError
from pydantic import ValidationError

from holdgate.connectors import metrics
from holdgate.connectors.kafka.clients import (
    REQUEST_TIMEOUT_S,
    new_consumer,
    records_until,
    running,
)
from holdgate.connectors.kafka.connection import connection_options
from holdgate.connectors.runtime import Runtime
from holdgate.rules.ledger import Ledger, Page
from holdgate.schemas.envelope import MAC_HEADER, StageSecret, header, mac_key_id
from holdgate.schemas.errors import SetupError
from holdgate.schemas.topics import Topic

log = logging.getLogger(__name__)

_LONGEST_SILENCE_S = 75
"""Another producer's open transaction can hold readers up for a minute."""


async def recover(runtime: Runtime, partition: int) -> Ledger:
    """Raises SetupError rather than return a ledger that has forgotten something."""
    settings = runtime.settings
    tp = TopicPartition(settings.topic(Topic.LEDGER), partition)
    folding = _Folding(tp, runtime.keys.stage_secret())
    async with (
        asyncio.timeout(REQUEST_TIMEOUT_S) as limit,
        running(new_consumer(settings, isolation_level="read_uncommitted")) as probe,
    ):
        # The end as `read_committed` sees it can stop short of entries that are committed.
        start = (await probe.beginning_offsets([tp]))[tp]
        end = (await probe.end_offsets([tp]))[tp]
        if start < end:
            reader = new_consumer(settings, max_partition_fetch_bytes=8 * 1024 * 1024)
            async with running(reader):
                await folding.read(
                    _patiently(_between(reader, tp, start, end), limit), probe, start
                )
    ledger = folding.whole_ledger()
    if ledger.last_page == 0 and start > 0:
        raise _damaged(tp, "it has been trimmed, and none of what is left can be read")
    if ledger.last_page == 0 and await _has_decided(runtime, partition):
        raise _damaged(tp, "it is empty, though Enforce's group has offsets there")
    return ledger


class _Folding:
    """Takes each genuine page once, in order, and notes what is missing."""

    def __init__(self, tp: TopicPartition, secret: StageSecret) -> None:
        self._tp = tp
        self._secret = secret
        self._ledger = Ledger()
        self._unbroken_from = 1
        self._unknown_key = ""
        self._aborted_macs: set[bytes | None] = set()

    async def read(
        self, committed: AsyncIterator[ConsumerRecord], probe: AIOKafkaConsumer, start: int
    ) -> None:
        expected = start
        async for record in committed:
            if record.offset > expected:
                # A page of an aborted transaction has a good MAC, and anyone could commit a copy.
                async for hidden in _between(probe, self._tp, expected, record.offset):
                    self._aborted_macs.add(header(hidden.headers, MAC_HEADER))
            # The offset after a page is its transaction's marker, if it is no record.
            expected = record.offset + (2 if self._take(record) else 1)

    def _take(self, record: ConsumerRecord) -> bool:
        tp, ledger = self._tp, self._ledger
        if not self._secret.is_genuine(tp.topic, tp.partition, record.value, record.headers):
            self._skip(record)
            return False
        try:
            page = Page.model_validate_json(record.value)
        except ValidationError:
            raise _damaged(tp, "a newer Holdgate wrote it") from None
        # A takeover's empty page may rightly equal one that was aborted.
        was_aborted = page.rows and header(record.headers, MAC_HEADER) in self._aborted_macs
        if was_aborted or page.number <= ledger.last_page:
            return False
        if page.number > ledger.last_page + 1:
            self._unbroken_from = page.number
        ledger.fold(page, record.offset)
        return True

    def _skip(self, record: ConsumerRecord) -> None:
        # Taking a genuine page for a forgery would forget what ran. So a key is missed, not
        # dismissed, if the last page announced it or if no page at all can be read.
        key_id = mac_key_id(record.headers)
        if key_id and key_id not in self._secret.key_ids:
            self._unknown_key = key_id
            if key_id in self._ledger.head.key_ids:
                raise self._lacks_key()
        metrics.FORGED.labels(Topic.LEDGER).inc()
        log.warning("forged record", extra={"topic": record.topic, "at": record.offset})

    def whole_ledger(self) -> Ledger:
        if self._unknown_key and self._ledger.last_page == 0:
            raise self._lacks_key()
        if (first := self._unbroken_from) > self._ledger.head.oldest_page:
            raise _damaged(
                self._tp, f"pages before {first} are deleted, or their stage key is gone"
            )
        return self._ledger

    def _lacks_key(self) -> SetupError:
        cause = f"it was written with the stage key {self._unknown_key!r}, which this worker lacks"
        return _damaged(self._tp, cause)


async def _between(
    consumer: AIOKafkaConsumer, tp: TopicPartition, start: int, end: int
) -> AsyncIterator[ConsumerRecord]:
    if not consumer.assignment():
        consumer.assign([tp])
    consumer.seek(tp, start)
    async for record in records_until(consumer, [(tp, end)]):
        if record.offset < end:
            yield record


async def _patiently(
    records: AsyncIterator[ConsumerRecord], limit: asyncio.Timeout
) -> AsyncIterator[ConsumerRecord]:
    """Puts `limit` off for as long as records keep coming."""
    now = asyncio.get_running_loop().time
    limit.reschedule(give_up_at := now() + _LONGEST_SILENCE_S)
    async for record in records:
        if give_up_at < now() + _LONGEST_SILENCE_S - 1:
            limit.reschedule(give_up_at := now() + _LONGEST_SILENCE_S)
        yield record


async def _has_decided(runtime: Runtime, partition: int) -> bool:
    """The group's offsets outlive a ledger topic that was deleted and made again."""
    settings = runtime.settings
    consumer = new_consumer(settings, group=settings.group("enforce"))
    async with asyncio.timeout(REQUEST_TIMEOUT_S), running(consumer):
        enriched = TopicPartition(settings.topic(Topic.ENRICHED), partition)
        return bool(await consumer.committed(enriched))


def _damaged(tp: TopicPartition, cause: str) -> SetupError:
    return SetupError(
        f"the ledger in {tp.topic}, partition {tp.partition}, cannot be recovered whole: {cause}. "
        "Deciding without it could run an action twice."
    )


async def trim(runtime: Runtime, partition: int, before_offset: int) -> None:
    """A failure only leaves the log longer until the next time."""
    tp = TopicPartition(runtime.settings.topic(Topic.LEDGER), partition)
    admin = AIOKafkaAdminClient(**connection_options(runtime.settings))
    try:
        async with asyncio.timeout(REQUEST_TIMEOUT_S):
            await admin.start()
            await admin.delete_records({tp: RecordsToDelete(before_offset)})
    except (KafkaError, TimeoutError) as error:
        log.warning("cannot trim the ledger", extra={"partition": partition, "cause": repr(error)})
    finally:
        await admin.close()
