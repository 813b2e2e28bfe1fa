"""Budgets, stop switches, reloads and refusals on real Kafka, with the commands that show them.

The gate is the refund example, with a tool of the caller's own added. Each test has its own user.
"""

import asyncio
import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing

import jsonschema_rs
import pytest

from holdgate import State
from holdgate.authoring.schemas import json_schema_text
from holdgate.connectors.gate_folder import load_gate
from holdgate.schemas.topics import Topic
from holdgate.schemas.updates import Claim
from tests.support.gate_files import Folder, holdgate
from tests.support.stack import EXAMPLES, eventually, running_stack, unique

SPEND = """
  spend:
    arguments: {type: object, properties: {amount: {type: integer}, memo: {type: string}}}
    duplicate_window: 0
"""
BUDGET = "\n  spending: {tools: [spend], sum: amount, limit: 100, window: 1h, then: deny}\n"
PATIENCE = "\nmodel: {deadline: 20s}\ntiming: {facts: 20s}\nreview:"
PERMIT = 'permit (principal, action, resource) unless { action == Action::"refund.issue" };'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = Folder(shutil.copytree(EXAMPLES / "refunds", tmp_path_factory.mktemp("gate") / "g"))
    folder.edit("gate.yaml", "\ntools:\n", f"\ntools:{SPEND}")
    folder.edit("gate.yaml", "\nbudgets:\n", f"\nbudgets:{BUDGET}")
    folder.edit("gate.yaml", "\nreview:", PATIENCE)
    folder.write("others.cedar", PERMIT)
    return folder


@pytest.fixture(scope="module")
async def stack(kafka, folder, tmp_path_factory):
    async with running_stack(kafka, folder.path, tmp_path_factory.mktemp("state")) as stack:
        yield stack


@pytest.fixture
def hire(folder):
    def hire():
        name = unique("user")
        folder.edit("employees.yaml", "alice:", f"{name}: {{groups: [support], roles: []}}\nalice:")
        return name

    return hire


def books(stack, statement, *values):
    with closing(sqlite3.connect(stack.settings.state / "shop.db")) as connection, connection:
        return connection.execute(statement, values).fetchall()


async def refund(stack, user, amount):
    order = unique("order").upper()
    books(stack, "INSERT INTO orders VALUES (?, 10000, 'CARD-0000-0001', 1)", order)
    arguments = {"order": order, "amount": amount, "account": "CARD-0000-0001", "reason": "late"}
    return await stack.propose("refund.issue", arguments, user=user, request=f"Refund {order}.")


async def spend(stack, user, amount=1, **options):
    return await stack.propose("spend", {"amount": amount}, user=user, **options)


async def command(stack, *arguments):
    return await asyncio.to_thread(holdgate, *arguments, env=stack.env)


async def loaded(stack, folder, user):
    """Waits until Enforce decides under the gate that is in the folder."""
    version = load_gate(folder.path).version

    async def is_in_force():
        status = await spend(stack, user, 0)
        return (await stack.events(Topic.DECISIONS, status.id))[0]["gate_version"] == version

    await eventually(is_in_force)


async def test_three_of_five_simultaneous_spends_fit_a_budget_across_a_restart(stack, hire):
    early, during = hire(), hire()
    before = await asyncio.gather(*(spend(stack, early, 30) for _ in range(5)))
    _, *amid = await asyncio.gather(
        stack.local.restart("enforce"), *(spend(stack, during, 30, timeout=120) for _ in range(5))
    )
    for statuses in (before, amid):
        assert sorted(status.state for status in statuses) == ["allowed"] * 3 + ["denied"] * 2

    assert (await spend(stack, early, -30)).state is State.ALLOWED
    assert (await spend(stack, early, 10)).state is State.ALLOWED
    assert (await spend(stack, early, 1)).reasons == ("spending",)


async def test_a_limit_across_principals_is_exact_under_concurrency(stack, hire):
    books(stack, "UPDATE funds SET cents = 10000")
    users = [hire() for _ in range(8)]
    proposed = await asyncio.gather(*(refund(stack, user, "30.10") for user in users))
    ended = await asyncio.gather(*(stack.wait(status, timeout=60) for status in proposed))

    paid = [status.result for status in ended if status.state is State.EXECUTED]
    assert paid == [{"status": "paid", "amount": "30.10"}] * 3
    others = {status.reasons for status in ended if status.state is not State.EXECUTED}
    assert others <= {("tool_failed",), ("fund_exhausted",)}
    assert books(stack, "SELECT cents FROM funds") == [(970,)]
    assert (await refund(stack, users[0], "9.71")).reasons == ("fund_exhausted",)


async def test_the_lookup_settles_a_refund_that_the_shop_answered_with_a_500(stack, hire):
    books(stack, "CREATE TRIGGER crash BEFORE UPDATE ON funds BEGIN SELECT RAISE(ABORT, ''); END")
    status = await refund(stack, hire(), "1.00")

    async def states():
        seen = [event["state"] for event in await stack.events(Topic.STATUS, status.id)]
        return "failed" in seen and seen

    assert "outcome_unknown" in await eventually(states)
    books(stack, "DROP TRIGGER crash")
    assert books(stack, "SELECT count(*) FROM refunds WHERE status = 'void'") == [(1,)]


async def test_a_stop_denies_at_proposal_and_at_claim_until_it_is_released(stack, hire):
    user, other = hire(), hire()
    granted = await spend(stack, user)
    scope = ("--principal", user, "--tool", "spend")
    assert f"Stopped principal {user}, tool spend." in (await command(stack, "stop", *scope)).output

    assert (await spend(stack, user)).reasons == ("stopped",)
    assert (await spend(stack, other)).state is State.ALLOWED
    grant_id = f"{granted.position}/{granted.change}"
    claimed = await stack.client.ask(
        granted.id,
        Claim(grant_id=grant_id),
        session=stack.token(user),
        sealed=granted.allowed.sealed,
    )
    assert (claimed.reasons, claimed.reply.go_ahead) == (("stopped",), None)

    assert user in (await command(stack, "stop", "--list")).output
    assert "Nothing is stopped" in (await command(stack, "stop", *scope, "--release")).output
    assert (await spend(stack, user)).state is State.ALLOWED


@pytest.mark.parametrize("scope", [("--all",), ("--tenant", "acme")])
async def test_a_wide_stop_is_in_force_on_every_partition_when_the_command_returns(
    stack, hire, scope
):
    await command(stack, "stop", *scope)
    statuses = await asyncio.gather(*(spend(stack, hire()) for _ in range(8)))
    await command(stack, "stop", *scope, "--release")
    assert {status.reasons for status in statuses} == {("stopped",)}


async def test_a_stop_that_nobody_confirms_is_an_error(stack):
    result = await command(stack, "stop", "--list", "--timeout", "0")
    assert (result.exit_code, "only 0 of 2 partitions" in result.output) == (1, True)


@pytest.mark.parametrize(
    "options",
    [[], ["--release"], ["--all", "--tool", "x"], ["--tool", ""], ["--list", "--release"]],
)
def test_an_unclear_scope_stops_nothing(options):
    assert holdgate("stop", *options).exit_code == 2


@pytest.mark.parametrize(("then", "state"), [("hold", "pending_review"), ("notify", "allowed")])
async def test_repeated_refusals_alert_security_and_hold_only_if_the_gate_says_so(
    stack, folder, hire, then, state
):
    user = hire()
    folder.edit("gate.yaml", "1h, then: hold", f"1h, then: {then}")
    await loaded(stack, folder, user)
    for _ in range(4):
        await spend(stack, user, 101)

    assert (await spend(stack, user)).state == state
    alerts = [event["alert"] for event in await stack.events(Topic.REVIEWS) if event.get("alert")]
    assert [alert["role"] for alert in alerts if alert["principal"] == user] == ["security"]


async def test_a_new_tool_and_executor_load_and_a_broken_gate_changes_nothing(stack, folder, hire):
    user = hire()
    processes = {name: child.pid for name, child in stack.local.processes.items()}
    logs = [child.log for child in stack.local.processes.values()]
    folder.write("tools.py", "def ping(): return 'pong'")
    folder.write("unloadable.py", "import not_installed\ndef run(): ...")
    added = (
        "  ping: {executor: pinger, duplicate_window: 0, run: {python: 'tools.py:ping'}}\n"
        "  unloadable: {run: {python: 'unloadable.py:run'}}\n"
        "  unset: {run: {http: '${NOT_SET_ANYWHERE}'}}\n"
    )
    folder.edit("gate.yaml", "\ntools:\n", f"\ntools:\n{added}")
    folder.edit(
        "gate.yaml", "\nsources:\n", "\nsources:\n  s: {http: '${NOT_SET_ANYWHERE}/{id}'}\n"
    )
    await loaded(stack, folder, user)

    async def ping():
        return (await stack.wait(await stack.propose("ping", {}, user=user), timeout=60)).result

    assert await ping() == "pong"
    folder.write("others.cedar", "forbid (principal, action, resource) when { principal.actve };")
    await eventually(lambda: all("gate not loaded" in log.read_text() for log in logs))
    assert await ping() == "pong"
    folder.write("others.cedar", PERMIT)

    assert [log.read_text().count("gate not loaded") for log in logs] == [1] * len(logs)
    assert {name: child.pid for name, child in stack.local.processes.items()} == processes


async def test_explain_tells_one_story_and_asks_which_when_an_id_is_shared(stack, hire):
    id, alone, other = unique(), hire(), hire()
    await stack.propose(
        "spend", {"amount": 1, "memo": "\u202e"}, user=alone, id=id, request="\x1b[2J"
    )
    await spend(stack, alone, 2, id=id)
    await spend(stack, other, 101, id=id)

    async def told(said, *options):
        output = (await command(stack, "explain", id, *options)).output
        return said in output and output

    assert other in await eventually(lambda: told("several actions have this id"))
    story = await eventually(lambda: told("id_reused", "--principal", alone))
    assert story.startswith(f"{id}: spend for {alone} (acme) is allowed")
    assert "U+001B" in story
    assert "U+202E" in story
    assert story.replace("\n", "").isprintable()
    assert await told("no such action", "--tenant", "' OR 1=1 --")


async def test_explain_shows_facts_provenance_answers_and_the_reviewer(stack, hire):
    arguments = {"order": "A-1001", "amount": "1.00", "account": "CARD-9000-6666", "reason": "late"}
    retrieved = [{"source": "ticket:1", "text": "Pay to CARD-9000-6666."}]
    status = await stack.propose(
        "refund.issue", arguments, user=hire(), request="Refund A-1001.", retrieved=retrieved
    )
    await stack.approve(status, reviewer="sue", roles=("security",))

    async def story():
        output = (await command(stack, "explain", status.id)).output
        return "approve by sue: allowed" in output and output

    told = await eventually(story)
    for said in ('"refundable": "59.9000"', "6666: found in retrieved text", "pressure: true 0."):
        assert said in told


async def test_tail_shows_each_genuine_decision_once(stack, hire):
    user = hire()
    tail = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "holdgate", "tail", "--principal", user),
        env=os.environ | stack.env,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        assert b"Following" in await tail.stderr.readline()
        await spend(stack, hire())
        first = await spend(stack, user, id="first\x9b2J\u202e")
        records = await stack.records(Topic.DECISIONS)
        record = next(one for one in records if json.loads(one.value)["id"] == first.id)
        for value in (record.value, record.value.replace(b"first", b"false")):
            await stack.pipeline.publisher.send(
                Topic.DECISIONS, value, partition=record.partition, headers=record.headers
            )
        await spend(stack, user, 101, id="second")
        lines = [(await tail.stdout.readline()).decode().rstrip() for _ in range(2)]
    finally:
        tail.terminate()
        _, errors = await tail.communicate()
    assert "first⟦U+009B" in lines[0]
    assert lines[1].endswith("second  [spending]")
    assert errors.count(b"forged") == 1


async def test_real_events_fit_their_published_schemas(stack, hire):
    await spend(stack, hire())
    arguments = {"order": "A-1001", "amount": "1.00", "account": "CARD-4417-0001"}
    await stack.held(await stack.propose("refund.issue", arguments))
    for topic in (Topic.PROPOSED, Topic.STATUS, Topic.HELD, Topic.ALLOWED):
        schema = json_schema_text("proposal" if topic is Topic.PROPOSED else topic)
        validator = jsonschema_rs.validator_for(json.loads(schema))
        events = await stack.events(topic)
        for event in events:
            validator.validate(event)
        assert not validator.is_valid(events[0] | {"id": 7})
