"""The judge stage: a slower model answers Jev's questions again. It changes no decision.

One worker reads at a time. Before each round of calls it commits its offsets together with the
most that those calls can cost, so no crash, restart or second worker spends anything twice.
"""

import asyncio
import logging
from collections import deque
from functools import partial

from holdgate.connectors.judges import JudgeModel, open_judge
from holdgate.connectors.kafka.feed import Feed, Item
from holdgate.connectors.kafka.publisher import Publisher
from holdgate.connectors.runtime import Runtime
from holdgate.connectors.wall_clock import now_ms
from holdgate.consumers.following import finishing, follow, serve_each
from holdgate.rules.second_opinion import Referral, Spend, observations, refer
from holdgate.schemas.base import DAY_MS
from holdgate.schemas.decisions import Decision
from holdgate.schemas.gate import Judge
from holdgate.schemas.topics import Topic

log = logging.getLogger(__name__)

_GRACE_S = 5.0
CONCURRENT_CALLS = 8
OLDEST_MS = DAY_MS
"""An older backlog would use up today's allowance on verdicts that nobody is waiting for."""


async def run(runtime: Runtime) -> None:
    await serve_each(runtime, lambda config: filter(None, [config.judge]), partial(_serve, runtime))


async def _serve(runtime: Runtime, judge: Judge) -> None:
    def read(value: bytes) -> tuple[Referral, int] | None:
        decision = Decision.model_validate_json(value)
        if decision.at_ms < now_ms() - OLDEST_MS:
            return None
        referral = refer(runtime.gate(), judge, decision)
        return (referral, decision.at_ms) if referral else None

    async with open_judge(judge) as model:

        async def work(feed: Feed[Referral]) -> None:
            async with Publisher(runtime.settings) as publisher:
                await _Rounds(runtime, judge, model, feed, publisher).run()

        await follow(runtime, Topic.DECISIONS, "judge", read, work)


class _Rounds:
    """Round after round of calls, for as long as this worker is the reader."""

    def __init__(
        self,
        runtime: Runtime,
        judge: Judge,
        model: JudgeModel,
        feed: Feed[Referral],
        publisher: Publisher,
    ) -> None:
        self._keys = runtime.keys
        self._judge = judge
        self._model = model
        self._feed = feed
        self._publisher = publisher
        self._spend = Spend.model_validate(feed.note)
        self._waiting: deque[Item[Referral]] = deque()
        self._warned_on_day = 0

    async def run(self) -> None:
        while True:
            if not self._waiting:
                self._waiting += await self._feed.poll()
            self._spend = self._spend.as_of(now_ms())
            await finishing(self._round(), grace_s=_GRACE_S)

    async def _round(self) -> None:
        calls, reserved_usd = self._next_calls()
        await self._commit(self._spend.plus(reserved_usd))
        costs_usd = await asyncio.gather(*map(self._ask, calls))
        self._spend = self._spend.plus(sum(costs_usd))
        await self._commit(self._spend)

    def _next_calls(self) -> tuple[list[Item[Referral]], float]:
        calls: list[Item[Referral]] = []
        reserved_usd = 0.0
        while self._waiting and len(calls) < CONCURRENT_CALLS:
            most_usd = self._model.most_tokens(self._waiting[0].event.prompt).cost_usd(self._judge)
            if self._spend.usd + reserved_usd + most_usd <= self._judge.usd_per_day:
                calls.append(self._waiting.popleft())
                reserved_usd += most_usd
            elif calls:
                break  # It may fit once these have cost less than their worst.
            else:
                self._waiting.popleft()
                self._warn_of_cap()
        return calls, reserved_usd

    async def _ask(self, item: Item[Referral]) -> float:
        """Returns what it cost."""
        opinion = await self._model.ask(item.event)
        for observation in observations(self._judge, item.event, opinion, now_ms()):
            await self._publisher.send_stamped(
                Topic.OBSERVATIONS,
                observation.to_bytes(),
                partition=item.source.partition,
                secret=self._keys.stage_secret(),
            )
        return opinion.billed.cost_usd(self._judge)

    async def _commit(self, spend: Spend) -> None:
        await self._feed.commit(spend.model_dump(), but_for=self._waiting)

    def _warn_of_cap(self) -> None:
        if self._warned_on_day != self._spend.day:
            self._warned_on_day = self._spend.day
            about = {"spent_usd": self._spend.usd, "usd_per_day": self._judge.usd_per_day}
            log.warning("skipping verdicts that could take the judge over its cap", extra=about)
