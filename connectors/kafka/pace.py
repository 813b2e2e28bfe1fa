"""Batching that costs a quiet system nothing."""

import asyncio
import time

_BUSY_PER_S = 750
_LONGEST_BEAT_PER_S = 1100
_WINDOW_S = 0.2
# A broker that takes this long is saturated at whatever rate, and small requests are why.
_SLOW_REQUEST_S = 0.03
_LONGEST_RELIEF_S = 0.25


class Pace:
    """A request costs both ends as much as dozens of records, so under load they share a beat.

    Kafka's own linger would add its whole length to every delay, however light the load.
    """

    def __init__(self, *, longest_beat_s: float) -> None:
        self._longest_beat_s = longest_beat_s
        self._per_s = 0.0
        self._request_s = 0.0
        self._count = 0
        self._counting_since = time.monotonic()
        self._beat: asyncio.Event | None = None

    def took(self, request_s: float) -> None:
        """A running mean, which one slow request does not move far."""
        self._request_s += (
            min(max(request_s, 0), _SLOW_REQUEST_S + 2 * self._request_s) - self._request_s
        ) / 8

    def count(self, records: int) -> None:
        now = time.monotonic()
        self._count += records
        if (elapsed_s := now - self._counting_since) > _WINDOW_S:
            self._per_s = self._count / elapsed_s
            self._count, self._counting_since = 0, now

    async def gather(self) -> None:
        """Returns at once unless under load, and then with all others at the next beat."""
        self.count(1)
        if self._beat is None or self._beat.is_set():
            if not (beat_s := self.beat_s()):
                return
            self._beat = asyncio.Event()
            asyncio.get_running_loop().call_later(beat_s, self._beat.set)
        await self._beat.wait()

    def beat_s(self) -> float:
        """How long records should gather before the next request."""
        if self._per_s > _LONGEST_BEAT_PER_S:
            return self._longest_beat_s  # Requests are slow for their size, and need no relief.
        # Unless requests overlap, the broker is merely far away and there is nothing to gather.
        if self._request_s > _SLOW_REQUEST_S and self._per_s * self._request_s > 1:
            return min(2 * self._request_s, _LONGEST_RELIEF_S)
        share = (self._per_s - _BUSY_PER_S) / (_LONGEST_BEAT_PER_S - _BUSY_PER_S)
        return self._longest_beat_s * max(share, 0)
