"""The judge stage on real Kafka, over decisions that Enrich's and Enforce's own code made."""

import asyncio
import json

import pytest

from holdgate.connectors import judges
from holdgate.connectors.fact_sources import FactSources
from holdgate.connectors.jev import Jev
from holdgate.connectors.wall_clock import now_ms
from holdgate.consumers import judge
from holdgate.infra.jev_standin import JevStandIn
from holdgate.rules.second_opinion import Spend, Tokens, refer
from holdgate.schemas.actions import Action, Key
from holdgate.schemas.base import DAY_MS
from holdgate.schemas.observations import Observation
from holdgate.schemas.topics import Topic
from holdgate.streams.rehearsal import Rehearsal
from tests.support.stack import EXAMPLES, eventually, unique
from tests.support.watchers import changed_gate, completion, endpoint, watched

COUNCIL = EXAMPLES / "council"
ANSWERS = {"real_question": "yes", "live_data": "no", "reversibility": 1, "taste": "unsure"}
ANSWERS |= {"best": "tea"}


def with_band(config):
    config["questions"]["real_question"]["rules"]["not_a_question"]["uncertain"] = [0.1, 0.3]


def judged_by(url="", edit=with_band, **options):
    prices = {"url": url, "model": "slow", "sample": 1, "usd_per_million_input_tokens": 1}
    return changed_gate(COUNCIL, edit, judge=prices | options)


@pytest.fixture(scope="module")
async def jev():
    async with JevStandIn() as stand_in:
        yield stand_in


@pytest.fixture
async def decide(jev):
    async def decide(question="tea or coffee", *, real_question=0.9):
        gate = judged_by()
        jev.script = lambda _: {"real_question": real_question}
        rehearsal = Rehearsal(gate, FactSources(gate.config, COUNCIL, None), model, now_ms=now_ms())
        arguments = {"question": question, "date": "2027-01-02", "city": "Graz"}
        action = Action(
            key=Key(tenant="town", principal="alice", id=unique()),
            position=unique(),
            request="never sent to a model",
            tool="council.ask",
            arguments=arguments | {"alternatives": ["tea", "coffee"]},
        )
        return dict(rehearsal.enforce(await rehearsal.enrich_proposal(action)))[Topic.DECISIONS]

    async with Jev(api_key="test", base_url=jev.url, rate_limit=0) as model:
        yield decide


@pytest.fixture
async def topics(kafka, tmp_path):
    async with watched(kafka, tmp_path) as found:
        yield found


async def observed(topics, decision):
    """Every observation so far, once those of `decision` have come."""

    async def read():
        records = await topics.records(Topic.OBSERVATIONS)
        is_genuine = topics.keys.stage_secret().is_genuine
        assert all(is_genuine(r.topic, r.partition, r.value, r.headers) for r in records)
        found = [Observation.model_validate_json(record.value) for record in records]
        return sum(o.position == decision.position for o in found) == len(ANSWERS) and found

    return await eventually(read)


async def test_the_judge_gets_what_jev_got_once_whatever_is_replayed(topics, decide, jev):
    topics.gate = changed_gate(COUNCIL)
    first = await decide()
    sent_to_jev = jev.requests[-1]
    async with endpoint(answer=lambda _: completion(ANSWERS)) as chat:
        async with topics.worker(judge):
            topics.gate = judged_by(chat.url + "/v1/", api_key="k")
            await topics.send(Topic.DECISIONS, first)
            found = await observed(topics, first)
        async with topics.worker(judge):
            await topics.send(Topic.DECISIONS, await decide(), stamped=False)
            await topics.send(Topic.DECISIONS, first, last := await decide())
            await observed(topics, last)

    assert len(chat.requests) == 2
    headers, body = chat.requests[0]
    assert (headers["path"], headers["authorization"]) == ("/v1/chat/completions", "Bearer k")
    asked = json.loads(chat.bodies[0]["messages"][1]["content"])
    assert asked == {"state": sent_to_jev["state"], "questions": sent_to_jev["questions"]}
    assert b"alice" not in body
    assert {o.question: o.label for o in found} == ANSWERS | {"reversibility": "1"}
    assert sum(o.cost_usd for o in found) == pytest.approx(0.001)
    # `taste` has no rule: it is asked and recorded, and the action was allowed with no reason.
    (taste,) = (o for o in found if o.question == "taste")
    assert (taste.jev_label, taste.jev_probabilities) == ("no", {"true": 0.02})
    assert (first.state, first.reasons) == ("allowed", ())


async def test_neither_a_restart_nor_a_second_worker_multiplies_the_cap(topics, decide):
    """Two large questions fit under the cap. A small one, which is all but free, shows progress."""
    gate = judged_by("http://127.0.0.1")
    async with judges.open_judge(gate.config.judge) as model:
        prompt = refer(gate, gate.config.judge, await decide("x" * 4000)).prompt
        tokens = model.most_tokens(prompt).input
    cap_usd = (3 * tokens - 1000) / 1e6

    def answer(body):
        return completion(ANSWERS, tokens if "x" * 100 in str(body) else 1)

    async def offer_large_ones():
        for partition in (0, 1):
            large = [await decide("x" * 4000) for _ in range(3)]
            await topics.send(Topic.DECISIONS, *large, small := await decide(), partition=partition)
            found = await observed(topics, small)
        return found

    async with endpoint(answer=answer) as chat:
        topics.gate = judged_by(chat.url, usd_per_day=cap_usd)
        async with topics.worker(judge), topics.worker(judge):
            await offer_large_ones()
        async with topics.worker(judge):
            found = await offer_large_ones()
    assert sum("x" * 100 in str(body) for body in chat.bodies) == 2
    assert sum(o.cost_usd for o in found) <= cap_usd


def test_the_allowance_is_new_each_day_but_not_when_the_clock_goes_back():
    spend = Spend(day=5, usd=4)
    assert [spend.as_of(day * DAY_MS).usd for day in (4, 5, 6)] == [4, 4, 0]


async def test_the_sample_has_its_rate_and_all_that_is_inconclusive_has_rate_one(decide):
    gate = judged_by(sample=0.25)

    def rates(decision):
        copies = (decision.model_copy(update={"position": f"0-{n}-1"}) for n in range(1000))
        return [r.sampling_rate for c in copies if (r := refer(gate, gate.config.judge, c))]

    sampled = rates(await decide())
    assert set(sampled) == {0.25}
    assert 210 < len(sampled) < 290
    assert rates(await decide(real_question=0.2)) == [1.0] * 1000


async def test_a_repeated_verdict_and_questions_that_jev_never_saw_are_not_put(decide):
    def edit(config):
        config["questions"]["taste"]["instructions"] = "Reworded."
        config["questions"]["best"]["options_from"] = "city"

    gate, decision = judged_by(edit=edit), await decide()
    asked = refer(gate, gate.config.judge, decision).prompt.questions
    assert list(asked) == ["real_question", "live_data", "reversibility"]
    verdict = decision.verdict.model_copy(update={"input_tokens": 0, "latency_ms": 0})
    claimed = decision.model_copy(update={"cause": "claim", "verdict": verdict})
    assert refer(gate, gate.config.judge, claimed) is None


@pytest.mark.parametrize(
    ("reply", "labels", "billed"),
    [
        (completion('```json\n{"taste": "no", "best": "gin"}\n```'), {"taste": "no"}, 1000),
        (completion("I would rather not."), {}, 1000),
        (completion({"taste": "no"}) | {"usage": None}, {"taste": "no"}, "most"),
        ({"choices": []}, {}, "most"),
        (None, {}, "most"),
        (429, {}, 0),
    ],
)
async def test_a_bad_reply_gives_no_label_and_an_unknown_bill_counts_in_full(
    decide, monkeypatch, reply, labels, billed
):
    monkeypatch.setattr(judges, "TIMEOUT_S", 0.1 if reply is None else 30)
    async with endpoint(answer=lambda _: reply) as chat:
        gate = judged_by(chat.url)
        referral = refer(gate, gate.config.judge, await decide())
        async with judges.open_judge(gate.config.judge) as model:
            opinion = await model.ask(referral)
    assert opinion.labels == labels
    most = model.most_tokens(referral.prompt).input
    assert opinion.billed.input == (most if billed == "most" else billed)


@pytest.mark.parametrize("api", ["openai", "system_one"])
async def test_a_hang_up_counts_in_full_and_a_refused_connection_does_not(decide, api):
    async def hang_up(reader, writer):
        await reader.read(1)
        writer.close()

    server = await asyncio.start_server(hang_up, "127.0.0.1")
    gate = judged_by(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", api=api)
    referral = refer(gate, gate.config.judge, await decide())
    async with judges.open_judge(gate.config.judge) as model:
        async with server:
            assert (await model.ask(referral)).billed == model.most_tokens(referral.prompt)
        assert (await model.ask(referral)).billed == Tokens()


async def test_another_system_one_model_gives_probabilities_too(decide, jev):
    async with JevStandIn(model="other") as other:
        other.script = lambda _: {"taste": 0.65}
        gate = judged_by(other.url, api="system_one")
        async with judges.open_judge(gate.config.judge) as model:
            opinion = await model.ask(refer(gate, gate.config.judge, await decide()))
    assert other.requests == [jev.requests[-1] | {"model": "slow"}]
    assert (opinion.labels["taste"], opinion.probabilities["taste"]) == ("yes", {"true": 0.65})
