"""Batching that costs a quiet system nothing."""

import asyncio
import time

# Well below what a worker can do unbatched, or it could never reach the rate at which it batches.
_BUSY_PER_S = 150
_LONGEST_BEAT_PER_S = 1000
_WINDOW_S = 0.2


class Pace:
    """A request costs both ends as much as dozens of records, so under load they share a beat.

    Kafka's own linger would add its whole length to every delay, however light the load.
    """

    def __init__(self, *, longest_beat_s: float) -> None:
        self._longest_beat_s = longest_beat_s
        self._per_s = 0.0
        self._count = 0
        self._counting_since = time.monotonic()
        self._beat: asyncio.Event | None = None

    async def gather(self, records: int = 1) -> None:
        """Returns at once unless the rate is high, and then with all others at the next beat."""
        now = time.monotonic()
        self._count += records
        if (elapsed_s := now - self._counting_since) > _WINDOW_S:
            self._per_s = self._count / elapsed_s
            self._count, self._counting_since = 0, now
        if self._per_s <= _BUSY_PER_S:
            return
        if self._beat is None or self._beat.is_set():
            self._beat = asyncio.Event()
            beat_s = self._longest_beat_s * min(self._per_s / _LONGEST_BEAT_PER_S, 1)
            asyncio.get_running_loop().call_later(beat_s, self._beat.set)
        await self._beat.wait()
