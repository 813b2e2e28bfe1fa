"""Batching that costs a quiet system nothing."""

import asyncio
import time

_BUSY_PER_S = 300
_WINDOW_S = 0.2


class Pace:
    """A request costs both ends as much as dozens of records, so under load they share a beat.

    Kafka's own linger would add its whole length to every delay, however light the load.
    """

    def __init__(self, *, beat_s: float) -> None:
        self._beat_s = beat_s
        self._is_busy = False
        self._count = 0
        self._counting_since = time.monotonic()
        self._beat: asyncio.Event | None = None

    async def gather(self, records: int = 1) -> None:
        """Returns at once unless the rate is high, and then with all others at the next beat."""
        now = time.monotonic()
        self._count += records
        if (elapsed_s := now - self._counting_since) > _WINDOW_S:
            self._is_busy = self._count > _BUSY_PER_S * elapsed_s
            self._count, self._counting_since = 0, now
        if not self._is_busy:
            return
        if self._beat is None or self._beat.is_set():
            self._beat = asyncio.Event()
            asyncio.get_running_loop().call_later(-now % self._beat_s, self._beat.set)
        await self._beat.wait()
