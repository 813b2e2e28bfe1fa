"""Holds in place the repairs that reach into Faust's private members."""

import asyncio

import pytest
from aiokafka import TopicPartition

from holdgate.connectors.kafka.clients import new_consumer, new_producer, running
from holdgate.infra.topics import create_topics
from holdgate.schemas.settings import Settings
from holdgate.schemas.topics import Topic
from holdgate.streams import faust_app
from holdgate.streams.faust_app import App
from tests.support.stack import eventually, unique


@pytest.fixture
async def settings(kafka):
    settings = Settings(kafka=kafka, prefix=unique("faust"), partitions=1)
    await create_topics(settings)
    return settings


async def test_it_commits_up_to_a_stuck_record_and_across_transaction_markers(
    settings, monkeypatch
):
    monkeypatch.setattr(faust_app, "_RECORDS_PER_MESSAGE", 3)
    topic = settings.topic(Topic.PROPOSED)
    async with running(new_producer(settings, transactional_id=unique())) as producer:
        for number in range(30):
            await producer.begin_transaction()
            await producer.send_and_wait(topic, str(number).encode())
            await (producer.abort_transaction() if number == 20 else producer.commit_transaction())

    app, offsets, stuck = App(settings, "test"), {}, []

    async def start(records, ack):
        offsets.update({int(record.value): record.offset for record in records})
        if any(record.value == b"7" for record in records):
            stuck.append(ack)
        else:
            ack()

    app.follow(topic, start)

    async def committed():
        async with running(new_consumer(settings, group=settings.group("test"))) as consumer:
            return await consumer.committed(TopicPartition(topic, 0))

    async def has_committed(offset):
        return await committed() == offset

    await app.start()
    try:
        await eventually(lambda: 29 in offsets)
        assert offsets.keys() == set(range(30)) - {20}
        await eventually(lambda: has_committed(offsets[5] + 1))
        await asyncio.sleep(2.2)
        assert await committed() == offsets[5] + 1
        stuck.pop()()
        await eventually(lambda: has_committed(offsets[29] + 1))
    finally:
        await app.abort()


async def test_a_topic_that_is_stuck_behind_a_backlog_does_not_hold_up_another(kafka):
    settings = Settings(kafka=kafka, prefix=unique("faust"), partitions=4)
    await create_topics(settings)
    stuck, other = settings.topic(Topic.PROPOSED), settings.topic(Topic.UPDATES)
    app, arrived = App(settings, "test"), []

    async def never_finish(records, ack):
        await asyncio.Event().wait()

    async def finish(records, ack):
        arrived.extend(records)
        ack()

    app.follow(stuck, never_finish)
    app.follow(other, finish)
    async with running(new_producer(settings)) as producer:
        for number in range(24_000):
            await producer.send(stuck, b"x" * 1000, partition=number % 4)
        await producer.flush()
        await app.start()
        try:
            await eventually(lambda: app.consumer._buffered_partitions)
            await asyncio.sleep(1)  # For the other partitions to be read as far as they will be.
            await producer.send_and_wait(other, b"update")
            await eventually(lambda: arrived)
        finally:
            await app.abort()
