"""The broker's time, which every deadline and expiry is measured in."""

import time


class BrokerClock:
    """The local clock, corrected by the append times that the broker reports.

    A worker whose own clock is off would otherwise find every record stale, or none.
    """

    def __init__(self) -> None:
        self._offset_ms = 0

    def now_ms(self) -> int:
        return time.time_ns() // 1_000_000 + self._offset_ms

    def observe(self, *, sent_ms: int, appended_ms: int) -> None:
        """An append happens between the send and now. If it seems not to, this clock is wrong."""
        now_ms = self.now_ms()
        # A send that began before an earlier correction has a `sent_ms` from the old clock.
        if appended_ms > now_ms or (appended_ms < sent_ms <= now_ms):
            self._offset_ms += appended_ms - now_ms
