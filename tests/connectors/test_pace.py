import asyncio
from types import SimpleNamespace

import pytest

from holdgate.connectors.kafka import pace as pace_module
from holdgate.connectors.kafka.pace import Pace


async def waits(pace, records=1):
    gathering = asyncio.create_task(pace.gather(records))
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


async def test_a_slow_broker_makes_them_gather_but_one_slow_request_does_not(clock):
    pace = Pace(longest_beat_s=0.001)
    pace.took(5)
    assert not await waits(pace)
    for _ in range(20):
        pace.took(0.04)
    assert await waits(pace)
