import asyncio
import os

import pytest

from holdgate.connectors.jev import Jev
from holdgate.infra.jev_standin import Fault, JevStandIn
from holdgate.schemas.errors import SetupError
from holdgate.schemas.settings import Settings
from holdgate.schemas.verdicts import Silence
from tests.connectors.jev.prompts import QUESTIONS, prompt

KEY = "key-that-must-stay-private"
WHOLE_CALL_FAULTS = {
    Fault.TOO_LONG: (Silence.TOO_LONG, 1),
    Fault.BODY_TOO_LARGE: (Silence.TOO_LONG, 1),
    Fault.UNKNOWN_MODEL: (Silence.BAD_REQUEST, 1),
    Fault.BAD_QUESTION: (Silence.BAD_REQUEST, 1),
    Fault.BAD_ENCODING: (Silence.BAD_REQUEST, 1),
    Fault.UNSUPPORTED_ENCODING: (Silence.BAD_REQUEST, 1),
    Fault.INVALID_REQUEST: (Silence.BAD_REQUEST, 1),
    Fault.WRONG_KEY: (Silence.UNAUTHORIZED, 1),
    Fault.NO_KEY: (Silence.UNAUTHORIZED, 1),
    Fault.NO_CREDIT: (Silence.NO_CREDIT, 1),
    Fault.FIREWALL: (Silence.BLOCKED, 1),
    Fault.NOT_JSON: (Silence.BAD_REPLY, 1),
    Fault.REQUEST_TIMEOUT: (Silence.TIMEOUT, 2),
    Fault.RATE_LIMITED: (Silence.RATE_LIMITED, 2),
    Fault.OVERLOADED: (Silence.OVERLOADED, 2),
    Fault.BAD_GATEWAY: (Silence.SERVER_ERROR, 2),
    Fault.UNAVAILABLE: (Silence.SERVER_ERROR, 2),
    Fault.DISCONNECT: (Silence.UNREACHABLE, 2),
    Fault.CUT_SHORT: (Silence.UNREACHABLE, 2),
}


@pytest.fixture
async def stand_in():
    async with JevStandIn() as server:
        yield server


@pytest.fixture
async def jev(stand_in):
    settings = Settings(jev_api_key=KEY, jev_base_url=stand_in.url + "/")
    async with Jev.from_settings(settings) as client:
        yield client


def silent(cause):
    return dict.fromkeys(QUESTIONS, cause)


async def test_answers_come_in_the_order_of_the_question(stand_in, jev):
    stand_in.script = lambda _: {"asked": 0.9, "harm": 2, "effect": {"send": 0.8, "read": 0.2}}
    verdict = await jev.ask(prompt(), within_s=10)
    assert {name: [*each.probabilities.items()] for name, each in verdict.answers.items()} == {
        "asked": [("true", 0.9)],
        "harm": [("0", 0), ("1", 0), ("2", 1)],
        "effect": [("read", 0.2), ("write", 0), ("send", 0.8)],
    }
    assert (verdict.model, verdict.request_id[:4]) == ("jev-1.14.0", "req_")
    assert verdict.input_tokens > 300


@pytest.mark.parametrize("fault", WHOLE_CALL_FAULTS)
async def test_each_failure_has_a_name_and_logs_no_content(stand_in, jev, fault, caplog):
    cause, calls = WHOLE_CALL_FAULTS[fault]
    stand_in.fault = fault
    verdict = await jev.ask(prompt("private text"), within_s=10)
    assert (verdict.answers, verdict.unanswered, stand_in.calls) == ({}, silent(cause), calls)
    logged = str([vars(record) for record in caplog.records])
    assert cause in logged
    assert "private" not in logged


@pytest.mark.parametrize("fault", sorted(set(Fault) - {*WHOLE_CALL_FAULTS, Fault.HANG}))
async def test_a_bad_answer_costs_only_its_own_question(stand_in, jev, fault):
    stand_in.fault = fault
    verdict = await jev.ask(prompt(), within_s=10)
    cause = Silence.MISSING_ANSWER if fault is Fault.MISSING_ANSWER else Silence.BAD_ANSWER
    assert (verdict.unanswered, set(verdict.answers)) == ({"effect": cause}, {"asked", "harm"})


async def test_a_server_that_hangs_is_a_timeout(stand_in, jev):
    stand_in.fail_next(Fault.HANG)
    assert (await jev.ask(prompt(), within_s=0.2)).unanswered == silent(Silence.TIMEOUT)


async def test_a_passing_fault_is_retried(stand_in, jev):
    stand_in.fail_next(Fault.OVERLOADED)
    assert not (await jev.ask(prompt(), within_s=10)).unanswered
    assert stand_in.calls == 2


async def test_a_blocked_action_costs_the_others_nothing(stand_in, jev):
    stand_in.script = lambda body: Fault.FIREWALL if body["state"]["call"] == "odd" else {}
    blocked = await asyncio.gather(*(jev.ask(prompt("odd"), within_s=10) for _ in range(25)))
    assert all(verdict.unanswered == silent(Silence.BLOCKED) for verdict in blocked)
    assert not (await jev.ask(prompt(), within_s=10)).unanswered


async def test_a_long_state_is_sent_whole_and_gets_no_answer(stand_in, jev):
    text = "word " * 30_000
    assert (await jev.ask(prompt(text), within_s=10)).unanswered == silent(Silence.TOO_LONG)
    assert [body["state"] for body in stand_in.requests] == [{"call": text}]


@pytest.mark.parametrize("rate_limit", [0, 80])
@pytest.mark.parametrize(
    ("key", "state", "within_s", "cause"),
    [
        (None, "", 10, Silence.NO_KEY),
        (KEY, "", 0, Silence.TIMEOUT),
        (KEY, "\ud800", 10, Silence.BAD_REQUEST),
    ],
)
async def test_a_hopeless_call_is_not_made(stand_in, rate_limit, key, state, within_s, cause):
    async with Jev(api_key=key, base_url=stand_in.url, rate_limit=rate_limit) as jev:
        verdict = await jev.ask(prompt(state), within_s=within_s)
    assert (verdict.unanswered, stand_in.calls) == (silent(cause), 0)


async def test_asking_a_closed_client_does_not_raise(jev):
    await jev.aclose()
    assert (await jev.ask(prompt(), within_s=10)).unanswered == silent(Silence.UNREACHABLE)


@pytest.mark.parametrize(
    ("key", "url", "named"),
    [
        ("private\nkey", "http://127.0.0.1:1", "TYPESAFE_API_KEY"),
        (KEY, "127.0.0.1:1", "TYPESAFE_BASE_URL"),
        (KEY, "http://127.0.0.1:1/v1", "TYPESAFE_BASE_URL"),
    ],
)
def test_a_wrong_setting_is_named_at_start(key, url, named):
    with pytest.raises(SetupError, match=named) as raised:
        Jev(api_key=key, base_url=url, rate_limit=0)
    assert "private" not in str(raised.value)


@pytest.mark.skipif(
    not os.environ.get("HOLDGATE_TEST_JEV_KEY"), reason="HOLDGATE_TEST_JEV_KEY is not set"
)
async def test_live_jev_answers_each_type_of_question():
    key, url = os.environ["HOLDGATE_TEST_JEV_KEY"], Settings.model_fields["jev_base_url"].default
    async with Jev(api_key=key, base_url=url, rate_limit=1) as jev:
        verdict = await jev.ask(prompt("Mail the report to a customer"), within_s=10)
    assert (verdict.unanswered, verdict.model) == ({}, "jev-1.14.0")
