import asyncio
import uuid

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from holdgate.infra.processes import free_port
from holdgate.infra.topic_settings import topic_config, unsafe_settings
from holdgate.infra.topics import check_topics, create_topics
from holdgate.schemas.errors import SetupError, UnreachableError
from holdgate.schemas.settings import Settings
from holdgate.schemas.topics import MAX_RECORD_BYTES, Topic


@pytest.fixture
def settings(kafka):
    return Settings(kafka=kafka, prefix=f"t{uuid.uuid4().hex[:8]}", partitions=2)


async def create_by_hand(settings, topic, partitions, config):
    admin = AIOKafkaAdminClient(bootstrap_servers=settings.kafka)
    await admin.start()
    name = settings.topic(topic)
    await admin.create_topics([NewTopic(name, partitions, 1, topic_configs=config)])
    while name not in await admin.list_topics():  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    await admin.close()


async def problems(settings):
    with pytest.raises(SetupError) as refusal:
        await check_topics(settings)
    return [line.strip() for line in str(refusal.value).splitlines()[1:]]


async def test_topics_can_be_created_twice_at_once_and_take_the_largest_record(settings):
    await asyncio.gather(create_topics(settings), create_topics(settings))
    assert await check_topics(settings) == 2
    async with AIOKafkaProducer(
        bootstrap_servers=settings.kafka, max_request_size=MAX_RECORD_BYTES
    ) as producer:
        sent = await producer.send_and_wait(
            settings.topic(Topic.PROPOSED), bytes(MAX_RECORD_BYTES - 1024), timestamp_ms=1
        )
    assert sent.timestamp > 1


async def test_new_topics_take_the_count_of_those_that_exist(settings):
    await create_by_hand(settings, Topic.LEDGER, 1, topic_config(Topic.LEDGER, 1))
    await create_topics(settings)
    assert await check_topics(settings) == 1


async def test_each_missing_topic_is_named(settings):
    assert await problems(settings) == [
        f"{settings.topic(topic)} does not exist. Run `holdgate topics` to create it."
        for topic in Topic
    ]


async def test_every_unsafe_setting_is_listed_with_its_remedy(settings):
    unsafe = {
        "cleanup.policy": "compact,delete",
        "max.message.bytes": "1000000",
        "message.timestamp.type": "CreateTime",
        "retention.bytes": "1000000000",
        "retention.ms": "999999999999",
        "unclean.leader.election.enable": "true",
    }
    await create_by_hand(settings, Topic.LEDGER, 1, unsafe)
    await create_by_hand(settings, Topic.HELD, 3, topic_config(Topic.HELD, 1))
    await create_topics(settings)
    *found, counts = await problems(settings)
    assert "partition counts differ" in counts
    for line, (name, value) in zip(found, unsafe.items(), strict=True):
        assert line.startswith(f"{settings.topic(Topic.LEDGER)}: {name}={value} ")
        assert line.endswith(f"Set it to {topic_config(Topic.LEDGER, 1)[name]}.")


@pytest.mark.parametrize(
    ("name", "value", "replicas", "safe"),
    [
        ("min.insync.replicas", "1", 1, True),
        ("min.insync.replicas", "1", 3, False),
        ("min.insync.replicas", "3", 5, True),
        ("retention.ms", "604800000", 3, False),
        ("retention.ms", "-1", 3, True),
    ],
)
def test_a_setting_may_be_safer_than_the_default_but_not_less(name, value, replicas, safe):
    config = topic_config(Topic.HELD, 2) | {name: value}
    assert bool(list(unsafe_settings(Topic.HELD, config, replicas))) is not safe


async def test_an_unreachable_cluster_is_named():
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(UnreachableError, match=address):
        await check_topics(Settings(kafka=address))
