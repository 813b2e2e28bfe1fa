"""Enforce's signed checkpoints, and how far the record stage says it has stored each chain."""

import asyncio
from typing import NamedTuple

from aiokafka import ConsumerRecord
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from holdgate.connectors.kafka.clients import reading, records_until
from holdgate.connectors.kafka.connection import connection_options
from holdgate.connectors.keys import GRANT, Keys
from holdgate.schemas import jws
from holdgate.schemas.decisions import Checkpoint
from holdgate.schemas.errors import RefusedError, UnreachableError
from holdgate.schemas.settings import Settings
from holdgate.schemas.topics import Topic

RECORD_STAGE = "record"

_KAFKA_TIMEOUT_S = 20
_LATEST_OFFSETS = 10_000


def token_in(record: ConsumerRecord) -> str:
    value: bytes = record.value or b""
    return value.decode(errors="replace")


def genuine_checkpoint(token: str, settings: Settings, keys: Keys) -> Checkpoint | None:
    """None unless this gate's Enforce signed it as a checkpoint."""
    try:
        verified = jws.verify(token, keys.verifier(GRANT))
    except RefusedError:
        return None
    if verified.typ is not jws.TokenType.CHECKPOINT:
        return None
    checkpoint = Checkpoint.model_validate_json(verified.payload)
    return checkpoint if checkpoint.iss == settings.prefix else None


class FromKafka(NamedTuple):
    tokens: list[str]
    """The latest checkpoints of each partition, not yet verified."""
    stored_through: dict[int, int]
    """The last sequence number that the record stage has stored, by partition."""


async def read_from_kafka(settings: Settings) -> FromKafka:
    try:
        async with asyncio.timeout(_KAFKA_TIMEOUT_S):
            return FromKafka(await _latest_tokens(settings), await _stored_through(settings))
    except (KafkaError, TimeoutError) as error:
        raise UnreachableError(f"cannot read checkpoints from Kafka: {error!r}") from error


async def _latest_tokens(settings: Settings) -> list[str]:
    async with reading(settings, Topic.CHECKPOINTS, from_start=True) as consumer:
        partitions = list(consumer.assignment())
        starts = await consumer.beginning_offsets(partitions)
        ends = await consumer.end_offsets(partitions)
        for partition, end in ends.items():
            consumer.seek(partition, max(starts[partition], end - _LATEST_OFFSETS))
        return [token_in(record) async for record in records_until(consumer, ends.items())]


async def _stored_through(settings: Settings) -> dict[int, int]:
    admin = AIOKafkaAdminClient(**connection_options(settings))
    try:
        await admin.start()
        committed = await admin.list_consumer_group_offsets(settings.group(RECORD_STAGE))
    finally:
        await admin.close()
    return {
        source.partition: int(at.metadata)
        for source, at in committed.items()
        if source.topic == settings.topic(Topic.DECISIONS) and at.metadata.isdecimal()
    }
