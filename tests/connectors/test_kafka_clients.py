"""What the clients do when aiokafka would hang or sit idle, and the broker's clock."""

import asyncio
import time

import pytest
from aiokafka.errors import KafkaError

from holdgate import Settings
from holdgate.connectors.kafka import clients, publisher
from holdgate.connectors.kafka.clock import BrokerClock
from holdgate.connectors.kafka.pipeline import Pipeline
from holdgate.infra.topics import create_topics
from holdgate.schemas.events import Status
from holdgate.schemas.topics import Topic
from tests.support.stack import eventually, unique


@pytest.fixture(scope="module")
async def settings(kafka):
    settings = Settings(kafka=kafka, prefix=unique("gate"), partitions=1)
    await create_topics(settings)
    return settings


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(clients, "_STOP_TIMEOUT_S", 0.2)


async def never(*_, **__):
    await asyncio.Event().wait()


async def test_a_consumer_that_will_not_stop_leaves_no_heartbeat_behind(settings):
    before = asyncio.all_tasks()
    consumer = clients.new_consumer(settings, group=unique("group"))
    consumer.subscribe([settings.topic(Topic.HELD)])
    await clients.start(consumer)
    consumer.stop, consumer._closed = never, True

    await clients.stop(consumer)

    assert await eventually(lambda: asyncio.all_tasks() <= before)


async def test_a_send_that_is_stuck_goes_out_through_a_new_producer(settings, monkeypatch):
    monkeypatch.setattr(publisher, "_STUCK_AFTER_S", 0.5)
    async with publisher.Publisher(settings) as sender:
        stuck = sender._producer
        stuck.client.send = never

        await sender.send(Topic.UPDATES, b"kept")

    async with clients.reading(settings, Topic.UPDATES, from_start=True) as consumer:
        assert {record.value async for record in clients.records_so_far(consumer)} == {b"kept"}
    assert await eventually(stuck._sender.sender_task.done)


async def test_a_consumer_that_has_stopped_fetching_says_so(settings):
    async with clients.reading(settings, Topic.HELD, from_start=True) as consumer:
        assert await clients.poll(consumer, wait_ms=10) == {}
        consumer._fetcher.error_future.cancel()
        with pytest.raises(KafkaError, match="stopped fetching"):
            await clients.poll(consumer, wait_ms=100)


async def test_the_broker_holds_a_fetch_only_while_it_is_asked_to(settings):
    async with (
        publisher.Publisher(settings) as sender,
        clients.reading(settings, Topic.REVIEWS, from_start=True) as consumer,
    ):

        async def echo(wait_ms):
            await sender.send(Topic.REVIEWS, b"record")
            return await clients.poll(consumer, wait_ms=wait_ms)

        clients.gather_at_the_broker(consumer, 0)
        assert await echo(20_000)
        clients.gather_at_the_broker(consumer, 5)
        await asyncio.sleep(1)  # For the fetch that was already on its way.
        assert not await echo(300)


async def test_the_broker_does_not_hold_back_a_backlog_in_one_partition(settings):
    async with clients.running(clients.new_producer(settings)) as producer:
        for _ in range(50):
            await producer.send_and_wait(settings.topic(Topic.OBSERVATIONS), b"x" * 100_000)
    async with clients.running(clients.new_consumer(settings)) as consumer:
        clients.gather_at_the_broker(consumer, 30)
        consumer.assign(await clients.partitions_of(consumer, settings.topic(Topic.OBSERVATIONS)))
        assert await clients.poll(consumer, wait_ms=10_000)


async def test_a_pipeline_misses_no_status_while_it_reconnects(settings, monkeypatch):
    async def fail_once(*_, **__):
        monkeypatch.undo()
        raise KafkaError("lost")

    status = Status(id="a", tenant=None, principal=None, state="denied", message="No.")
    monkeypatch.setattr("holdgate.connectors.kafka.pipeline.poll", fail_once)
    async with Pipeline(settings) as pipeline, clients.running(clients.new_producer(settings)) as p:
        with pipeline.watching("a") as statuses:
            await p.send_and_wait(settings.topic(Topic.STATUS), status.to_bytes(), key=b"a")
            assert await statuses.get() == status


def test_the_clock_follows_the_broker_and_not_this_machine(monkeypatch):
    clock = BrokerClock()
    clock.observe(sent_ms=clock.now_ms(), appended_ms=1_000_000)
    monkeypatch.setattr(time, "time_ns", lambda: 10**19)
    clock.observe(sent_ms=clock.now_ms(), appended_ms=-1)

    assert clock.is_set
    assert 1_000_000 <= clock.now_ms() < 1_060_000
