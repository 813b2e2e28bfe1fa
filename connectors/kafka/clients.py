"""Producers and consumers whose defaults keep the promises."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.client import AIOKafkaClient
from aiokafka.errors import (
    GroupAuthorizationFailedError,
    KafkaConnectionError,
    KafkaError,
    ProducerClosed,
    TopicAuthorizationFailedError,
)

from holdgate.connectors.kafka.connection import connection_options
from holdgate.schemas.errors import SetupError, UnreachableError
from holdgate.schemas.settings import Settings
from holdgate.schemas.topics import MAX_RECORD_BYTES, Topic

log = logging.getLogger(__name__)

REQUEST_TIMEOUT_S = 10
SESSION_TIMEOUT_S = 6
"""How long a killed worker keeps its partitions. The least that a stock broker accepts."""

_LONGEST_FETCH_MS = 500
_FULL_FETCH_BYTES = 2 * 1024 * 1024
_STOP_TIMEOUT_S = 3
_RECONNECT_PAUSE_S = 1

Client = TypeVar("Client", AIOKafkaProducer, AIOKafkaConsumer)


def new_producer(settings: Settings, **options: Any) -> AIOKafkaProducer:
    defaults = {
        "enable_idempotence": True,
        "max_request_size": MAX_RECORD_BYTES,
        "max_batch_size": 1024 * 1024,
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
        "fetch_max_wait_ms": _LONGEST_FETCH_MS,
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
    """aiokafka's own stop waits for ever on a broker that has gone, and gives up on any error."""
    wait_s = _STOP_TIMEOUT_S if _is_connected(client) else _STOP_TIMEOUT_S / 10
    stopping = asyncio.create_task(client.stop())
    try:
        await asyncio.wait([stopping], timeout=wait_s)
    finally:
        if not stopping.done() or stopping.cancelled() or stopping.exception():
            stopping.cancel()
            _abandon(client)


def _network(client: AIOKafkaProducer | AIOKafkaConsumer) -> AIOKafkaClient:
    return client.client if isinstance(client, AIOKafkaProducer) else client._client


def _is_connected(client: AIOKafkaProducer | AIOKafkaConsumer) -> bool:
    return any(connection.connected() for connection in _network(client)._conns.values())


def _abandon(client: AIOKafkaProducer | AIOKafkaConsumer) -> None:
    """Left alone, a consumer would keep its place in the group and a producer its callers waiting.

    aiokafka has no public way to do this. Tests hold the private members in place.
    """
    network = _network(client)
    if isinstance(client, AIOKafkaProducer):
        tasks = [client._sender.sender_task]
        client._message_accumulator.fail_all(ProducerClosed())
    else:
        names = ("coordination", "heartbeat", "commit_refresh", "reset_committed")
        tasks = [getattr(client._coordinator, f"_{name}_task", None) for name in names]
        if fetcher := client._fetcher:
            tasks += [fetcher._fetch_task, *fetcher._pending_tasks]
    for connection in tuple(network._conns.values()):
        connection.close()
    for task in filter(None, [*tasks, network._sync_task]):
        _cancel_until_done(task)


def _cancel_until_done(task: asyncio.Task[Any]) -> None:
    # aiokafka's tasks answer a first cancellation by waiting for their requests.
    if task.cancel():
        task.get_loop().call_later(0.1, _cancel_until_done, task)


async def reconnecting(
    session: Callable[[], Awaitable[None]], stopping: asyncio.Event | None = None
) -> None:
    """Runs `session`, which makes its own consumer, again each time that Kafka fails it."""
    while not (stopping and stopping.is_set()):
        try:
            await session()
            return
        except (GroupAuthorizationFailedError, TopicAuthorizationFailedError) as error:
            raise SetupError(f"Kafka refuses to let this user read: {error!r}") from error
        except (KafkaError, UnreachableError, TimeoutError) as error:
            log.warning("reconnecting to Kafka", extra={"cause": repr(error)})
        await asyncio.sleep(_RECONNECT_PAUSE_S)


async def poll(
    consumer: AIOKafkaConsumer, *, wait_ms: int, max_records: int | None = None
) -> dict[TopicPartition, list[ConsumerRecord]]:
    """As `getmany`, but it returns during a rebalance, and raises rather than idle for good."""
    with suppress(TimeoutError):
        async with asyncio.timeout(1 + wait_ms / 1000):
            batches = await consumer.getmany(timeout_ms=wait_ms, max_records=max_records)
            if batches:
                return dict(batches)
    raise_if_stopped(consumer)
    # aiokafka only ever tries the brokers it last heard of, and those may have been replaced.
    if not _is_connected(consumer) and not await _network(consumer).force_metadata_update():
        raise KafkaConnectionError("none of the known brokers answers")
    return {}


def gather_at_the_broker(consumer: AIOKafkaConsumer, for_s: float) -> None:
    """Has the broker hold each fetch that long. With 0, it answers as soon as it has a record.

    Pausing here instead would double the delay, since aiokafka has by then fetched ahead.
    """
    fetcher, wait_ms = consumer._fetcher, round(for_s * 1000)
    fetcher._fetch_min_bytes = _FULL_FETCH_BYTES if wait_ms else 1
    fetcher._fetch_max_wait_ms = wait_ms or _LONGEST_FETCH_MS
    # Were one partition unable to fill a fetch, the broker would hold back even its backlog.
    fetcher._max_partition_fetch_bytes = _FULL_FETCH_BYTES


def raise_if_stopped(consumer: AIOKafkaConsumer) -> None:
    """After an error in its background tasks, a consumer looks just like one on a quiet topic."""
    consumer._coordinator.check_errors()
    if consumer._fetcher.error_future.done():
        raise KafkaError("the consumer has stopped fetching")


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
