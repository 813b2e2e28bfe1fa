"""Saturating load over Kafka, for Holdgate and the OPA consumer alike.

It shares the cores with what it measures, so it sends prepared batches and parses no JSON.
"""

import asyncio
import os
import time
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from aiokafka import AIOKafkaProducer
from aiokafka.producer.message_accumulator import BatchBuilder

from benchmarks.compare.meter import BenchError, Figures, Meter, Window
from holdgate.connectors.kafka.clients import new_producer, next_records, reading, running
from holdgate.schemas.settings import Settings
from holdgate.schemas.topics import Topic

_BATCH = 64
_MAX_BATCH_BYTES = 4 * 2**20
_POLL_S = 0.02
_SILENCE_S = 60
_STATE = b'"state":"'

# What is in flight follows the rate: as many actions as are answered in this time. No stage
# starves, and the wait for a verdict stays inside its deadline of 1.5 s.
_BACKLOG_S = 1.0
_TRIPS_TO_AN_OUTCOME = 3
_RATE_OVER_S = 1.6
_LEAST_IN_FLIGHT = 12 * _BATCH


@dataclass(frozen=True)
class Saturated:
    figures: Figures
    answers: dict[bytes, bytes]
    """The status that ended each action, by id. Every action that was sent has one."""


def state_of(status: bytes) -> bytes:
    start = status.index(_STATE) + len(_STATE)
    return status[start : status.index(b'"', start)]


async def saturate(
    settings: Settings,
    proposals: Sequence[bytes],
    window: Window,
    pids: Mapping[str, int],
    *,
    counted: Collection[bytes],
    passing: Collection[bytes] = (),
) -> Saturated:
    """An action ends at its first state outside `passing`, and counts if that is in `counted`."""
    async with (
        running(new_producer(settings, max_batch_size=_MAX_BATCH_BYTES)) as producer,
        reading(settings, Topic.STATUS, from_start=False) as statuses,
    ):
        batches = _batches(producer, proposals)
        meter = Meter(window, {**pids, "load": os.getpid()})
        flight = _Flight(_BACKLOG_S * (_TRIPS_TO_AN_OUTCOME if passing else 1))
        answers: dict[bytes, bytes] = {}
        deliveries = []
        sent = done = 0
        while (sending := meter.keep_going(done, is_last=not batches)) or len(answers) < sent:
            room = flight.limit(len(answers)) - (sent - len(answers))
            for _ in range(min(room // _BATCH, len(batches)) if sending else 0):
                batch, partition = batches.popleft(), len(deliveries) % settings.partitions
                sent += batch.record_count()
                topic = settings.topic(Topic.PROPOSED)
                deliveries.append(await producer.send_batch(batch, topic, partition=partition))
            await asyncio.sleep(_POLL_S)
            for record in await next_records(statuses, wait_ms=100):
                if record.key not in answers and (state := state_of(record.value)) not in passing:
                    answers[record.key] = record.value
                    done += state in counted
        await asyncio.gather(*deliveries)
    return Saturated(meter.figures(), answers)


def _batches(producer: AIOKafkaProducer, proposals: Sequence[bytes]) -> deque[BatchBuilder]:
    batches: deque[BatchBuilder] = deque()
    for start in range(0, len(proposals), _BATCH):
        batches.append(batch := producer.create_batch())
        for proposal in proposals[start : start + _BATCH]:
            if batch.append(key=None, value=proposal, timestamp=None) is None:
                raise BenchError("the proposals are too large for a batch")
    return batches


class _Flight:
    def __init__(self, backlog_s: float) -> None:
        self._backlog_s = backlog_s
        self._answered_by = deque([(time.perf_counter(), 0)])

    def limit(self, answered: int) -> int:
        now, history = time.perf_counter(), self._answered_by
        if answered > history[-1][1]:
            history.append((now, answered))
        elif now - history[-1][0] > _SILENCE_S:
            raise BenchError(f"no action was answered for {_SILENCE_S} s")
        while len(history) > 1 and history[1][0] < now - _RATE_OVER_S:
            history.popleft()
        since, before = history[0]
        rate = (answered - before) / max(now - since, self._backlog_s)
        return max(_LEAST_IN_FLIGHT, round(rate * self._backlog_s))
