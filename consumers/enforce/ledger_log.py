"""Reads a partition's ledger back from its topic, and deletes what it no longer needs."""

import asyncio
import logging

from aiokafka import AIOKafkaConsumer, TopicPartition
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
from holdgate.schemas.envelope import StageSecret, mac_key_id
from holdgate.schemas.errors import SetupError
from holdgate.schemas.topics import Topic

log = logging.getLogger(__name__)

_LONGEST_SILENCE_S = 75
"""Another producer's open transaction can hold readers up for a minute."""


async def recover(runtime: Runtime, partition: int) -> Ledger:
    settings = runtime.settings
    tp = TopicPartition(settings.topic(Topic.LEDGER), partition)
    # The end as `read_committed` sees it can stop short of entries that are committed.
    async with running(new_consumer(settings, isolation_level="read_uncommitted")) as probe:
        start = (await probe.beginning_offsets([tp]))[tp]
        end = (await probe.end_offsets([tp]))[tp]
    if end == 0:
        return Ledger()
    reader = new_consumer(settings, max_partition_fetch_bytes=8 * 1024 * 1024)
    async with running(reader):
        reader.assign([tp])
        ledger = await _fold(reader, tp, end, runtime.keys.stage_secret())
    if start > 0 and ledger.last_page == 0:
        raise _damaged(tp, "it has been trimmed, and none of what is left can be read")
    return ledger


async def _fold(
    reader: AIOKafkaConsumer, tp: TopicPartition, end: int, secret: StageSecret
) -> Ledger:
    ledger = Ledger()
    unbroken_from = 1
    loop = asyncio.get_running_loop()
    async with asyncio.timeout(_LONGEST_SILENCE_S) as silence:
        async for record in records_until(reader, [(tp, end)]):
            if (silence.when() or 0) < loop.time() + _LONGEST_SILENCE_S - 1:
                silence.reschedule(loop.time() + _LONGEST_SILENCE_S)
            if not secret.is_genuine(tp.topic, tp.partition, record.value, record.headers):
                _skip(tp, mac_key_id(record.headers), record.offset, ledger, secret)
                continue
            try:
                page = Page.model_validate_json(record.value)
            except ValidationError:
                raise _damaged(tp, "a newer Holdgate wrote it") from None
            if page.number <= ledger.last_page:
                continue  # A replay, which must not roll anything back.
            if page.number > ledger.last_page + 1:
                unbroken_from = page.number
            ledger.fold(page, record.offset)
    if unbroken_from > ledger.head.oldest_page:
        raise _damaged(tp, f"pages before {unbroken_from} are deleted, or their stage key is gone")
    return ledger


def _skip(
    tp: TopicPartition, key_id: str, offset: int, ledger: Ledger, secret: StageSecret
) -> None:
    # Taking a genuine page for a forgery would forget what ran. So a key is missed, not
    # dismissed, if the last page announced it or if it signed the log's very first record.
    is_expected = key_id in ledger.head.key_ids or (offset == 0 and key_id)
    if is_expected and key_id not in secret.key_ids:
        raise _damaged(tp, f"it was written with the stage key {key_id!r}, which this worker lacks")
    metrics.FORGED.labels(Topic.LEDGER).inc()
    log.warning("forged record", extra={"topic": tp.topic, "at": offset})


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
