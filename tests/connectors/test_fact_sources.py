import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from holdgate.connectors.fact_sources import FactSources
from holdgate.connectors.http import open_transport
from holdgate.schemas.actions import Key
from holdgate.schemas.gate import GateConfig

ALICE = Key(tenant="acme", principal="alice", id="1")
REPLIES = {
    "good": lambda: web.json_response({"version": 7, "open": True, "secret": "s"}),
    "gone": lambda: web.Response(status=404),
    "broken": lambda: web.Response(status=500),
    "forbidden": lambda: web.Response(status=403),
    "moved": lambda: web.Response(status=302, headers={"location": "/acme/good"}),
    "html": lambda: web.Response(text="<html>"),
    "null": lambda: web.json_response(None),
    "mistyped": lambda: web.json_response({"version": 7, "open": "false"}),
    "unversioned": lambda: web.json_response({"open": True}),
    "huge": lambda: web.Response(body=b" " * 2_000_000),
}


def sources(folder, transport=None, timeout="5s", **source):
    source = {"attributes": {"open": "boolean"}, "version": "version"} | source
    config = GateConfig(
        name="g",
        tenants=["acme"],
        principal="s",
        sources={"s": source},
        tools={},
        timing={"facts": timeout},
    )
    facts = FactSources(config, folder, transport)

    async def fetch(*ids):
        return list((await facts.fetch(ALICE, [("s", id) for id in ids])).values())

    return fetch


@pytest.fixture
async def service(tmp_path):
    asked = []

    async def handle(request):
        asked.append(request.raw_path)
        return REPLIES.get(request.path.rpartition("/")[2], REPLIES["gone"])()

    async with RawTestServer(handle) as server, open_transport() as transport:
        url = f"{server.make_url('/')}{{tenant}}/{{id}}?as={{principal}}"
        yield sources(tmp_path, transport, http=url), asked


async def test_a_record_keeps_its_version_and_only_its_declared_attributes(service):
    fetch, asked = service
    (fact,) = await fetch("good", "good")
    assert (fact.status, fact.version, fact.attributes) == ("found", "7", {"open": True})
    assert asked == ["/acme/good?as=alice"]


async def test_only_a_404_means_that_a_record_does_not_exist(service):
    statuses = {fact.id: fact.status for fact in await service[0](*REPLIES)}
    assert statuses == dict.fromkeys(REPLIES, "unavailable") | {"good": "found", "gone": "missing"}


async def test_an_argument_cannot_steer_the_url(service):
    fetch, asked = service
    await fetch("../admin", "a?as=root#", "{tenant}", "%2e%2e", "//other.example/", "..", ".", "")
    assert sorted(asked) == sorted(
        f"/acme/{id}?as=alice"
        for id in [
            "..%2Fadmin",
            "a%3Fas%3Droot%23",
            "%7Btenant%7D",
            "%252e%252e",
            "%2F%2Fother.example%2F",
        ]
    )


async def test_a_header_replaces_the_default_and_sheds_a_secrets_line_break(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "secret\n")
    seen = []

    async def handle(request):
        seen.append((request.headers.getall("accept"), request.headers["authorization"]))
        return REPLIES["good"]()

    headers = {"Accept": "application/vnd.crm+json", "Authorization": "Bearer ${TOKEN}"}
    async with RawTestServer(handle) as server, open_transport() as transport:
        url = f"{server.make_url('/')}{{id}}"
        await sources(tmp_path, transport, http=url, headers=headers)("a")
    assert seen == [(["application/vnd.crm+json"], "Bearer secret")]


async def test_lookups_run_at_the_same_time(tmp_path):
    (tmp_path / "facts.py").write_text(
        "import threading\n"
        "all_here = threading.Barrier(5)\n"
        "def get(id, tenant, principal):\n"
        "    all_here.wait(4)\n"
        "    return {'version': id, 'open': principal == 'alice'}\n"
    )
    facts = await sources(tmp_path, python="facts.py:get")(*"abcde")
    assert [(fact.version, fact.attributes["open"]) for fact in facts] == [
        (v, True) for v in "abcde"
    ]


async def test_a_function_that_hangs_or_raises_is_unavailable_and_quotes_nothing(tmp_path):
    (tmp_path / "facts.py").write_text(
        "import asyncio\n"
        "async def get(id, **_):\n"
        "    await asyncio.sleep(60 if id == 'slow' else 0)\n"
        "    raise KeyError('password=hunter2')\n"
    )
    fetch = sources(tmp_path, timeout="200ms", python="facts.py:get")
    facts = await asyncio.wait_for(fetch("slow", "bad"), 30)
    assert [fact.detail for fact in facts] == ["timed out", "raised KeyError"]


async def test_a_function_cannot_cancel_its_caller_but_the_caller_can_be_cancelled(tmp_path):
    (tmp_path / "facts.py").write_text(
        "import asyncio\n"
        "async def get(id, **_):\n"
        "    await asyncio.sleep(60 if id == 'slow' else 0)\n"
        "    raise SystemExit if id == 'exit' else asyncio.CancelledError\n"
    )
    fetch = sources(tmp_path, python="facts.py:get")
    facts = await fetch("cancel", "exit")
    assert [fact.detail for fact in facts] == ["raised CancelledError", "raised SystemExit"]
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(fetch("slow"), 0.05)


async def test_a_version_made_of_fields_ignores_the_others(tmp_path):
    fetch, versions = sources(tmp_path, file="r.json", version=["open"]), []
    for record in ('"open": true, "views": 1', '"open": true, "views": 20', '"open": false'):
        (tmp_path / "r.json").write_text(f'{{"a": {{{record}}}}}')
        versions += [fact.version for fact in await fetch("a")]
    assert versions[0] == versions[1] != versions[2]


async def test_a_lookup_never_takes_a_look_at_the_file_from_before_it_began(tmp_path):
    fetch = sources(tmp_path, file="r.json", version=None)

    async def edit_and_look_up(turns_later, is_open):
        for _ in range(turns_later):
            await asyncio.sleep(0)
        (tmp_path / "r.json").write_text(f'{{"a": {{"open": {is_open}}}}}')
        [fact] = await fetch("a")
        return fact.attributes["open"]

    for turns in range(4):
        _, later = await asyncio.gather(
            edit_and_look_up(0, "true"), edit_and_look_up(turns, "false")
        )
        assert later is False
