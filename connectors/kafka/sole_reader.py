"""A consumer group in which one member reads every partition and the others stand by."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment
from aiokafka.errors import CommitFailedError, IllegalStateError

from holdgate.connectors.kafka.clients import new_consumer, poll, running
from holdgate.schemas.base import HOUR_MS
from holdgate.schemas.settings import Settings
from holdgate.schemas.topics import Topic

_STANDBY_POLL_MS = 200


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
        self.is_ours = False
        self.working: asyncio.Future[None] | None = None

    async def end(self) -> None:
        """A rebalance waits for this, so the work can still commit as it winds up."""
        self.is_ours = False
        if self.working:
            self.working.cancel()
            await asyncio.wait([self.working])

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        await self.end()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.is_ours = bool(assigned)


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
        max_poll_interval_ms=HOUR_MS,  # The work waits for slow services between its reads.
    )
    turns = _Turns()
    consumer.subscribe([settings.topic(topic)], listener=turns)
    async with running(consumer):
        try:
            while True:
                if turns.is_ours:
                    turns.working = asyncio.ensure_future(work(consumer))
                    await asyncio.wait([turns.working])
                    # Either error means that a rebalance overtook the work.
                    with suppress(asyncio.CancelledError, CommitFailedError, IllegalStateError):
                        turns.working.result()
                # A member that never polls is put out of its group.
                await poll(consumer, wait_ms=_STANDBY_POLL_MS)
        finally:
            await turns.end()
