"""Shares a rate limit between calls that have deadlines.

`Schedule` and `Latency` hold the logic and are told the time. `Limiter` runs a schedule on the
event loop.
"""

import asyncio
from bisect import bisect_left, insort
from collections import OrderedDict
from collections.abc import Iterator
from operator import itemgetter
from typing import Generic, TypeVar

MAX_WAITING = 10_000
BURST_S = 0.25
"""An idle limiter saves up this many seconds' worth of slots."""

Call = TypeVar("Call")
_start_by = itemgetter(0)
_REFUNDS_PER_ANSWER = 1.5
"""One would only break even when half are refused, and bad luck would then cost answers."""


class Latency:
    """Moving averages of how long an answer takes, and of how much that varies."""

    _WEIGHT = 0.2
    # Calls that look hopeless are not made, so only forgetting can reveal that Jev is fast again.
    _MEMORY_S = 5.0

    def __init__(self) -> None:
        self._average_s = 0.0
        self._deviation_s = 0.0
        self._observed_at = 0.0

    def expected_s(self, now: float) -> float:
        return self._average_s if now - self._observed_at < self._MEMORY_S else 0.0

    def cautious_s(self, now: float) -> float:
        """A time that nearly every answer beats."""
        expected_s = self.expected_s(now)
        return expected_s + 4 * self._deviation_s if expected_s else 0.0

    def observe(self, took_s: float, now: float) -> None:
        expected_s = self.expected_s(now)
        self._average_s = expected_s + self._WEIGHT * (took_s - expected_s)
        self._deviation_s += self._WEIGHT * (abs(took_s - expected_s) - self._deviation_s)
        self._observed_at = now


class Schedule(Generic[Call]):
    """A token bucket, and a queue for each tenant. Tenants take turns.

    A tenant's most urgent call goes first while the backlog is short enough for it to wait out.
    Past that, some calls must fail anyway, and the one with the most time left goes first:
    serving in order would spend every slot on a call that is about to expire.
    """

    def __init__(self, rate: float, *, max_waiting: int = MAX_WAITING) -> None:
        self.waiting = 0
        self._rate = rate
        self._max_waiting = max_waiting
        # Over one, or each late wake-up would lose the part of a slot that accrued meanwhile.
        self._burst = max(2.0, rate * BURST_S)
        self._slots = self._burst
        self._filled_at = 0.0
        self._refunds = 0.0
        self._queues: OrderedDict[str, list[tuple[float, Call]]] = OrderedDict()

    def take(self, now: float) -> bool:
        """Take a slot if there is one that nobody is waiting for."""
        if self.waiting or self.next_slot_in_s(now) > 0:
            return False
        self._slots -= 1
        return True

    def add(self, call: Call, *, tenant: str, start_by: float) -> Call | None:
        """Queue a call. When full, evict and return the longest queue's most nearly expired."""
        insort(self._queues.setdefault(tenant, []), (start_by, call), key=_start_by)
        self.waiting += 1
        if self.waiting <= self._max_waiting:
            return None
        return self._pop(max(self._queues, key=lambda name: len(self._queues[name])), 0)

    def remove(self, call: Call, *, tenant: str, start_by: float) -> None:
        """Forget a call that gave up, if it is still queued."""
        queue = self._queues.get(tenant, [])
        for index in range(bisect_left(queue, start_by, key=_start_by), len(queue)):
            if queue[index][0] > start_by:
                return
            if queue[index][1] is call:
                self._pop(tenant, index)
                return

    def release(self, now: float) -> Iterator[tuple[Call, bool]]:
        """Yield the calls that leave the queue now, each with whether it got a slot."""
        while self.waiting and self.next_slot_in_s(now) == 0:
            tenant, queue = next(iter(self._queues.items()))
            slack_s = queue[0][0] - now
            if slack_s < 0:
                yield self._pop(tenant, 0), False
                continue
            overloaded = self.waiting / self._rate > slack_s
            self._slots -= 1
            self._queues.move_to_end(tenant)
            yield self._pop(tenant, -1 if overloaded else 0), True

    def next_slot_in_s(self, now: float) -> float:
        self._slots = min(self._burst, self._slots + (now - self._filled_at) * self._rate)
        self._filled_at = now
        return max(0.0, (1 - self._slots) / self._rate)

    def answered(self) -> None:
        self._refunds = min(self._refunds + _REFUNDS_PER_ANSWER, max(2 * self._rate, 10.0))

    def turned_away(self) -> None:
        """Give back the slot of a call that the server refused unread.

        Answers pay for these refunds, so a server that refuses up to half of all calls still
        yields the full rate of answers, and one that refuses all gets no extra traffic.
        """
        if self._refunds >= 1:
            self._refunds -= 1
            self._slots += 1

    def _pop(self, tenant: str, index: int) -> Call:
        queue = self._queues[tenant]
        _, call = queue.pop(index)
        self.waiting -= 1
        if not queue:
            del self._queues[tenant]
        return call


class Limiter:
    """Lets at most `rate` calls a second start. Times are the event loop's."""

    def __init__(self, rate: float) -> None:
        self.schedule: Schedule[asyncio.Future[bool]] = Schedule(rate)
        self._timer: asyncio.TimerHandle | None = None

    async def acquire(self, *, tenant: str, start_by: float) -> bool:
        """Take a free slot, or wait for one until `start_by` at the latest."""
        loop = asyncio.get_running_loop()
        if self.schedule.take(loop.time()):
            return True
        turn: asyncio.Future[bool] = loop.create_future()
        if evicted := self.schedule.add(turn, tenant=tenant, start_by=start_by):
            _settle(evicted, False)
        if self._timer is None:
            self._release(loop)
        expiry = loop.call_at(start_by, _settle, turn, False)
        try:
            return await turn
        finally:
            expiry.cancel()
            self.schedule.remove(turn, tenant=tenant, start_by=start_by)

    def _release(self, loop: asyncio.AbstractEventLoop) -> None:
        now = loop.time()
        for turn, granted in self.schedule.release(now):
            _settle(turn, granted)
        self._timer = None
        if self.schedule.waiting:
            # uvloop's clock ticks in milliseconds, and would spin on a shorter wait.
            wait_s = max(self.schedule.next_slot_in_s(now), 0.001)
            self._timer = loop.call_later(wait_s, self._release, loop)


def _settle(turn: asyncio.Future[bool], granted: bool) -> None:
    if not turn.done():
        turn.set_result(granted)
