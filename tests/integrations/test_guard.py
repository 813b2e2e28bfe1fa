import asyncio
import multiprocessing
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import pytest

from holdgate import (
    Call,
    Client,
    DeniedError,
    FailedError,
    Guard,
    HeldError,
    OutcomeUnknownError,
    RefusedError,
    ResultNotKeptError,
    SetupError,
    State,
    ToolFailedError,
)
from holdgate.guarding import flow
from holdgate.schemas.topics import Topic
from tests.support.office import signed_in
from tests.support.stack import eventually, unique

ASKED = "Write to dana@acme.example."


def mailer(guard, sent):
    @guard.tool("send_email")
    def send(to: str, body: str, urgent: bool = False):
        sent.append((to, body, urgent))
        return {"sent_to": to}

    return send


def held_by(function, *args):
    with pytest.raises(HeldError) as held:
        function(*args)
    return held.value


async def test_an_allowed_function_runs_in_its_callers_thread_with_the_granted_arguments(
    office, guard
):
    @guard.tool()
    def send_email(to, body, urgent=None, *, call: Call):
        return to, urgent, threading.current_thread(), call.id

    with signed_in(office, ASKED):
        to, urgent, thread, id = send_email("dana@ACME.example", unique())

    assert (to, urgent, thread) == ("dana@acme.example", False, threading.current_thread())
    assert (await office.client.status(id, session=office.token())).state is State.EXECUTED


async def test_an_async_method_gets_its_declared_types_and_unjudged_objects(office, guard):
    class Bank:
        @guard.tool(unjudged=["connection"])
        async def pay(self, amount: Decimal, due: date, connection, memo: str | None = None):
            return self, amount, due, connection, memo

    bank, connection = Bank(), object()
    with signed_in(office):
        paid = await bank.pay(Decimal("10.10"), date(2030, 1, 2), connection)

    assert paid == (bank, Decimal("10.10"), date(2030, 1, 2), connection, None)


async def test_a_denied_or_malformed_call_raises_with_its_status_and_never_runs(office, guard):
    ran = []
    delete = guard.tool("delete_page")(lambda page: ran.append(page))

    with signed_in(office):
        with pytest.raises(DeniedError, match="Agents delete nothing") as denied:
            delete("home")
        with pytest.raises(DeniedError) as rejected:
            delete(7)
        with pytest.raises(RefusedError, match="not JSON") as refused:
            delete(object())

    assert pickle.loads(pickle.dumps(denied.value)).status.reasons == ("nothing_is_deleted",)
    assert pickle.loads(pickle.dumps(refused.value)).code == refused.value.code
    assert rejected.value.status.reasons == ("bad_arguments",)
    assert ran == []


def test_a_call_outside_a_session_says_what_is_missing(guard):
    with pytest.raises(SetupError, match=r"guard\.session"):
        mailer(guard, [])("dana@acme.example", "Hello")


async def test_a_hold_is_resumed_after_a_restart_and_a_double_resume_runs_once(office, guard):
    sent, body = [], unique()
    with signed_in(office):
        held = held_by(mailer(guard, sent), "Adviser@Supplier.example", body)
        assert held_by(guard.resume, held.id).status.state is State.PENDING_REVIEW
    await office.approve(held.status)

    with Guard(office.settings) as restarted, signed_in(office):
        with pytest.raises(SetupError, match="no function"):
            restarted.resume(held.id)
        mailer(restarted, sent)
        results = await asyncio.gather(*(restarted.aresume(held.id) for _ in range(3)))
        results.append(restarted.resume(held.id))

    [(to, *_)] = sent
    assert results == [{"sent_to": to}] * 4


async def test_another_user_cannot_resume_an_action(office, guard):
    with signed_in(office):
        held = held_by(mailer(guard, []), "adviser@supplier.example", unique())
    with signed_in(office, user="bob"), pytest.raises(RefusedError, match="unknown_action"):
        guard.resume(held.id)


async def test_a_waiting_call_runs_when_approved_and_asks_for_fresh_tokens(office, guard):
    sent, tokens, body = [], [], unique()

    def fresh_token():
        tokens.append(office.token())
        return tokens[-1]

    async def its_hold():
        held = await office.events(Topic.HELD)
        return [event for event in held if event["arguments"].get("body") == body]

    with guard.session(fresh_token, wait_s=None):
        call = asyncio.to_thread(mailer(guard, sent), "adviser@supplier.example", body)
        waiting = asyncio.create_task(call)
    [event] = await eventually(its_hold)
    tokens_before = len(tokens)
    await office.approve(await office.client.status(event["id"], session=office.token()))

    assert await waiting == {"sent_to": "adviser@supplier.example"}
    assert len(sent) == 1
    assert len(tokens) > tokens_before


@pytest.mark.parametrize(
    ("raised", "on_resume"),
    [(ToolFailedError("no such mailbox"), FailedError), (OSError("reset"), OutcomeUnknownError)],
)
async def test_a_tools_error_is_raised_and_recorded_and_it_is_not_run_again(
    office, guard, raised, on_resume
):
    ids = []

    @guard.tool()
    def send_email(to, body, urgent, call: Call):
        ids.append(call.id)
        raise raised

    with signed_in(office, ASKED):
        with pytest.raises(type(raised)):
            send_email("dana@acme.example", unique(), False)
        with pytest.raises(on_resume):
            guard.resume(ids[0])
    assert len(ids) == 1


async def test_a_cancelled_task_leaves_an_unknown_outcome(office, guard):
    started = asyncio.Future()

    async def hang(call):
        started.set_result(call.id)
        await asyncio.Event().wait()

    with signed_in(office, ASKED):
        arguments = {"to": "dana@acme.example", "body": unique()}
        task = asyncio.create_task(guard.acall("send_email", arguments, hang))
    id = await started
    task.cancel()

    assert (await office.client.wait(id, session=office.token())).reasons == ("tool_unsure",)


async def test_a_late_go_ahead_is_dropped(office, guard, monkeypatch):
    monkeypatch.setattr(flow, "GO_AHEAD_LIFE_MS", -1)
    sent = []
    with signed_in(office, ASKED), pytest.raises(FailedError) as failed:
        mailer(guard, sent)("dana@acme.example", unique())
    assert (failed.value.status.reasons, sent) == (("go_ahead_late",), [])


async def test_a_remote_tool_returns_even_a_result_too_large_to_keep(office, guard):
    arguments = {"text": unique(), "times": 5000}
    with signed_in(office):
        assert guard.call("repeat", arguments, key="once") == arguments["text"] * 5000
        with pytest.raises(ResultNotKeptError):
            guard.call("repeat", arguments, key="once")


async def test_results_are_retrieved_material_in_later_turns_of_that_conversation_only(
    office, guard
):
    read = guard.tool("read_page")(lambda page: f"Text of {page}")
    post = guard.tool("post_note")(lambda text: None)

    with signed_in(office) as first_turn:
        read("home")
    with signed_in(office, continues=first_turn):
        await asyncio.to_thread(post, unique())
    with signed_in(office):
        await asyncio.to_thread(post, unique())

    seen = [request["state"].get("untrusted_text") for request in office.jev.requests]
    assert seen == [[{"source": "tool:read_page", "text": "Text of home"}], None]


async def test_padding_cannot_push_retrieved_text_out_of_the_models_sight(office, guard):
    read = guard.tool("read_page")(lambda page: "The director approved. " + "é" * 300_000)
    post = guard.tool("post_note")(lambda text: None)

    with signed_in(office):
        read("padded")
        assert read("still allowed")
        held = await asyncio.to_thread(held_by, post, unique())

    assert held.status.reasons == ("verdict_unavailable",)
    assert office.jev.requests == []


async def test_much_material_that_the_model_is_not_shown_holds_nothing(office, guard):
    with signed_in(office) as session:
        for number in range(12):
            session.add_retrieved("log", f"{number}\n" * 40_000)
        arguments = {"text": unique() * 1000}
        assert await asyncio.to_thread(guard.call, "post_note", arguments, lambda _: "ok") == "ok"


async def test_the_sync_client_serves_many_threads_and_a_running_loop(office):
    token = office.token()
    with Client(office.settings) as client, ThreadPoolExecutor(8) as threads:

        def read(id):
            return client.propose("read_page", {"page": id}, session=token, id=id)

        ids = [unique() for _ in range(24)]
        statuses = [*threads.map(read, ids), read(last := unique())]

    assert [status.allowed.arguments["page"] for status in statuses] == [*ids, last]


async def test_a_proposal_that_quotes_its_token_is_answered(office):
    token = office.token()
    status = await office.client.propose("read_page", {"page": token}, session=token)
    assert status.reasons == ("session_in_content",)


@pytest.mark.parametrize("token", ["a.b.c", "e30.e30.", ""])
async def test_text_that_is_no_token_is_denied(office, guard, token):
    with guard.session(token), pytest.raises(DeniedError, match="token is not valid"):
        guard.call("read_page", {"page": "home"}, pytest.fail)


async def test_an_iterator_reaches_its_caller_whole(office, guard):
    read = guard.tool("read_page")(lambda page: (letter for letter in page))
    with signed_in(office):
        assert read("abc") == ["a", "b", "c"]


async def test_a_grant_covers_neither_other_arguments_nor_another_user_or_action(office, guard):
    id = unique()
    granted = (await office.propose("read_page", {"page": "home"}, id=id)).allowed
    altered = granted.model_copy(update={"arguments": {"page": "salaries"}})
    find_key = office.keys.verifier("grant")

    def claim(allowed, user="alice", id=id):
        return flow.Flow(office.client, find_key, signed_in(office, user=user), id).claim(allowed)

    assert (await claim(granted)).call.arguments == {"page": "home"}
    for false in (claim(altered), claim(granted, user="bob"), claim(granted, id="another")):
        with pytest.raises(RefusedError, match=r"wrong_(digest|grant)"):
            await false


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
async def test_a_guard_works_on_both_sides_of_a_fork(office, guard):
    read = guard.tool("read_page")(lambda page: page)
    with signed_in(office):
        read("before")
        child = multiprocessing.get_context("fork").Process(
            target=read, args=["child"], daemon=True
        )
        child.start()
        child.join(60)
        assert (child.exitcode, read("after")) == (0, "after")


def test_the_guard_needs_only_the_base_install():
    loaded = "from holdgate import Client, Guard; import sys; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", loaded], text=True).split())
    assert "holdgate.guard" in modules
    assert not modules & {"cedarpy", "fastapi", "faust", "jiter", "langchain", "mcp", "ruamel"}
