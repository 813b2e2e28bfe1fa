"""The ledger's log on a real broker: what it keeps, what it lets go, and what it will not take."""

import asyncio
import time
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest
from aiokafka import TopicPartition
from prometheus_client import REGISTRY

from holdgate import Settings
from holdgate.connectors.kafka.clients import (
    new_consumer,
    new_producer,
    reading,
    records_so_far,
    running,
)
from holdgate.connectors.kafka.publisher import Publisher
from holdgate.connectors.keys import GRANT, STAGE, Keys, new_key
from holdgate.connectors.runtime import Runtime
from holdgate.consumers import enforce
from holdgate.consumers.enforce.ledger_log import recover, trim
from holdgate.infra.topics import create_topics
from holdgate.rules.enforce import Row
from holdgate.rules.enforce.entry import row_name
from holdgate.rules.ledger import Head, Page
from holdgate.schemas.actions import Key
from holdgate.schemas.errors import SetupError
from holdgate.schemas.events import Status
from holdgate.schemas.topics import Topic
from tests.support.stack import eventually, unique
from tests.support.world import World, bank_gate, reviewer

FORGETFUL = bank_gate(timing={"horizon": "1s", "fresh": "1h"}, sessions={"longest": "1s"})


@pytest.fixture
async def runtime(kafka, tmp_path):
    settings = Settings(state=tmp_path, kafka=kafka, prefix=unique("gate"), partitions=1)
    await create_topics(settings)
    keys = Keys(settings.keys_folder)
    for name in (STAGE, GRANT):
        keys.ensure(name)
    return Runtime(settings, keys, tmp_path, lambda: FORGETFUL, 1)


def page(runtime, number, *, oldest_page=1, **bodies):
    """A genuine page's value and headers."""
    secret = runtime.keys.stage_secret()
    head = Head(input_offset=number, oldest_page=oldest_page, key_ids=secret.key_ids)
    rows = {name: tuple(Row(body, None)) for name, body in bodies.items()}
    value = Page(format=1, number=number, head=head, rows=rows).to_bytes()
    return value, secret.stamp(runtime.settings.topic(Topic.LEDGER), 0, value)


async def write(runtime, *records, abort=False):
    """In one transaction. Returns the first offset."""
    topic = runtime.settings.topic(Topic.LEDGER)
    async with running(new_producer(runtime.settings, transactional_id=topic)) as producer:
        await producer.begin_transaction()
        sent = [await producer.send_and_wait(topic, v, headers=list(h)) for v, h in records]
        await (producer.abort_transaction() if abort else producer.commit_transaction())
    # The next owner's start waits for the markers, as recovery expects.
    async with running(new_producer(runtime.settings, transactional_id=topic)):
        return sent[0].offset


async def values(runtime, topic):
    async with reading(runtime.settings, topic, from_start=True) as consumer:
        return [record.value async for record in records_so_far(consumer)]


@asynccontextmanager
async def enforcing(runtime):
    """Yields a function that hands Enforce some events and returns the statuses that follow."""
    runtime = replace(runtime, ready=asyncio.Event(), stopping=asyncio.Event())
    secret = runtime.keys.stage_secret()

    async def decide(*events):
        before = len(await values(runtime, Topic.STATUS))
        await asyncio.gather(
            *(
                publisher.send_stamped(Topic.ENRICHED, event.to_bytes(), partition=0, secret=secret)
                for event in events
            )
        )

        async def answers():
            found = (await values(runtime, Topic.STATUS))[before:]
            return len(found) >= len(events) and found

        return [Status.model_validate_json(value) for value in await eventually(answers)]

    async with Publisher(runtime.settings) as publisher, asyncio.TaskGroup() as group:
        group.create_task(enforce.run(runtime))
        try:
            yield decide
        finally:
            runtime.stopping.set()


async def test_history_is_let_go_and_an_unsettled_action_is_not(runtime):
    world = World(FORGETFUL)
    world.core.now_ms = time.time_ns() // 1_000_000 + 600_000  # Never past the short horizon.
    proposal = world.proposal("waits", amount=500)
    world.deliver(proposal)
    waiting = row_name(Key(tenant="acme", principal="alice", id="waits"))
    sizes = []

    async def has_forgotten_the_reads():
        log = await values(runtime, Topic.LEDGER)
        return not any(b"read-" in value for value in log) and sum(map(len, log))

    async with enforcing(runtime) as decide:
        assert [status.state for status in await decide(proposal)] == ["pending_review"]
        for wave in range(3):
            reads = [world.proposal(f"read-{wave}-{n}", tool="balance") for n in range(300)]
            assert {status.state for status in await decide(*reads)} == {"allowed"}
            sizes.append(await eventually(has_forgotten_the_reads))
            # The held action and its row among the possible duplicates.
            assert REGISTRY.get_sample_value("holdgate_ledger_rows", {"partition": "0"}) == 2

    assert max(sizes) < 20_000, "one wave alone logs ten times as much"
    ledger = await recover(runtime, 0)
    assert ledger.head.oldest_page > 1
    assert (len(ledger), ledger.get(waiting).keep_until_ms) == (2, None)
    async with enforcing(runtime) as decide:
        [status] = await decide(world.approval(world.held("waits"), reviewer("mia", "manager")))
    assert status.state == "allowed"


async def test_forged_and_replayed_pages_change_nothing(runtime):
    first = page(runtime, 1, a="allowed")
    await write(runtime, first)
    await write(runtime, page(runtime, 2, a="executed"))
    value, headers = page(runtime, 3, a="allowed")
    elsewhere = runtime.keys.stage_secret().stamp(runtime.settings.topic(Topic.LEDGER), 1, value)
    stranger = [(headers[0][0], b"stage:00000000 00")]
    await write(
        runtime, first, (value, []), (value, first[1]), (value, elsewhere), (value, stranger)
    )
    await write(runtime, page(runtime, 3, b="denied"))

    ledger = await recover(runtime, 0)

    assert (ledger.get("a").body, ledger.get("b").body) == ("executed", "denied")


async def test_a_copy_of_an_aborted_page_changes_nothing(runtime):
    await write(runtime, page(runtime, 1, a="allowed"))
    never_committed = page(runtime, 2, a="executing")
    await write(runtime, never_committed, abort=True)
    await write(runtime, never_committed)

    ledger = await recover(runtime, 0)

    assert (ledger.get("a").body, ledger.head.input_offset) == ("allowed", 1)


async def test_a_takeover_that_was_aborted_can_be_made_again(runtime):
    await write(runtime, page(runtime, 1, a="executed"))
    await write(runtime, page(runtime, 2), abort=True)
    await write(runtime, page(runtime, 2), page(runtime, 3, b="denied"))

    assert len(await recover(runtime, 0)) == 2


@pytest.mark.parametrize("first_was_aborted", [False, True])
async def test_a_worker_with_another_stage_key_refuses_to_start(runtime, first_was_aborted):
    if first_was_aborted:
        await write(runtime, page(runtime, 1), abort=True)
    await write(runtime, page(runtime, 1, a="executed"))
    runtime.keys.write(STAGE, [new_key(STAGE)])

    with pytest.raises(SetupError, match="which this worker lacks"):
        await enforce.run(runtime)


@pytest.mark.parametrize(("kept", "cause"), [(0, "this worker lacks"), (1, "stage key is gone")])
async def test_a_worker_with_one_of_two_keys_refuses_to_start(runtime, kept, cause):
    old, new = new_key(STAGE), new_key(STAGE)
    runtime.keys.write(STAGE, [new, old])
    await write(runtime, page(runtime, 1, a="executed"))
    runtime.keys.write(STAGE, [old, new])
    await write(runtime, page(runtime, 2, b="executed"))
    runtime.keys.write(STAGE, [(old, new)[kept]])

    with pytest.raises(SetupError, match=cause):
        await recover(runtime, 0)


async def test_only_pages_that_are_no_longer_needed_may_be_deleted(runtime):
    await write(runtime, page(runtime, 1, a="executed"))
    second = await write(runtime, page(runtime, 2, a="executed"))
    third = await write(runtime, page(runtime, 3, oldest_page=2))

    await trim(runtime, 0, second)
    assert (await recover(runtime, 0)).get("a").body == "executed"
    await trim(runtime, 0, third)
    with pytest.raises(SetupError, match="pages before 3 are deleted"):
        await recover(runtime, 0)
    await trim(runtime, 0, third + 2)
    with pytest.raises(SetupError, match="none of what is left can be read"):
        await enforce.run(runtime)


async def test_a_ledger_topic_that_was_made_again_refuses_to_start(runtime):
    settings = runtime.settings
    enriched = TopicPartition(settings.topic(Topic.ENRICHED), 0)
    async with running(new_consumer(settings, group=settings.group("enforce"))) as consumer:
        consumer.assign([enriched])
        await consumer.commit({enriched: 7})

    with pytest.raises(SetupError, match="it is empty"):
        await enforce.run(runtime)
