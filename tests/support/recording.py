"""A record stage on a real broker, and a producer that writes to it as the other stages do."""

import asyncio
import secrets
from contextlib import asynccontextmanager

from holdgate.connectors.clickhouse import open_reader
from holdgate.connectors.kafka.clients import new_producer, running
from holdgate.connectors.runtime import Runtime
from holdgate.consumers import record
from holdgate.infra.topics import create_topics
from holdgate.schemas.settings import Settings
from tests.support.chains import make_keys


class Recording:
    def __init__(self, settings, producer):
        self.settings = settings
        self.keys = make_keys(settings)
        self.producer = producer

    async def send(self, topic, *values, partition=0, stamped=True, abort=False):
        name = self.settings.topic(topic)
        stamp = self.keys.stage_secret().stamp
        await self.producer.begin_transaction()
        for value in values:
            headers = stamp(name, partition, value) if stamped else []
            await self.producer.send(name, value, key=b"", partition=partition, headers=headers)
        await self.producer.flush()
        await (self.producer.abort_transaction if abort else self.producer.commit_transaction)()

    @asynccontextmanager
    async def stage(self, *, wait=True):
        runtime = Runtime(self.settings, self.keys, self.settings.state, lambda: None, 2)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(record.run(runtime))
            if wait:
                await runtime.ready.wait()
            yield runtime
            runtime.stopping.set()

    async def rows(self, sql):
        with open_reader(self.settings) as reader:
            return await asyncio.to_thread(reader.rows, sql)

    async def until(self, count, table):
        async with asyncio.timeout(30):
            while len(rows := await self.rows(f"SELECT * FROM {table}")) < count:  # noqa: ASYNC110
                await asyncio.sleep(0.1)
        return rows


@asynccontextmanager
async def recording(kafka, state):
    settings = Settings(kafka=kafka, state=state, prefix=f"r{secrets.token_hex(4)}", partitions=2)
    await create_topics(settings)
    async with running(new_producer(settings, transactional_id=settings.prefix)) as producer:
        yield Recording(settings, producer)
