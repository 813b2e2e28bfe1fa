import asyncio
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from holdgate import Call, Executor, RefusedError, SetupError, State
from holdgate.connectors.keys import GRANT
from holdgate.consumers import execution
from holdgate.infra.processes import Child
from holdgate.schemas.events import Allowed
from holdgate.schemas.grants import verify_grant
from holdgate.schemas.topics import Topic
from holdgate.schemas.updates import Claim
from tests.support.stack import EXAMPLES, eventually, running_stack, unique

WORKSHOP = Path(__file__).with_name("workshop")
TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
posts = []


async def endpoint(request):
    posts.append((request.headers, body := await request.json()))
    if (then := body["arguments"]["then"]) == "hang up":
        request.transport.close()
    return web.json_response({"done": True}, status=int(then) if then.isdigit() else 200)


@pytest.fixture(scope="module")
async def stack(kafka, tmp_path_factory):
    state, stages = tmp_path_factory.mktemp("state"), ("enrich", "enforce", "execute")
    async with RawTestServer(endpoint) as server:
        env = {"ENDPOINT": str(server.make_url("/bump"))}
        async with running_stack(kafka, WORKSHOP, state, stages=stages, env=env) as stack:
            yield stack


@pytest.fixture
def counter():
    return unique("counter")


def effects(stack, counter):
    path = stack.settings.state / f"{counter}.effects"
    return path.read_text().split() if path.exists() else []


async def bump(stack, counter, then="return", tool="bump", **options):
    status = await stack.propose(tool, {"counter": counter, "then": then}, **options)
    return await stack.wait(status, timeout=60)


async def reaches(stack, status, state):
    async def check():
        now = await stack.client.status(status.id, session=stack.token())
        return now if now.state == state else None

    return await eventually(check, timeout=60)


async def test_the_tool_gets_defaults_and_the_judged_version(stack, counter):
    status = await stack.wait(await stack.propose("bump", {"counter": counter}))
    assert (status.state, status.result) == (State.EXECUTED, {"was": "0"})
    (allowed,) = await stack.events(Topic.ALLOWED, status.id)
    assert allowed["arguments"] == {"counter": counter, "then": "return"}


async def test_only_a_tool_that_says_so_has_failed(stack, counter):
    refused, broken = await bump(stack, counter, "refuse"), await bump(stack, counter, "break")
    assert (refused.state, refused.note) == (State.FAILED, "out of stock")
    assert (broken.state, broken.note) == ("outcome_unknown", "The tool raised ConnectionError.")


@pytest.mark.parametrize("then", ["StopIteration", "SystemExit"])
async def test_an_error_that_asyncio_cannot_carry_is_an_unknown_outcome(stack, counter, then):
    assert (await bump(stack, counter, then)).reasons == ("tool_unsure",)


def test_a_generator_cannot_be_a_tool():
    with pytest.raises(SetupError, match="generator"):
        Executor().tool("bump")(lambda: (yield))


@pytest.mark.parametrize(("then", "state"), [("break", "executed"), ("break early", "failed")])
async def test_a_lookup_settles_an_unknown_outcome(stack, counter, then, state):
    await reaches(stack, await bump(stack, counter, then, "bump.traceable"), state)
    assert len(effects(stack, counter)) == (state == "executed")


async def test_a_slow_tool_does_not_block_others(stack, counter):
    slow = [unique("counter") for _ in range(20)]
    waiting = await asyncio.gather(*(stack.propose("bump.slowly", {"counter": c}) for c in slow))
    assert (await bump(stack, counter)).state == State.EXECUTED
    assert not any(effects(stack, each) for each in slow)
    (stack.settings.state / "release.effects").touch()
    assert {s.state for s in await asyncio.gather(*map(stack.wait, waiting))} == {State.EXECUTED}


@pytest.mark.parametrize(
    ("then", "state"),
    [
        ("200", "executed"),
        ("409", "failed"),
        ("500", "outcome_unknown"),
        ("hang up", "outcome_unknown"),
    ],
)
async def test_an_http_tool_is_called_once_whatever_it_answers(stack, counter, then, state):
    posts.clear()
    status = await bump(stack, counter, then, "bump.remotely", traceparent=TRACEPARENT)
    ((headers, body),) = posts
    assert status.state == state
    assert (headers["traceparent"], len(headers["idempotency-key"])) == (TRACEPARENT, 32)
    assert body["resources"] == [{"source": "counter", "id": counter, "version": "0"}]


async def allowed_by_hand(stack, counter):
    status = await stack.propose("bump.by_hand", {"counter": counter})
    return Allowed(**(await eventually(lambda: stack.events(Topic.ALLOWED, status.id)))[0])


def grant_of(stack, allowed, executor="by_hand"):
    find_key = stack.keys.verifier(GRANT)
    return verify_grant(allowed, find_key, prefix=stack.settings.prefix, executor=executor)


async def test_a_grant_presented_with_another_call_runs_nothing(stack, counter):
    allowed, ran = await allowed_by_hand(stack, counter), []
    tampered = [
        {"arguments": allowed.arguments | {"counter": "another"}},
        {"arguments": allowed.arguments | {"bcc": "x@other.example"}},
        {"tool": "bump"},
        {"principal": "bob"},
        {"id": "another"},
        {"resources": ()},
        {"grant": allowed.grant[:-6] + "AAAAAA"},
    ]
    for change in tampered:
        forged = allowed.model_copy(update=change)
        with pytest.raises(RefusedError):
            grant_of(stack, forged)
        await stack.pipeline.publisher.send(Topic.ALLOWED, forged.to_bytes())
    uncanonical = allowed.model_copy(update={"arguments": {"counter": 2**53 + 1}}).to_bytes()
    for value in (b"{}", uncanonical):
        await stack.pipeline.publisher.send(Topic.ALLOWED, value)
    last = await allowed_by_hand(stack, unique("counter"))

    executor, stopping = Executor("by_hand", settings=stack.settings), asyncio.Event()

    @executor.tool("bump")
    @executor.tool("bump.by_hand")
    async def record(call: Call):
        ran.append(call.arguments)

    serving = asyncio.create_task(executor.serve(stopping=stopping))
    for each in (allowed, last):
        await reaches(stack, each, State.EXECUTED)
    stopping.set()
    await serving
    assert sorted(ran, key=str) == sorted([allowed.arguments, last.arguments], key=str)


def asking(stack, allowed, executor):
    def ask(claim):
        sign = stack.keys.signer(f"executor.{executor}")
        signed = stack.pipeline.signed(sign, allowed.key, claim, sealed=allowed.sealed)
        return stack.pipeline.ask(allowed.id, claim.nonce, signed)

    return ask


async def test_an_executor_cannot_claim_anothers_tool(stack, counter):
    allowed = await allowed_by_hand(stack, counter)
    status = await asking(stack, allowed, "notes")(Claim(grant_id=grant_of(stack, allowed).jti))
    assert (status.state, status.reply.refused) == (State.ALLOWED, "wrong_executor")


async def test_a_late_go_ahead_is_dropped(stack, counter, monkeypatch):
    monkeypatch.setattr(execution, "GO_AHEAD_LIFE_MS", 0)
    allowed, ran = await allowed_by_hand(stack, counter), []
    ask = asking(stack, allowed, "by_hand")
    late = await execution.claim(grant_of(stack, allowed), ask, stack.keys.verifier(GRANT))
    status = await ask(await execution.run_once(late, lambda: ran.append(1)))
    assert (status.state, status.reasons, ran) == (State.FAILED, ("go_ahead_late",), [])


async def test_the_manuals_executor_runs_and_stops_when_told(stack, tmp_path):
    script = [sys.executable, EXAMPLES / "mail_executor.py"]
    mailer = Child("mailer", script, log=tmp_path / "log", env=stack.env)
    await mailer.start()
    try:
        mail = {"to": ["bob@acme.example"], "subject": "Hello", "body": "Hello."}
        assert (await stack.wait(await stack.propose("email.send", mail))).result["message_id"]
    finally:
        await mailer.stop()
    assert (await mailer.wait(), mailer.log_tail(1)) == (0, "alice to bob@acme.example: Hello")


async def test_an_executor_in_javascript_speaks_the_protocol(stack, tmp_path):
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.skip("Node.js and npm are not installed")
    version = subprocess.check_output(["node", "--version"], text=True)  # noqa: ASYNC221
    if tuple(map(int, version[1:].split("."))) < (20, 19, 4):
        pytest.skip("its Kafka client needs Node.js 20.19.4 or later")
    for source in (EXAMPLES / "node-executor").glob("*.js*"):
        shutil.copy(source, tmp_path)
    install = ["npm", "ci", "--no-audit", "--no-fund", "--ignore-scripts"]
    await asyncio.to_thread(subprocess.run, install, cwd=tmp_path, check=True)

    env = stack.env | {
        "HOLDGATE_KAFKA": stack.settings.kafka,
        "HOLDGATE_KEYS": str(stack.keys.folder),
    }
    node = Child(
        "node", ["node", "executor.js", "notes"], log=tmp_path / "log", env=env, cwd=tmp_path
    )
    await node.start()
    try:
        text = "Grüße \U0001f600 \u2028 \x7f"
        status = await stack.propose("note.append", {"text": text, "weight": 1e-7})
        assert (await stack.wait(status, timeout=60)).state == State.EXECUTED
    finally:
        await node.kill()
        print(node.log_tail())
    assert json.loads((tmp_path / "notes").read_text()) == text


async def test_an_executor_that_dies_after_its_effect_leaves_one_effect(stack, counter):
    status = await stack.propose("bump", {"counter": counter, "then": "die"})
    await stack.local.processes["execute"].wait()
    # Its successors read both grants again. They run neither, and settle the one they can look up.
    traceable = unique("counter")
    other = await stack.propose("bump.traceable", {"counter": traceable, "then": "die"})

    assert (await reaches(stack, status, State.OUTCOME_UNKNOWN)).reasons == ("executor_silent",)
    retry = await stack.propose("bump", {"counter": counter, "then": "die"})
    assert (retry.state, retry.reasons) == (State.PENDING_REVIEW, ("possible_duplicate",))
    await reaches(stack, other, State.EXECUTED)
    assert (len(effects(stack, counter)), len(effects(stack, traceable))) == (1, 1)
