"""Reads proposals, asks an OPA server about them, and publishes its answers.

It believes the session token without checking it, and sends OPA only what the rules read.
"""

import asyncio
import gc
import sys
from base64 import urlsafe_b64decode
from pathlib import Path
from typing import Any

import aiohttp
import orjson
import uvloop
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

_FREE_TEXT = ("subject", "body", "note")


def _input(proposal: dict[str, Any]) -> dict[str, Any]:
    claims = orjson.loads(urlsafe_b64decode(proposal["session"].split(".")[1] + "=="))
    return {
        "principal": claims["sub"],
        "request": proposal["request"],
        "tool": proposal["tool"],
        "arguments": {k: v for k, v in proposal["arguments"].items() if k not in _FREE_TEXT},
    }


async def _decide(opa: aiohttp.ClientSession, inputs: list[dict[str, Any]]) -> list[Any]:
    is_single = len(inputs) == 1
    path = "/v1/data/gate/decision" if is_single else "/v1/data/batch/decisions"
    body = orjson.dumps({"input": inputs[0] if is_single else inputs})
    async with opa.post(path, data=body) as reply:
        result = orjson.loads(await reply.read())["result"]
    return [result] if is_single else result


async def serve(
    *, kafka: str, source: str, sink: str, socket: str, ready: str, batch: int, in_flight: int
) -> None:
    waiting: asyncio.Queue[list[Any]] = asyncio.Queue(2000 // batch)
    connector = aiohttp.UnixConnector(socket, limit=0)
    async with (
        AIOKafkaConsumer(
            source, bootstrap_servers=kafka, group_id=source, auto_offset_reset="earliest"
        ) as consumer,
        AIOKafkaProducer(bootstrap_servers=kafka, linger_ms=10, max_batch_size=2**18) as producer,
        aiohttp.ClientSession("http://127.0.0.1", connector=connector) as opa,
        asyncio.TaskGroup() as workers,
    ):

        async def work() -> None:
            while True:
                proposals = [orjson.loads(record.value) for record in await waiting.get()]
                decisions = await _decide(opa, [_input(proposal) for proposal in proposals])
                for proposal, decision in zip(proposals, decisions, strict=True):
                    await producer.send(sink, orjson.dumps(decision), key=proposal["id"].encode())

        for _ in range(in_flight):
            workers.create_task(work())
        await asyncio.to_thread(Path(ready).touch)
        while True:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                for start in range(0, len(records), batch):
                    await waiting.put(records[start : start + batch])


if __name__ == "__main__":
    gc.freeze()
    gc.set_threshold(300_000, 20, 100)
    uvloop.run(serve(**orjson.loads(sys.argv[1])))
