"""Writes to one partition number of several topics, all or nothing."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, Self

import aiokafka.producer.sender
from aiokafka import AIOKafkaProducer
from aiokafka.structs import RecordMetadata

from holdgate.connectors.kafka.clients import REQUEST_TIMEOUT_S, new_producer, start, stop
from holdgate.connectors.kafka.clock import BrokerClock
from holdgate.schemas.envelope import StageSecret
from holdgate.schemas.settings import Settings
from holdgate.schemas.topics import Topic

# A transaction that begins before the last one's markers have landed is told to wait. aiokafka
# waits 20 ms, which would be most of a decision's delay.
aiokafka.producer.sender.BACKOFF_OVERRIDE = 0.001


class Outgoing(NamedTuple):
    topic: Topic
    value: bytes
    key: bytes | None = None
    stamp: StageSecret | None = None


class TransactionalWriter:
    """After any error it is spent: close it and fence again."""

    def __init__(
        self, settings: Settings, partition: int, clock: BrokerClock, producer: AIOKafkaProducer
    ) -> None:
        self._names = {topic: settings.topic(topic) for topic in Topic}
        self._partition = partition
        self._clock = clock
        self._producer = producer

    @classmethod
    async def fence(
        cls, settings: Settings, stage: str, partition: int, clock: BrokerClock
    ) -> Self:
        # aiokafka cannot fence by group generation, so each partition has an id of its own.
        producer = new_producer(
            settings,
            transactional_id=f"{settings.group(stage)}-{partition}",
            transaction_timeout_ms=REQUEST_TIMEOUT_S * 1000,
        )
        async with asyncio.timeout(REQUEST_TIMEOUT_S):
            return cls(settings, partition, clock, await start(producer))

    async def commit(self, records: Iterable[Outgoing]) -> dict[Topic, int]:
        """Returns the first offset written to each topic."""
        by_topic = defaultdict(list)
        for record in records:
            by_topic[record.topic].append(record)

        sent_ms = self._clock.now_ms()
        async with asyncio.timeout(REQUEST_TIMEOUT_S):
            await self._producer.begin_transaction()
            queued = {topic: await self._queue(topic, batch) for topic, batch in by_topic.items()}
            # aiokafka would commit the rest of a transaction in which one send has failed.
            await asyncio.gather(*(future for futures in queued.values() for future in futures))
            await self._producer.commit_transaction()

        firsts = {topic: futures[0].result() for topic, futures in queued.items()}
        self._clock.observe(sent_ms=sent_ms, appended_ms=next(iter(firsts.values())).timestamp)
        return {topic: first.offset for topic, first in firsts.items()}

    async def _queue(
        self, topic: Topic, records: list[Outgoing]
    ) -> list[asyncio.Future[RecordMetadata]]:
        """In whole batches, which cost a quarter of what single sends do."""
        name, partition, producer = self._names[topic], self._partition, self._producer
        futures = []
        batch = producer.create_batch()
        for _, value, key, secret in records:
            headers = secret.stamp(name, partition, value) if secret else []
            while batch.append(timestamp=None, key=key, value=value, headers=headers) is None:
                futures.append(await producer.send_batch(batch, name, partition=partition))
                batch = producer.create_batch()
        futures.append(await producer.send_batch(batch, name, partition=partition))
        return futures

    async def close(self) -> None:
        await stop(self._producer)
