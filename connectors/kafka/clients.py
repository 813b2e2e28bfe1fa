"""Producers and consumers whose defaults keep the promises."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from holdgate.connectors.kafka.connection import connection_options
from holdgate.schemas.errors import SetupError, UnreachableError
from holdgate.schemas.settings import Settings
from holdgate.schemas.topics import MAX_RECORD_BYTES, Topic

REQUEST_TIMEOUT_S = 10
SESSION_TIMEOUT_S = 6
"""How long a killed worker keeps its partitions. The least that a stock broker accepts."""

_STOP_TIMEOUT_S = 3

Client = TypeVar("Client", AIOKafkaProducer, AIOKafkaConsumer)


def new_producer(settings: Settings, **options: Any) -> AIOKafkaProducer:
    defaults = {
        "enable_idempotence": True,
        "max_request_size": MAX_RECORD_BYTES,
        "max_batch_size": 256 * 1024,
        "request_timeout_ms": REQUEST_TIMEOUT_S * 1000,
        "retry_backoff_ms": 10,
    }
    return AIOKafkaProducer(**connection_options(settings) | defaults | options)


def new_consumer(
    settings: Settings, *, group: str | None = None, **options: Any
) -> AIOKafkaConsumer:
    defaults = {
        "group_id": group,
        "isolation_level": "read_committed",
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "fetch_max_wait_ms": 100,
        "session_timeout_ms": SESSION_TIMEOUT_S * 1000,
        "heartbeat_interval_ms": 1000,
        "rebalance_timeout_ms": 30_000,
        "retry_backoff_ms": 50,
    }
    return AIOKafkaConsumer(**connection_options(settings) | defaults | options)


async def start(client: Client) -> Client:
    try:
        await client.start()
    except BaseException as error:
        await stop(client)
        if isinstance(error, KafkaError):
            raise UnreachableError(f"cannot connect to Kafka: {error}") from error
        raise
    return client


@asynccontextmanager
async def running(client: Client) -> AsyncIterator[Client]:
    await start(client)
    try:
        yield client
    finally:
        await stop(client)


async def stop(client: AIOKafkaProducer | AIOKafkaConsumer) -> None:
    """aiokafka's own stop waits for ever on a broker that has gone."""
    with suppress(TimeoutError, KafkaError):
        await asyncio.wait_for(client.stop(), _STOP_TIMEOUT_S)


async def partitions_of(consumer: AIOKafkaConsumer, topic: str) -> list[TopicPartition]:
    # The consumer's public calls only know the topics it already reads.
    cluster = await consumer._client.fetch_all_metadata()
    numbers = cluster.partitions_for_topic(topic)
    if not numbers:
        raise SetupError(f"the topic {topic} does not exist: run `holdgate topics`")
    return [TopicPartition(topic, number) for number in sorted(numbers)]


@asynccontextmanager
async def reading(
    settings: Settings, topic: Topic, *, from_start: bool
) -> AsyncIterator[AIOKafkaConsumer]:
    """Every partition, with no group. Whatever is committed after entry will be seen."""
    async with running(new_consumer(settings)) as consumer:
        partitions = await partitions_of(consumer, settings.topic(topic))
        consumer.assign(partitions)
        if not from_start:
            for partition, offset in (await consumer.end_offsets(partitions)).items():
                consumer.seek(partition, offset)
        yield consumer


async def next_records(consumer: AIOKafkaConsumer, *, wait_ms: int = 1000) -> list[ConsumerRecord]:
    batches = await consumer.getmany(timeout_ms=wait_ms)
    return [record for batch in batches.values() for record in batch]


async def records_until(
    consumer: AIOKafkaConsumer, ends: Iterable[tuple[TopicPartition, int]]
) -> AsyncIterator[ConsumerRecord]:
    """Goes by position, since the last offset may be a transaction marker that never arrives."""
    remaining = list(ends)
    while remaining := [(tp, end) for tp, end in remaining if await consumer.position(tp) < end]:
        for record in await next_records(consumer, wait_ms=20):
            yield record


async def records_so_far(consumer: AIOKafkaConsumer) -> AsyncIterator[ConsumerRecord]:
    ends = await consumer.end_offsets(list(consumer.assignment()))
    async for record in records_until(consumer, ends.items()):
        yield record
