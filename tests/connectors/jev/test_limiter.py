"""The schedule alone, then the whole client on an event loop whose clock is simulated."""

import asyncio
import itertools
import random
import selectors
from collections import Counter

import pytest

from holdgate.connectors.http import Reply
from holdgate.connectors.jev import Jev, client
from holdgate.connectors.jev.limiter import Schedule
from holdgate.schemas.verdicts import Prompt, Silence

RATE, SECONDS, DEADLINE_S = 40, 15, 1.5
PROMPT = Prompt(model="jev-1.14.0", state={}, questions={"q": {"type": "noul"}})
ANSWER = b'{"answers": {"q": {"type": "noul", "noul": 0.1}}}'


class SkippingSelector(selectors.SelectSelector):
    now = 1000.0

    def select(self, timeout=None):
        self.now += max(timeout, 1e-7)
        return []


class SimulatedLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.clock = SkippingSelector()
        super().__init__(self.clock)

    def time(self):
        return self.clock.now


class Service:
    def __init__(self):
        self.latency_s = 0.3
        self.refuse = lambda: None
        self.calls_at = []
        self.random = random.Random(1)

    async def send(self, *_, max_bytes):
        self.calls_at.append(asyncio.get_running_loop().time())
        if refusal := self.refuse():
            await asyncio.sleep(0.02)
            return refusal
        await asyncio.sleep(self.latency_s * self.random.uniform(0.7, 1.5))
        return Reply(200, {}, ANSWER)


@pytest.fixture
def service(monkeypatch):
    service = Service()
    monkeypatch.setattr(client, "open_transport", lambda: service)
    return service


@pytest.fixture
def jev(service):
    return Jev(api_key="key", base_url="http://127.0.0.1:1", rate_limit=RATE)


@pytest.fixture
def run():
    with asyncio.Runner(loop_factory=SimulatedLoop) as runner:
        yield runner.run


async def offer(jev, **rates):
    """Return the share of the limit that each tenant got in answers, while the load lasted."""
    loop = asyncio.get_running_loop()
    end, answered, draw = loop.time() + SECONDS, Counter(), random.Random(2)

    async def ask(tenant):
        deadline = loop.time() + DEADLINE_S
        verdict = await jev.ask(PROMPT, within_s=DEADLINE_S, tenant=tenant)
        assert loop.time() <= deadline
        answered[tenant] += bool(verdict.answers) and loop.time() <= end

    tenants, running_totals = list(rates), list(itertools.accumulate(rates.values()))
    async with asyncio.TaskGroup() as tasks:
        while loop.time() < end:
            await asyncio.sleep(draw.expovariate(running_totals[-1]))
            tasks.create_task(ask(*draw.choices(tenants, cum_weights=running_totals)))
    return {tenant: count / (RATE * SECONDS) for tenant, count in answered.items()}


def test_ten_times_the_limit_still_yields_the_limit(run, service, jev):
    assert run(offer(jev, acme=10 * RATE))["acme"] >= 0.95
    calls_at = service.calls_at
    most_in_a_second = RATE * 5 // 4
    assert min(b - a for a, b in zip(calls_at, calls_at[most_in_a_second:], strict=False)) > 1


@pytest.mark.parametrize("status", [429, 529])
@pytest.mark.parametrize("headers", [{}, {"retry-after": "5"}])
def test_a_storm_of_refusals_still_yields_the_limit(run, service, jev, status, headers):
    refusal = Reply(status, headers, b"")
    service.refuse = lambda: service.random.random() < 0.4 and refusal
    assert run(offer(jev, acme=5 * RATE))["acme"] >= 0.9


def test_a_service_that_refuses_everything_gets_no_more_than_the_limit(run, service, jev):
    service.refuse = lambda: Reply(529, {}, b"")
    assert run(offer(jev, acme=3 * RATE)) == {"acme": 0}
    assert len(service.calls_at) <= RATE * (SECONDS + DEADLINE_S + 0.25)


def test_a_loud_tenant_cannot_starve_a_quiet_one(run, jev):
    shares = run(offer(jev, loud=10 * RATE, quiet=RATE / 4))
    assert shares["quiet"] >= 0.2
    assert sum(shares.values()) >= 0.95


def test_overload_from_a_crowd_of_tenants_still_yields_the_limit(run, jev):
    shares = run(offer(jev, **{f"tenant{number}": RATE / 500 for number in range(5000)}))
    assert sum(shares.values()) >= 0.9


def test_a_burst_that_fits_its_deadline_is_answered_in_full(run, jev):
    async def burst():
        return await asyncio.gather(*(jev.ask(PROMPT, within_s=DEADLINE_S) for _ in range(RATE)))

    assert not any(verdict.unanswered for verdict in run(burst()))


def test_no_slot_goes_to_a_call_that_cannot_land_until_jev_may_be_fast_again(run, service, jev):
    for _ in range(10):
        run(jev.ask(PROMPT, within_s=DEADLINE_S))
    service.latency_s = 0.01
    assert run(jev.ask(PROMPT, within_s=0.1)).unanswered == {"q": Silence.TIMEOUT}
    assert len(service.calls_at) == 10
    run(asyncio.sleep(6))
    assert run(jev.ask(PROMPT, within_s=0.1)).answers


@pytest.mark.parametrize(("wait_ms", "calls"), [(700, 2), (1400, 1), (60_000, 1)])
def test_a_retry_waits_as_told_and_only_if_it_can_land(run, service, jev, wait_ms, calls):
    for _ in range(10):
        run(jev.ask(PROMPT, within_s=DEADLINE_S))
    service.calls_at.clear()
    service.refuse = lambda: Reply(429, {"retry-after-ms": str(wait_ms)}, b"")
    assert run(jev.ask(PROMPT, within_s=DEADLINE_S)).unanswered == {"q": Silence.RATE_LIMITED}
    assert len(service.calls_at) == calls
    assert all(b - a >= wait_ms / 1000 for a, b in itertools.pairwise(service.calls_at))


def test_a_full_schedule_evicts_from_the_longest_queue():
    schedule = Schedule(1, max_waiting=3)
    schedule.add("quiet", tenant="quiet", start_by=1)
    evicted = [schedule.add(at, tenant="loud", start_by=at) for at in (5, 6, 7, 8)]
    assert (evicted, schedule.waiting) == ([None, None, 5, 6], 3)


def test_calls_that_expired_or_gave_up_take_no_slot():
    schedule = Schedule(1)
    for call, start_by in {"expired": 1, "gone": 50, "first": 50, "second": 60, "last": 70}.items():
        schedule.add(call, tenant="acme", start_by=start_by)
    schedule.remove("gone", tenant="acme", start_by=50)
    assert list(schedule.release(10)) == [("expired", False), ("first", True), ("second", True)]
