"""The notify stage on real Kafka, posting to real HTTP servers."""

import asyncio
import base64
import socket

import pytest
import standardwebhooks

from holdgate.connectors import webhooks
from holdgate.connectors.http import open_transport
from holdgate.connectors.wall_clock import now_ms
from holdgate.consumers import judge, notify
from holdgate.schemas.decisions import ForReviewers
from holdgate.schemas.errors import SetupError
from holdgate.schemas.gate import Webhook
from holdgate.schemas.settings import Settings
from holdgate.schemas.topics import Topic
from tests.support.chains import decision
from tests.support.stack import PROCUREMENT, eventually
from tests.support.watchers import Watched, changed_gate, endpoint, watched

SECRET = "whsec_" + base64.b64encode(b"a secret for the tests alone").decode()


def hold(number, *, age_ms=0):
    held = decision(number, state="pending_review", owner="reviewer", at_ms=now_ms() - age_ms)
    return ForReviewers(decision=held)


def posting_to(*urls):
    return changed_gate(PROCUREMENT, webhooks=[{"url": url, "secret": SECRET} for url in urls])


def heard(receiver):
    return [event["id"] for body in receiver.bodies for event in body["events"]]


@pytest.fixture
async def reviews(kafka, tmp_path):
    async with watched(kafka, tmp_path) as found:
        yield found


async def test_a_reloaded_gate_gets_signed_messages_past_a_dead_and_a_broken_webhook(reviews):
    reviews.gate = posting_to()
    async with endpoint() as live, endpoint(answer=lambda _: None) as dead, reviews.worker(notify):
        reviews.gate = posting_to(dead.url, "${NOT_SET_ANYWHERE}", live.url)
        await reviews.send(Topic.REVIEWS, hold(1))
        await eventually(lambda: dead.requests and live.requests)
        await reviews.send(Topic.REVIEWS, hold(2), partition=1)
        await eventually(lambda: heard(live) == ["call-1", "call-2"])
        assert set(heard(dead)) == {"call-1"}
    headers, body = live.requests[0]
    assert standardwebhooks.Webhook(SECRET).verify(body, headers)["counts"] == {"held": 1}


@pytest.mark.parametrize("stage", [notify, judge], ids=["notify", "judge"])
async def test_a_stage_that_the_gate_does_not_use_never_connects(stage, tmp_path, caplog):
    nowhere = Watched(Settings(state=tmp_path), publisher=None)
    nowhere.gate = posting_to()
    async with nowhere.worker(stage):
        await asyncio.sleep(0.05)
    assert not caplog.records


async def test_forged_and_replayed_records_are_not_announced_by_any_worker(reviews):
    first = hold(1)

    async def announce(number):
        await reviews.send(Topic.REVIEWS, hold(99), stamped=False)
        await reviews.send(Topic.REVIEWS, first, hold(98, age_ms=600_000), hold(number))
        await eventually(lambda: f"call-{number}" in heard(receiver))

    async with endpoint() as receiver:
        reviews.gate = posting_to(receiver.url)
        async with reviews.worker(notify) as leaving:
            await announce(2)
            async with reviews.worker(notify):
                await announce(3)
                leaving.stopping.set()
                await announce(4)
    assert heard(receiver) == ["call-1", "call-2", "call-3", "call-4"]


@pytest.mark.parametrize(
    ("statuses", "tries", "taken"),
    [([503, 429, 204], 3, True), ([500] * 9, 5, False), ([404], 1, False), ([302], 1, False)],
)
async def test_retries_are_bounded_and_keep_the_id(monkeypatch, statuses, tries, taken):
    monkeypatch.setattr(webhooks, "RETRY_PAUSES_S", (0.001,) * 4)
    answers = iter(statuses)
    async with endpoint(answer=lambda _: next(answers)) as server, open_transport() as transport:
        receiver = webhooks.Receiver(Webhook(url=server.url, secret="plain"), transport)
        assert await receiver.deliver("msg_1", b"{}") is taken
    assert [headers["webhook-id"] for headers, _ in server.requests] == ["msg_1"] * tries


async def test_a_failure_is_logged_without_the_address_which_is_a_credential(monkeypatch, caplog):
    monkeypatch.setattr(webhooks, "RETRY_PAUSES_S", (0.001,))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        webhook = Webhook(url=f"http://127.0.0.1:{closed.getsockname()[1]}/T0K3N", secret="s")
        async with open_transport() as transport:
            assert not await webhooks.Receiver(webhook, transport).deliver("msg_1", b"{}")
    assert "not delivered" in caplog.text
    assert "T0K3N" not in str([vars(record) for record in caplog.records])


@pytest.mark.parametrize(
    ("url", "secret", "problem"),
    [
        ("127.0.0.1/hook", "s", "http://"),
        ("http://127.0.0.1", " ", "empty"),
        ("http://127.0.0.1", "whsec_!", "base64"),
    ],
)
def test_a_bad_address_or_secret_is_named(url, secret, problem):
    with pytest.raises(SetupError, match=problem):
        webhooks.Receiver(Webhook(url=url, secret=secret), None)
