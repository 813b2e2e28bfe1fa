"""Checks a deployment from where it is run, and says what is wrong. It changes nothing."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Literal, NamedTuple

import httpx
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from holdgate.connectors import http
from holdgate.connectors.clickhouse import open_reader
from holdgate.connectors.fact_sources import FactSources
from holdgate.connectors.gate_folder import load_gate
from holdgate.connectors.kafka.clients import new_consumer, running
from holdgate.connectors.kafka.connection import connection_options
from holdgate.connectors.keys import SESSION, STAGE, Keys, names_for
from holdgate.infra.key_rotation import names_in
from holdgate.infra.topics import check_topics
from holdgate.rules.gate import Gate
from holdgate.schemas.actions import Key
from holdgate.schemas.errors import HoldgateError
from holdgate.schemas.settings import Settings

_TIMEOUT_S = 20
_WORRYING_LAG = 10_000
_PROBE = "holdgate-doctor"


class Finding(NamedTuple):
    level: Literal["ok", "note", "fail"]
    text: str


async def examine(folder: Path, settings: Settings) -> AsyncIterator[tuple[str, Finding]]:
    gate = load_gate(folder)
    yield "gate", Finding("ok", f"{gate.config.name}, version {gate.version}")
    checks: dict[str, Callable[[], Awaitable[Finding]]] = {
        "keys": lambda: asyncio.to_thread(_keys, gate, settings),
        "topics": lambda: _topics(settings),
        "enrich": lambda: _stage("enrich", settings),
        "enforce": lambda: _stage("enforce", settings),
        "record": lambda: _stage("record", settings),
        "clickhouse": lambda: asyncio.to_thread(_clickhouse, settings),
        "sources": lambda: _sources(gate, folder, settings),
        "jev": lambda: _jev(gate, settings),
    }
    findings = await asyncio.gather(*map(_attempt, checks.values()))
    for named in zip(checks, findings, strict=True):
        yield named


async def _attempt(check: Callable[[], Awaitable[Finding]]) -> Finding:
    try:
        return await asyncio.wait_for(check(), _TIMEOUT_S)
    except TimeoutError:
        return Finding("fail", f"no answer within {_TIMEOUT_S} s")
    except (HoldgateError, KafkaError) as error:
        return Finding("fail", str(error) or repr(error))


def _keys(gate: Gate, settings: Settings) -> Finding:
    keys = Keys(settings.keys_folder)
    optional = {STAGE, SESSION} if gate.config.sessions.jwks_url else {STAGE}
    for name in set(names_for(gate.config)) - optional:
        keys.read("public", name)
    private = names_in(keys)
    if exposed := [name for name in private if keys.path("private", name).stat().st_mode & 0o007]:
        return Finding("fail", f"anyone on this machine can read {', '.join(exposed)}: chmod o-rwx")
    return Finding(
        "ok", f"the public keys, and private ones for: {', '.join(private) or 'nothing'}"
    )


async def _topics(settings: Settings) -> Finding:
    partitions = await check_topics(settings)
    if settings.kafka_protocol == "PLAINTEXT" and not settings.is_local:
        return Finding("note", "the topics are fit, but tokens reach Kafka without TLS")
    return Finding("ok", f"{settings.prefix}.*, {partitions} partitions each")


async def _stage(stage: str, settings: Settings) -> Finding:
    admin = AIOKafkaAdminClient(**connection_options(settings))
    try:
        await admin.start()
        (reply,) = await admin.describe_consumer_groups([settings.group(stage)])
        committed = await admin.list_consumer_group_offsets(settings.group(stage))
    finally:
        await admin.close()
    if not (workers := reply.to_object()["groups"][0]["members"]):
        return Finding("fail", f"no worker is running: `holdgate run {stage} DIR`")
    async with running(new_consumer(settings)) as consumer:
        ends = await consumer.end_offsets(list(committed))
    lag = sum(end - committed[tp].offset for tp, end in ends.items())
    text = f"workers: {len(workers)}, about {lag} records behind"
    return Finding("note" if lag > _WORRYING_LAG else "ok", text)


def _clickhouse(settings: Settings) -> Finding:
    with open_reader(settings) as reader:
        sql = "SELECT version() AS version, count() AS n FROM decisions WHERE time > now() - 3600"
        (row,) = reader.rows(sql)
    return Finding("ok", f"{row['version']}, {row['n']} decisions in the last hour")


async def _sources(gate: Gate, folder: Path, settings: Settings) -> Finding:
    config = gate.config
    tenant = _PROBE if config.tenants == "any" else config.tenants[0]
    async with http.open_transport() as transport:
        sources = FactSources(config, folder, transport)
        if sources.problems and settings.is_local and config.local_services:
            return Finding("note", "not asked: only the local stack knows their addresses")
        asker = Key(tenant=tenant, principal=_PROBE, id=_PROBE)
        facts = await sources.fetch(asker, [(name, _PROBE) for name in config.sources])
    problems = [*map(str, sources.problems)]
    problems += [f"{f.source}: {f.detail}" for f in facts.values() if f.status == "unavailable"]
    return Finding("fail", "; ".join(problems)) if problems else Finding("ok", "each one answers")


async def _jev(gate: Gate, settings: Settings) -> Finding:
    if not any(tool.questions for tool in gate.tools.values()):
        return Finding("ok", "the gate asks no questions")
    if settings.jev_api_key is None:
        return Finding("note", "TYPESAFE_API_KEY is not set here; without it, verdicts are missing")
    headers = {"authorization": f"Bearer {settings.jev_api_key.get_secret_value().strip()}"}
    url = httpx.URL(f"{settings.jev_base_url.rstrip('/')}/v1/models")
    async with http.open_transport() as transport:
        reply = await transport.send("GET", str(url), headers, max_bytes=2**20)
    if reply.status != httpx.codes.OK:
        return Finding("fail", f"{url.host} answered {reply.status}")
    return Finding("ok", f"{url.host} accepts the key")
