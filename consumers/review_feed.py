"""Keeps a board up to date with the reviews topic."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from aiokafka import AIOKafkaConsumer, ConsumerRecord
from aiokafka.errors import KafkaError

from holdgate.connectors.kafka.clients import new_consumer, next_records, reading, running
from holdgate.connectors.runtime import Runtime
from holdgate.connectors.wall_clock import now_ms
from holdgate.consumers.review_board import Board
from holdgate.schemas.topics import Topic

log = logging.getLogger(__name__)

_FORGET_EVERY_S = 3600
_CATCH_UP_S = 5


class ReviewFeed:
    def __init__(
        self, runtime: Runtime, board: Board, consumer: AIOKafkaConsumer, probe: AIOKafkaConsumer
    ) -> None:
        self.board = board
        self._keys = runtime.keys
        self._consumer = consumer
        self._probe = probe

    async def follow(self) -> None:
        while True:
            try:
                self._take_in(await next_records(self._consumer))
            except KafkaError as error:
                log.warning("cannot read reviews", extra={"cause": repr(error)})
                await asyncio.sleep(1)
            await asyncio.sleep(0)  # A backlog must not starve the stages that share this loop.

    async def tidy(self) -> None:
        while True:
            self.board.forget_what_is_old(now_ms())
            await asyncio.sleep(_FORGET_EVERY_S)

    def _take_in(self, records: list[ConsumerRecord]) -> None:
        secret = self._keys.stage_secret()
        genuine = [
            r.value for r in records if secret.is_genuine(r.topic, r.partition, r.value, r.headers)
        ]
        if forged := len(records) - len(genuine):
            log.warning("ignored reviews without the stages' MAC", extra={"records": forged})
        self.board.take_in(genuine)

    async def catch_up(self, timeout_s: float | None = _CATCH_UP_S) -> None:
        """Waits for all that has been written. If time runs out, the board is merely behind."""
        with suppress(TimeoutError, KafkaError):
            async with asyncio.timeout(timeout_s):
                ends = await self._probe.end_offsets(list(self._consumer.assignment()))
                for partition, end in ends.items():
                    while await self._consumer.position(partition) < end:  # noqa: ASYNC110
                        await asyncio.sleep(0.005)


@asynccontextmanager
async def open_review_feed(runtime: Runtime) -> AsyncIterator[ReviewFeed]:
    # A commit shows on one topic before another, so whoever has seen a status may be ahead of the
    # committed end of this one. The probe asks for the uncommitted end, and reads no records.
    probe = new_consumer(runtime.settings, isolation_level="read_uncommitted")
    async with (
        reading(runtime.settings, Topic.REVIEWS, from_start=True) as consumer,
        running(probe),
    ):
        with closing(Board(runtime.gate)) as board:
            yield ReviewFeed(runtime, board, consumer, probe)
