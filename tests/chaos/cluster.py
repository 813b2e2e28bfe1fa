"""Three brokers, ClickHouse, and two workers for each stage, any of which can be harmed."""

import asyncio
import os
import shutil
import sys
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import aiohttp
from aiokafka.errors import KafkaError
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from holdgate import Settings
from holdgate.connectors import keys
from holdgate.connectors.gate_folder import load_gate
from holdgate.connectors.kafka.clients import new_consumer, partitions_of, running
from holdgate.infra.local_kafka import LocalKafka
from holdgate.infra.processes import LOOPBACK, Child, free_port
from holdgate.infra.topics import create_topics
from holdgate.schemas.canonical import fingerprint
from tests.chaos.evidence import client_options
from tests.support.stack import eventually

STAGES = ("enrich", "execute", "enforce", "record")
GATE = Path(__file__).with_name("gate")
PATIENCE_S = 180

_INPUTS = {
    "enrich": ("proposed", "updates"),
    "execute": ("allowed",),
    "enforce": ("enriched",),
    "record": ("decisions", "checkpoints", "observations"),
}
_BROKER_PROPERTIES = {
    # So that every broker coordinates something, and leads again soon after it has come back.
    "offsets.topic.num.partitions": "3",
    "transaction.state.log.num.partitions": "3",
    "leader.imbalance.check.interval.seconds": "30",
}
# Brokers that are killed every few minutes never repay the optimizing compiler.
_JAVA_OPTIONS = "-XX:TieredStopAtLevel=1"


class Service:
    """A child that is started again if it ends by itself, as a supervisor would do."""

    def __init__(self, name, module, arguments, *, folder, env, ready_url):
        self.name = name
        self.home = folder / name
        self.crashes = 0
        self._ready_url = ready_url
        self._keeper = None
        self._child = Child(
            name,
            [sys.executable, "-m", f"tests.chaos.{module}", *arguments],
            log=folder / "logs" / f"{name}.log",
            env=env | {"PYTHONPATH": str(Path(__file__).parents[2])},
            cwd=self.home,
        )

    async def start(self):
        self.home.mkdir(exist_ok=True)
        await self._child.start()
        self._keeper = asyncio.create_task(self._keep_running())
        async with aiohttp.ClientSession() as http:

            async def is_ready():
                with suppress(aiohttp.ClientError):
                    async with http.get(self._ready_url) as reply:
                        return reply.ok

            try:
                await eventually(is_ready, PATIENCE_S)
            except AssertionError:
                raise TimeoutError(f"{self.name} is not ready:\n{self._child.log_tail()}") from None

    async def _keep_running(self):
        while True:
            await self._child.wait()
            self.crashes += 1
            print(f"{self.name} crashed:\n{self._child.log_tail(5)}", file=sys.stderr)
            await asyncio.sleep(1)
            await self._child.start()

    async def stop(self):
        if self._keeper:
            self._keeper.cancel()
        await self._child.stop(grace_s=45)

    async def kill(self):
        self._keeper.cancel()
        await self._child.kill()

    def signal(self, number):
        if self._child.running:
            os.kill(self._child.pid, number)

    def delete_home(self):
        shutil.rmtree(self.home)


class Cluster:
    def __init__(self, folder, kafka, env, broken):
        self.kafka = kafka
        self.settings = Settings(
            partitions=2, kafka=kafka.bootstrap, keys=folder / "keys", state=folder
        )
        self._folder = folder
        self._broken = broken
        self._admin = AdminClient(client_options(kafka.bootstrap))

        port = free_port()
        self.clickhouse_url = f"http://{LOOPBACK}:{port}"
        self.clickhouse = Service(
            "clickhouse",
            "clickhouse_front",
            [folder / "clickhouse", str(port)],
            folder=folder,
            env={},
            ready_url=f"{self.clickhouse_url}/?query=SELECT+1",
        )
        self.clickhouse.home.mkdir()
        self.set_clickhouse_fault(None)
        self._env = env | {
            "HOLDGATE_KAFKA": kafka.bootstrap,
            "HOLDGATE_KEYS": str(self.settings.keys),
            "HOLDGATE_CLICKHOUSE_URL": self.clickhouse_url,
            "HOLDGATE_JEV_RATE_LIMIT": "0",
        }
        self.workers = {stage: [self._worker(stage, n) for n in (1, 2)] for stage in STAGES}

    def _worker(self, stage, number):
        name, address = f"{stage}-{number}", f"{LOOPBACK}:{free_port()}"
        worker = Service(
            name,
            "worker",
            [stage, GATE, self._folder / f"{name}.skew", self._broken or ""],
            folder=self._folder,
            env=self._env | {"HOLDGATE_METRICS_ADDRESS": address},
            ready_url=f"http://{address}/ready",
        )
        self.set_skew(worker, 0)
        return worker

    @property
    def services(self):
        return [self.clickhouse, *(worker for pair in self.workers.values() for worker in pair)]

    def set_skew(self, worker, seconds):
        (self._folder / f"{worker.name}.skew").write_text(str(seconds))

    def set_clickhouse_fault(self, fault):
        usual = "forgetful" if self._broken == "storage" else ""
        (self.clickhouse.home / "fault").write_text(fault or usual)

    async def stop_stage(self, stage):
        await asyncio.gather(*(worker.stop() for worker in self.workers[stage]))

    async def start_stage(self, stage):
        await asyncio.gather(*(worker.start() for worker in self.workers[stage]))

    async def reset_offsets(self, stage):
        """Kafka allows it only once the group is empty."""
        tools = fingerprint(sorted(load_gate(GATE).config.tools))[:8]
        group = self.settings.group(f"executor.default.{tools}" if stage == "execute" else stage)

        # Not with librdkafka's admin client, which has crashed the process while doing this.
        async def reset():
            async with running(new_consumer(self.settings, group=group)) as consumer:
                zeros = {}
                for topic in _INPUTS[stage]:
                    zeros |= dict.fromkeys(await partitions_of(consumer, f"actions.{topic}"), 0)
                if all([await consumer.committed(tp) is None for tp in zeros]):
                    print(f"{group} has no offsets to reset", file=sys.stderr)
                consumer.assign(list(zeros))
                await consumer.commit(zeros)
                return True

        await _until_kafka_agrees(reset)

    async def wait_for_replicas(self):
        def are_in_sync():
            topics = self._admin.list_topics(timeout=5).topics.values()
            return all(len(p.isrs) == 3 for topic in topics for p in topic.partitions.values())

        await self.kafka.wait_until_ready()
        await _until_kafka_agrees(lambda: asyncio.to_thread(are_in_sync))


async def _until_kafka_agrees(attempt):
    async def succeeds():
        with suppress(KafkaError, KafkaException):
            return await attempt()

    await eventually(succeeds, PATIENCE_S)


@asynccontextmanager
async def running_cluster(folder, env, broken):
    os.environ["JAVA_TOOL_OPTIONS"] = _JAVA_OPTIONS
    async with AsyncExitStack() as cleanup:
        brokers = LocalKafka(
            folder / "kafka", brokers=3, flush=False, properties=_BROKER_PROPERTIES
        )
        cluster = Cluster(folder, await cleanup.enter_async_context(brokers), env, broken)
        for name in keys.names_for(load_gate(GATE).config):
            keys.Keys(cluster.settings.keys).ensure(name)
        await create_topics(cluster.settings)
        for service in cluster.services:
            cleanup.push_async_callback(service.stop)
        async with asyncio.TaskGroup() as group:
            for service in cluster.services:
                group.create_task(service.start())
        yield cluster
