import asyncio

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from holdgate.infra.local_kafka import LocalKafka
from holdgate.infra.topics import check_topics, create_topics
from holdgate.schemas.errors import SetupError
from holdgate.schemas.settings import Settings

TOPIC = "actions.proposed"


async def commit(bootstrap, value, **options):
    producer = AIOKafkaProducer(bootstrap_servers=bootstrap, transactional_id="test", **options)
    try:
        await producer.start()
        async with producer.transaction():
            await producer.send_and_wait(TOPIC, value)
    finally:
        await producer.stop()


async def first_value(bootstrap):
    async with AIOKafkaConsumer(
        TOPIC,
        bootstrap_servers=bootstrap,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
    ) as consumer:
        return (await asyncio.wait_for(consumer.getone(), 60)).value


async def test_a_folder_keeps_its_records_and_serves_one_cluster(tmp_path):
    folder = tmp_path / "Zoë's state, new"
    async with LocalKafka(folder) as cluster:
        await create_topics(Settings(kafka=cluster.bootstrap, partitions=1))
        await commit(cluster.bootstrap, b"kept")
        with pytest.raises(SetupError, match="already running"):
            await LocalKafka(folder).__aenter__()
    assert not cluster.brokers[0].running
    with pytest.raises(SetupError, match="cluster of 1"):
        await LocalKafka(folder, brokers=3).__aenter__()
    async with LocalKafka(folder) as cluster:
        assert await first_value(cluster.bootstrap) == b"kept"


async def test_a_failed_start_shows_kafkas_own_reason(tmp_path):
    with pytest.raises(SetupError, match=r"(?s)Kafka broker 1.*Invalid value many"):
        await LocalKafka(tmp_path, properties={"num.io.threads": "many"}).__aenter__()


async def test_no_producer_may_hold_a_transaction_open_for_over_a_minute(kafka):
    with pytest.raises(KafkaError, match="InvalidTransactionTimeout"):
        await commit(kafka, b"", transaction_timeout_ms=60_001)


async def test_three_brokers_survive_the_loss_of_a_leader(tmp_path):
    async with LocalKafka(tmp_path, brokers=3, flush=False) as cluster:
        settings = Settings(kafka=cluster.bootstrap, partitions=1)
        await create_topics(settings)
        await commit(cluster.bootstrap, b"replicated")
        admin = AIOKafkaAdminClient(bootstrap_servers=cluster.bootstrap)
        await admin.start()
        [partition] = (await admin.describe_topics([TOPIC]))[0]["partitions"]
        await admin.close()
        assert sorted(partition["replicas"]) == [1, 2, 3]

        leader = cluster.brokers[partition["leader"] - 1]
        await leader.kill()
        assert await check_topics(settings) == 1
        assert await first_value(cluster.bootstrap) == b"replicated"
        await leader.start()
        await cluster.wait_until_ready()
