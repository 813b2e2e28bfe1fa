"""The notify and judge stages in this process, on a real broker, and the servers they call."""

import asyncio
import json
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web

from holdgate.connectors.gate_folder import gate_from, read_files
from holdgate.connectors.kafka.publisher import Publisher
from holdgate.connectors.runtime import Runtime
from holdgate.connectors.yaml_files import parse_yaml, plain
from holdgate.infra.topics import create_topics
from holdgate.schemas.settings import Settings
from tests.support.chains import make_keys
from tests.support.stack import records_of, unique


def changed_gate(folder, edit=lambda config: None, **settings):
    files = read_files(folder)
    config = plain(parse_yaml("gate.yaml", files["gate.yaml"])) | settings
    edit(config)
    return gate_from(files | {"gate.yaml": json.dumps(config)})


@dataclass
class Endpoint:
    """Keeps what it is sent. `answer` turns a body into a status, or into JSON to send back."""

    answer: object = lambda body: 200
    url: str = ""
    requests: list = field(default_factory=list)

    @property
    def bodies(self):
        return [json.loads(body) for _, body in self.requests]

    async def handle(self, request):
        body = await request.read()
        self.requests.append(
            ({k.lower(): v for k, v in request.headers.items()} | {"path": request.path}, body)
        )
        answer = self.answer(json.loads(body))
        if answer is None:
            await asyncio.Event().wait()
        return web.Response(status=answer) if isinstance(answer, int) else web.json_response(answer)


@asynccontextmanager
async def endpoint(**options):
    found = Endpoint(**options)
    server = web.Server(found.handle, access_log=None, handler_cancellation=True)
    runner = web.ServerRunner(server, shutdown_timeout=0.05)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    found.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    try:
        yield found
    finally:
        await runner.cleanup()


def completion(content, prompt_tokens=1000):
    text = content if isinstance(content, str) else json.dumps(content)
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 10}
    return {"choices": [{"message": {"role": "assistant", "content": text}}], "usage": usage}


class Watched:
    def __init__(self, settings, publisher):
        self.settings, self.publisher, self.keys = settings, publisher, make_keys(settings)
        self.gate = None

    async def send(self, topic, *events, partition=0, stamped=True):
        name, stamp = self.settings.topic(topic), self.keys.stage_secret().stamp
        for value in (event.to_bytes() for event in events):
            headers = stamp(name, partition, value) if stamped else []
            await self.publisher.send(topic, value, partition=partition, headers=headers)

    async def records(self, topic):
        return await records_of(self.settings, topic)

    @asynccontextmanager
    async def worker(self, stage):
        runtime = Runtime(self.settings, self.keys, self.settings.state, lambda: self.gate, 2)
        task = asyncio.create_task(stage.run(runtime))
        try:
            await runtime.ready.wait()
            yield runtime
        finally:
            runtime.stopping.set()
            await task


@asynccontextmanager
async def watched(kafka, state):
    settings = Settings(kafka=kafka, state=state, prefix=unique("watched"), partitions=2)
    await create_topics(settings)
    async with Publisher(settings) as publisher:
        yield Watched(settings, publisher)
