"""What a released version stored opens whole. The folders here are never regenerated.

Their keys were made for them alone and protect nothing.
"""

import json
from pathlib import Path

import pytest

from holdgate.connectors.keys import GRANT, Keys
from holdgate.rules.ledger import Ledger, Page
from holdgate.schemas import jws
from holdgate.schemas.decisions import Checkpoint, ForReviewers
from holdgate.schemas.events import Held
from holdgate.schemas.topics import Topic
from tests.support.world import World, bank_gate

BUDGETS = {"spending": {"tools": ["pay"], "sum": "amount", "limit": 1000, "window": "1d"}}


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*")), ids=lambda path: path.name)
def folder(request):
    return request.param


def values(folder, topic):
    secret = Keys(folder / "keys").stage_secret()
    for record in map(json.loads, (folder / "records.jsonl").read_text().splitlines()):
        if record["topic"] == topic:
            value, headers = record["value"].encode(), record["headers"].items()
            headers = [(name, text.encode()) for name, text in headers]
            assert not headers or secret.is_genuine(f"actions.{topic}", 0, value, headers)
            yield value


def test_the_ledger_still_decides_as_it_would_have(folder):
    ledger, names = Ledger(), set()
    for page in map(Page.model_validate_json, values(folder, Topic.LEDGER)):
        ledger.fold(page, offset=0)
        names |= page.rows.keys()
    world = World(bank_gate(budgets=BUDGETS))
    world.core.secret = Keys(folder / "keys").stage_secret()
    world.core.ledger = {name: row for name in names if (row := ledger.get(name))}
    world.outputs = [(Topic.HELD, Held.model_validate_json(v)) for v in values(folder, Topic.HELD)]
    for _ in range(10):
        world.proposal()  # So that no new record has a stored one's position.

    assert world.propose("ran", 90).result == {"receipt": 7}
    assert world.propose("again", 90).reasons == ("possible_duplicate",)
    assert "risk" in world.propose("reroll", 20).reasons
    assert "spending" in world.propose("over", 911).reasons
    assert world.propose("read", tool="balance").reasons == ("stopped",)
    assert world.approve(id="held").state == "allowed"


def test_reviews_and_checkpoints_still_open(folder):
    reviews = map(ForReviewers.model_validate_json, values(folder, Topic.REVIEWS))
    assert [each.decision.id for each in reviews if each.decision] == ["held", "risky"]
    (token,) = values(folder, Topic.CHECKPOINTS)
    verified = jws.verify(token.decode(), Keys(folder / "keys").verifier(GRANT))
    assert Checkpoint.model_validate_json(verified.payload).sequence > 0
