"""The broker's time, which every deadline and expiry is measured in."""

import time


class BrokerClock:
    """The monotonic clock, set by the append times that the broker reports.

    A worker whose own clock is off would otherwise find every record stale, or none, and one
    whose clock jumps would expire all that is waiting. The wall clock is only the first guess.
    """

    def __init__(self) -> None:
        self.is_set = False
        self._offset_ms = (time.time_ns() - time.monotonic_ns()) // 1_000_000

    def now_ms(self) -> int:
        return time.monotonic_ns() // 1_000_000 + self._offset_ms

    def observe(self, *, sent_ms: int, appended_ms: int) -> None:
        """An append happens between the send and now. If it seems not to, this clock is wrong."""
        if appended_ms < 0:
            return  # The broker recognized a retry, but no longer knew when it had first come.
        self.is_set = True
        now_ms = self.now_ms()
        # A send that began before an earlier correction has a `sent_ms` from the old clock.
        if appended_ms > now_ms or (appended_ms < sent_ms <= now_ms):
            self._offset_ms += appended_ms - now_ms
