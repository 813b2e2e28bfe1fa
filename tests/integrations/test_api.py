import asyncio
import json
import re

import httpx
import pytest

from holdgate.schemas.topics import MAX_PROPOSAL_BYTES, Topic
from tests.support.stack import unique

ASKED = "Write to dana@acme.example."


@pytest.fixture(scope="module")
async def http(office_stack):
    url = office_stack.local.endpoints["api"]
    async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=90) as client:
        yield client


@pytest.fixture
def ask(http, office):
    tokens = {user: office.token(user, ASKED) for user in ("alice", "bob")}

    async def ask(path="", method="POST", *, user="alice", **options):
        headers = {"Authorization": f"Bearer {tokens[user]}"}
        return await http.request(method, f"/v1/actions{path}", headers=headers, **options)

    return ask


def mail(to="adviser@supplier.example", id=None):
    arguments = {"to": to, "body": unique()}
    return {"id": id or unique(), "request": ASKED, "tool": "send_email", "arguments": arguments}


async def test_a_long_poll_hears_of_approval_and_one_of_several_claims_wins(ask, office):
    id = (await ask(json=mail(id=unique("a/b é")))).json()["id"]
    assert (await ask(f"/{id}/claim")).json()["code"] == "wrong_state"
    timed_out = await ask(f"/{id}?wait_s=0.1", "GET")
    assert timed_out.json()["state"] == "pending_review"

    polling = asyncio.create_task(ask(f"/{id}?wait_s=60", "GET"))
    await office.approve(await office.client.status(id, session=office.token()))
    assert (await polling).json()["claimable"]

    claims = await asyncio.gather(*(ask(f"/{id}/claim") for _ in range(3)))
    assert sorted(claim.status_code for claim in claims) == [200, 409, 409]
    [go_ahead] = [claim.json() for claim in claims if claim.is_success]
    assert go_ahead["arguments"]["urgent"] is False

    report = {"grant_id": go_ahead["grant_id"], "outcome": "executed", "result": {"n": 1}}
    assert (await ask(f"/{id}/report", json=report | {"claim": "guessed"})).status_code == 409
    done = (await ask(f"/{id}/report", json=report | {"claim": go_ahead["claim"]})).json()
    assert (done["state"], done["result"]) == ("executed", {"n": 1})


async def test_a_caller_reaches_only_its_own_action_when_ids_are_the_same(ask):
    id = (await ask(json=mail())).json()["id"]
    report = {"json": {"grant_id": "any", "outcome": "executed"}}
    for others in (
        ask(f"/{id}", "GET", user="bob"),
        ask(f"/{id}/cancel", user="bob"),
        ask(f"/{id}/claim", user="bob"),
        ask(f"/{id}/report", user="bob", **report),
    ):
        assert (await others).status_code == 404

    alices_poll = asyncio.create_task(ask(f"/{id}?wait_s=60", "GET"))
    await ask(json=mail(id=id), user="bob")
    assert (await ask(f"/{id}/cancel", user="bob")).json()["principal"] == "bob"
    assert not alices_poll.done()
    await ask(f"/{id}/cancel")
    heard = (await alices_poll).json()
    assert (heard["principal"], heard["state"]) == ("alice", "cancelled")


async def test_a_remote_tools_result_comes_with_the_proposals_answer(ask):
    arguments = {"text": unique(), "times": 5000}
    proposal = {"id": unique(), "request": ASKED, "tool": "repeat", "arguments": arguments}
    answer = await ask("?wait_s=60", json=proposal)
    assert answer.json()["result"] == arguments["text"] * 5000


async def test_nothing_of_a_verdict_or_a_seal_is_returned(ask, office):
    arguments = {"text": unique()}
    proposal = {"id": unique(), "request": ASKED, "tool": "post_note", "arguments": arguments}
    answers = [await ask(json=proposal), await ask(f"/{proposal['id']}/claim")]

    assert office.jev.requests
    assert all(answer.is_success for answer in answers)
    assert not any(re.search(r"0\.\d|sealed|eyJ", answer.text) for answer in answers)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b'{"id": "d", "tool": "pay", "tool": "read_page", "arguments": {}}', "duplicate_key"),
        (b'{"id": "s", "session": "x", "tool": "pay", "arguments": {}}', "duplicate_key"),
        (b' {"id": "n", "tool": "pay", "arguments": {"amount": NaN}}', "bad_number"),
        (b'{"id": "u", "tool": "pay", "arguments": {"memo": "\xff"}}', "bad_encoding"),
        (b'{"id": 7, "tool": "pay", "arguments": {}}', "bad_proposal"),
        (b"{ }", "bad_proposal"),
        (b"[]", "bad_proposal"),
        (b"", "not_json"),
    ],
)
async def test_a_malformed_proposal_gets_a_recorded_refusal(ask, office, body, reason):
    before = len(await office.events(Topic.DECISIONS))
    answer = (await ask(content=body)).json()

    assert (answer["state"], answer["reasons"]) == ("rejected", [reason])
    decisions = await office.events(Topic.DECISIONS)
    assert len(decisions) > before
    assert [reason] in [decision["reasons"] for decision in decisions]


async def test_strangers_and_oversized_bodies_write_to_no_topic(ask, http, office):
    async def written():
        return [len(await office.records(topic)) for topic in (Topic.PROPOSED, Topic.UPDATES)]

    async def endless():
        for _ in range(MAX_PROPOSAL_BYTES // 1000 + 1):
            yield b" " * 1000

    before = await written()
    for token in (None, "nonsense", office.token(life_s=-1), office.token()[:-4] + "AAAA"):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        for path in ("", "/x/cancel", "/x/claim", "/x/report"):
            refused = await http.post(f"/v1/actions{path}", headers=headers, json=mail())
            assert refused.status_code == 401
        assert (await http.get("/v1/actions/x", headers=headers)).status_code == 401
    assert (await ask(content=endless())).status_code == 413
    assert (await ask("/x?wait_s=61", "GET")).json()["code"] == "bad_parameter"
    assert (await ask("/x%00", "GET")).json()["code"] == "bad_parameter"
    assert (await ask("/x/report", json={"outcome": "great"})).status_code == 400

    assert await written() == before


async def test_the_openapi_page_needs_no_other_host(http):
    page = (await http.get("/docs")).text
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(assets) >= 2
    assert "://" not in page
    assert all([(await http.get(asset)).is_success for asset in assets])

    described = (await http.get("/openapi.json")).json()
    assert len(described["paths"]) == 5
    referred = re.findall(r'"\$ref": "([^"]+)"', json.dumps(described))
    assert set(referred) <= {
        f"#/components/schemas/{n}" for n in described["components"]["schemas"]
    }


async def test_a_claim_is_refused_once_an_action_just_offered_has_been_cancelled(ask):
    offered = (await ask(json=mail("dana@acme.example"))).json()
    assert offered["claimable"]
    await ask(f"/{offered['id']}/cancel")

    refused = await ask(f"/{offered['id']}/claim")
    assert (refused.status_code, refused.json()["message"]) == (409, "Cancelled.")


async def test_a_claim_right_after_its_proposal_asks_the_pipeline_once(ask, office):
    id = (await ask(json=mail("dana@acme.example"))).json()["id"]
    assert (await ask(f"/{id}/claim")).is_success
    assert [each["update"]["kind"] for each in await office.events(Topic.UPDATES, id)] == ["claim"]
