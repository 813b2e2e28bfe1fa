"""This machine's time. Whatever decides an action goes by the broker's: see `kafka.clock`."""

import time


def now_ms() -> int:
    return time.time_ns() // 1_000_000
