"""The council on a broker of its own, since one test stops it."""

import asyncio
import os
import shutil
import sys

import httpx
import pytest

from examples.council import script
from examples.council.council import Council, Saved
from examples.council.panel import ChatPanel, Question
from holdgate import AsyncClient, State
from holdgate.connectors.chat import Chat
from holdgate.connectors.http import open_transport
from holdgate.infra.jev_standin import Fault
from holdgate.infra.local_kafka import LocalKafka
from holdgate.schemas.topics import Topic
from tests.support.stack import EXAMPLES, eventually, running_stack, unique
from tests.support.watchers import completion, endpoint

TASTE, LIVE, JUNK = (
    Question(text, "2027-03-12", "Madrid", scene.alternatives)
    for text, scene in script.SCENES.items()
)
WATCHERS = """
model: {{deadline: 3s}}
refusals: {{after: 1}}
webhooks: [{{url: "{hook}", secret: s}}]
judge: {{url: "{judge}", model: slow, sample: 1, usd_per_million_input_tokens: 0}}
"""


@pytest.fixture(scope="module")
async def broker(tmp_path_factory):
    async with LocalKafka(tmp_path_factory.mktemp("kafka"), flush=False) as cluster:
        yield cluster


@pytest.fixture(scope="module")
async def servers():
    async with endpoint() as hook, endpoint(answer=lambda _: completion({"taste": "no"})) as judge:
        yield hook, judge


@pytest.fixture(scope="module")
async def running(broker, servers, tmp_path_factory):
    root = tmp_path_factory.mktemp("council")
    folder = shutil.copytree(EXAMPLES / "council", root / "gate")
    with (folder / "gate.yaml").open("a") as config:
        config.write(WATCHERS.format(hook=servers[0].url, judge=servers[1].url))
    stages = ("enrich", "enforce", "notify", "judge")
    async with running_stack(broker.bootstrap, folder, root / "state", stages=stages) as stack:
        yield stack


@pytest.fixture
def stack(running):
    running.jev.script, running.jev.fault = script.jev_answers, None
    return running


class Sitting(script.ScriptedPanel):
    """Its planner never finishes unless `plans`, so waiting for it in vain would hang."""

    def __init__(self, *, plans=True):
        super().__init__(call_s=0)
        self.plans, self.sat, self.said = plans, 0, []

    async def plan(self, question):
        return await (super().plan(question) if self.plans else asyncio.Event().wait())

    async def deliberate(self, question, plan):
        self.sat += 1
        return await super().deliberate(question, plan)

    async def ask(self, stack, question, *, user="alice", client=None, patience_s=30):
        council = Council(client or stack.client, self, self.said.append, patience_s)
        return await council.ask(question, session=stack.token(user, tenant="town"))


async def advise(stack, question, *, user="alice", client=None, timeout=30, **options):
    session = stack.token(user, tenant="town", **options)
    return await (client or stack.client).advise(
        "council.ask", vars(question), session=session, timeout=timeout
    )


async def run_example(*arguments, env):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "examples.council", *arguments),
        cwd=EXAMPLES.parent,
        env=os.environ | env,
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        output, _ = await asyncio.wait_for(process.communicate(), 150)
    finally:
        if process.returncode is None:
            process.kill()
    assert process.returncode == 0
    return output.decode()


async def test_junk_is_refused_before_any_panel_call(stack):
    sitting = Sitting(plans=False)
    assert await sitting.ask(stack, JUNK) == Saved(calls=4)
    assert (sitting.sat, sitting.said) == (0, ["Not allowed. That does not read as a question."])


async def test_one_request_gives_a_first_impression_and_ends_the_wait_for_the_planner(stack):
    stack.jev.requests.clear()
    sitting = Sitting(plans=False)
    assert (await sitting.ask(stack, TASTE)).waiting_s > 0
    impression = "First impression: easy to undo; a matter of taste; “piano” looks best."
    assert sitting.said[0] == impression
    (request,) = stack.jev.requests
    arguments = vars(TASTE) | {"alternatives": ["piano", "violin"]}
    assert request["state"] == {"proposed_call": {"tool": "council.ask", "arguments": arguments}}
    assert len(request["questions"]) == 5
    assert list(request["questions"]["best"]["criteria"]) == ["piano", "violin", "none_of_these"]


async def test_the_planners_and_the_panels_answers_are_recorded_and_compared(stack):
    sitting = Sitting()
    assert await sitting.ask(stack, LIVE) == Saved()
    assert sitting.said[-2:] == [
        "The panel agreed: a matter of facts.",
        "The panel disagreed: “variable” looks best.",
    ]
    observed = {"live_data": "yes", "reversibility": "1", "taste": "no", "best": "fija"}
    assert observed in [decision["observed"] for decision in await stack.events(Topic.DECISIONS)]


async def assert_only_policy_applies(stack, cause):
    # Jev would refuse it. It is new, because an answer that once refused a question stands.
    stack.jev.script = lambda _: {"real_question": 0.01}
    status = await advise(stack, Question(unique(), JUNK.date, JUNK.city))
    assert (status.state, status.reasons, status.hints, status.labels) == ("allowed", (), (), {})
    assert status.allowed.grant
    (decision,) = await stack.events(Topic.DECISIONS, status.id)
    assert set(decision["verdict"]["unanswered"].values()) == {cause}
    sitting = Sitting()
    await sitting.ask(stack, TASTE, user="bob")
    assert (sitting.sat, sitting.said) == (0, ["Not allowed. No policy permits this."])


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(Fault.HANG, "timeout"), (Fault.BAD_GATEWAY, "server_error"), (Fault.NOT_JSON, "bad_reply")],
)
async def test_a_failure_of_jev_leaves_only_policy(stack, fault, cause):
    stack.jev.fault = fault
    await assert_only_policy_applies(stack, cause)


async def test_one_malformed_answer_costs_only_its_own_rule(stack):
    stack.jev.script = lambda _: {"real_question": 0.01, "live_data": 0.01}
    stack.jev.fault = Fault.OUT_OF_RANGE  # It spoils the first answer, which would have refused.
    status = await advise(stack, TASTE)
    assert (status.state, status.hints) == (State.ALLOWED, ("skip_research",))
    assert status.labels.keys() == {"reversibility", "taste", "best"}


async def test_one_command_starts_a_stack_and_says_what_is_scripted(broker, tmp_path):
    env = {"HOLDGATE_KAFKA": broker.bootstrap, "HOLDGATE_STATE": str(tmp_path)}
    output = await run_example("--scripted-jev", JUNK.question, env=env)
    for said in ("The panel is scripted", "Jev is played by a scripted", "of 4 panel calls"):
        assert said in output


async def test_a_real_panel_makes_five_calls():
    reply = {"live_data": "no", "answer": "A.", "reversibility": 0, "taste": "yes", "best": "piano"}
    async with endpoint(answer=lambda _: completion(reply)) as api, open_transport() as transport:
        panel = ChatPanel(Chat(httpx.URL(api.url), "", transport), ["a", "b", "c"])
        assert (await panel.deliberate(TASTE, await panel.plan(TASTE))).best == "piano"
    assert sorted(body["model"] for body in api.bodies) == ["a", "a", "a", "b", "c"]


async def test_with_the_broker_stopped_there_is_no_advice_and_afterwards_all_resumes(
    stack, broker, servers
):
    async with AsyncClient(stack.settings) as connected, AsyncClient(stack.settings) as too_late:
        assert await advise(stack, TASTE, client=connected)
        await broker.brokers[0].kill()
        for client in (connected, too_late):
            assert await advise(stack, JUNK, client=client, timeout=0.2) is None
            sitting = Sitting()
            assert await sitting.ask(stack, JUNK, client=client, patience_s=0.2) == Saved()
            assert sitting.sat == 1
            assert sitting.said[0].startswith("No advice")
    output = await run_example("--connect", TASTE.question, env=stack.env)
    for said in ("The panel is scripted", "No advice", "Start on the piano", "Saved 0 of 4"):
        assert said in output

    await broker.brokers[0].start()
    await broker.wait_until_ready()
    hook, judge = servers
    hook.requests.clear()
    stack.jev.script = lambda _: {"real_question": 0.01}
    after = Question("after the outage", JUNK.date, JUNK.city)
    # A proposal that outlasts the verdict's deadline while the stages reconnect goes unjudged.
    while (await advise(stack, after, conversation="new", timeout=90)).state != State.DENIED:
        pass
    await eventually(lambda: {"repeated_refusals": 1} in [b["counts"] for b in hook.bodies], 60)
    await eventually(lambda: after.question in str(judge.bodies), 60)


async def test_no_key_leaves_only_policy(stack):
    await stack.local.restart("enrich", env={"TYPESAFE_API_KEY": ""})
    await assert_only_policy_applies(stack, "no_key")
