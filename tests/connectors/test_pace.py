import asyncio
from types import SimpleNamespace

import pytest

from holdgate.connectors.kafka import pace as pace_module
from holdgate.connectors.kafka.pace import Pace


async def waits(pace, records=1):
    pace.count(records)
    gathering = asyncio.create_task(pace.gather())
    await asyncio.sleep(0)
    has_waited = not gathering.done()
    await gathering
    return has_waited


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(pace_module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


async def test_records_gather_only_while_the_rate_is_high(clock):
    pace, seen = Pace(longest_beat_s=0.001), []
    for per_second in (80, 2000, 80):
        clock.now += 1
        seen.append(await waits(pace, per_second))
    assert seen == [False, True, False]


@pytest.mark.parametrize(
    ("requests_s", "per_second", "gathers"),
    [([0.04] * 20, 80, True), ([5], 80, False), ([0.04] * 20, 5, False)],
    ids=["a slow broker", "one slow request", "a distant broker and little to send"],
)
async def test_a_slow_broker_makes_them_gather_sooner(clock, requests_s, per_second, gathers):
    pace = Pace(longest_beat_s=0.001)
    for request_s in requests_s:
        pace.took(request_s)
    clock.now += 1
    assert await waits(pace, per_second) == gathers
