"""A consumer group in which one member reads every partition and the others stand by."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment
from aiokafka.errors import CommitFailedError, IllegalStateError

from holdgate.connectors.kafka.clients import new_consumer, running
from holdgate.connectors.runtime import until_first
from holdgate.schemas.base import HOUR_MS
from holdgate.schemas.settings import Settings
from holdgate.schemas.topics import Topic

log = logging.getLogger(__name__)


class _AllToOne(RoundRobinPartitionAssignor):  # type: ignore[misc]
    name = "holdgate-all-to-one"

    @classmethod
    def assign(cls, cluster: Any, members: Mapping[str, Any]) -> dict[str, Any]:
        reader = min(members)
        nothing = ConsumerProtocolMemberAssignment(cls.version, [], b"")
        everything: dict[str, Any] = super().assign(cluster, {reader: members[reader]})
        return dict.fromkeys(members, nothing) | everything


class _Turns(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self) -> None:
        self.over: asyncio.Event | None = None
        """Set when this member's turn ends. None while it has no turn."""

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        if self.over:
            self.over.set()
        self.over = None

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.over = asyncio.Event() if assigned else None


async def take_turns(
    settings: Settings,
    topic: Topic,
    group: str,
    work: Callable[[AIOKafkaConsumer], Awaitable[None]],
) -> None:
    """Starts `work` at each turn and cancels it at each rebalance. It must seek before it reads."""
    consumer = new_consumer(
        settings,
        group=settings.group(group),
        partition_assignment_strategy=(_AllToOne,),
        fetch_max_wait_ms=500,
        max_poll_interval_ms=HOUR_MS,  # The work waits for slow services between its reads.
    )
    turns = _Turns()
    consumer.subscribe([settings.topic(topic)], listener=turns)
    async with running(consumer):
        while True:
            if turns.over is None:
                # A member that never polls is put out of its group.
                await until_first(consumer.getmany(timeout_ms=1000), asyncio.sleep(0.2))
                continue
            try:
                await until_first(turns.over.wait(), work(consumer))
            except (CommitFailedError, IllegalStateError):
                log.info("overtaken by a rebalance", extra={"group": group})
                await asyncio.sleep(0.2)
