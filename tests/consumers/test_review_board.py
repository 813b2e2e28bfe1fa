"""The board, fed with what the real state machine writes."""

from contextlib import closing

import pytest

from holdgate.consumers.review_board import Board, Selection
from holdgate.rules.review_standing import Reviewer, reviewing_roles
from holdgate.schemas.base import DAY_MS
from holdgate.schemas.enriched import Switched
from holdgate.schemas.topics import Topic
from holdgate.schemas.updates import Stop
from tests.support.world import World, bank_gate


@pytest.fixture
def world():
    return World(bank_gate(review={"roles": {"manager": {"quorum": 2, "fallback": "director"}}}))


@pytest.fixture
def board(world):
    with closing(Board(lambda: world.core.gate)) as board:
        yield board


def records(world):
    return [news.to_bytes() for news in world.on(Topic.REVIEWS)]


def queue(world, board, name, *roles, tenant="acme", **page):
    board.take_in(records(world))
    reviewer = Reviewer(name=name, tenant=tenant, roles=roles)
    theirs = Selection(tenant, lambda standing: standing.waits_for(world.core.gate, reviewer), name)
    return [case.id for case in board.waiting(theirs, **{"limit": 10} | page)]


def test_an_action_waits_only_for_its_role_in_its_tenant_and_never_for_its_requester(world, board):
    world.propose(amount=500)
    assert queue(world, board, "mia", "manager") == ["a"]
    assert queue(world, board, "sam", "security") == []
    assert queue(world, board, "mia", "manager", tenant="globex") == []
    assert queue(world, board, "Alice", "manager") == []


def test_short_of_a_quorum_it_waits_for_those_who_have_not_approved(world, board):
    world.propose(amount=500)
    world.approve("mia")
    assert queue(world, board, "Mia", "manager") == []
    assert queue(world, board, "max", "manager") == ["a"]


def test_overdue_work_reaches_the_fallback_role_and_leaves_when_it_expires(world, board):
    world.propose(amount=500)
    assert queue(world, board, "dee", "director") == []
    world.wait(25 * 3600)
    assert queue(world, board, "dee", "director") == ["a"]
    world.wait(72 * 3600)
    assert queue(world, board, "dee", "director") == []


def test_a_missing_fact_goes_to_operators_who_cannot_approve_it(world, board):
    world.down.add("account")
    world.propose()
    assert queue(world, board, "otto", "operator") == ["a"]
    (case,) = board.named("a", "acme")
    otto = Reviewer(name="otto", tenant="acme", roles=("operator", "reviewer"))
    assert case.standing.moves(world.core.gate, otto) == ("reject", "revise")


def test_an_unknown_outcome_is_named_by_its_records_unless_a_hold_gave_its_arguments():
    world = World(bank_gate(tools={"pay": {"summary": "Pay {amount}"}}))
    world.propose("never-held")
    world.propose("held", amount=500)
    world.approve(id="held")
    world.run("never-held", "unknown")
    world.run("held", "unknown")
    with closing(Board(lambda: world.core.gate)) as board:
        board.take_in(records(world))
        summaries = {case.id: case.summary for case in board.waiting(Selection(), limit=9)}
    assert summaries == {"never-held": "pay on account main", "held": "Pay 500"}


def test_security_comes_first_then_the_oldest_page_by_page(world, board):
    for number, risk in enumerate([0, 0, 0.9, 0]):
        world.risk = risk
        world.propose(f"a{number}", amount=500 + number)
        world.wait(0.1)
    roles = ("manager", "security")
    assert queue(world, board, "mia", *roles, limit=2) == ["a2", "a0"]
    after = world.held("a0").position
    assert queue(world, board, "mia", *roles, after=after) == ["a1", "a3"]


def test_a_replayed_hold_does_not_bring_back_an_action_whose_details_are_gone(world, board):
    world.propose(amount=500)
    world.approve("mia")
    world.approve("max")
    board.take_in(records(world))
    board.forget_what_is_old(world.core.now_ms + 2 * DAY_MS)
    assert board.changes(world.held().position) == []
    board.take_in(records(world)[:1])
    assert board.count(Selection()) == 0


def test_what_still_waits_is_never_forgotten(world, board):
    world.propose(amount=500)
    board.take_in(records(world))
    board.forget_what_is_old(world.core.now_ms + 100 * DAY_MS)
    assert (
        len(board.changes(world.held().position)) == len(board.waiting(Selection(), limit=9)) == 1
    )


def test_an_alert_shows_once_to_security_in_its_tenant(world, board):
    for id in "abc":
        world.propose(id, user="bob")
    board.take_in(records(world) * 2)
    assert [alert.principal for alert in board.alerts("acme", ["security"], limit=9)] == ["bob"]
    assert board.alerts("acme", ["manager"], limit=9) == []
    assert board.alerts("globex", ["security"], limit=9) == []


def test_a_replayed_echo_does_not_show_a_released_stop(world, board):
    world.deliver(Switched(stop=Stop(at_ms=1, stopped=True, tenant="acme")))
    board.take_in(records(world))
    assert (len(board.stops("acme")), board.stops("globex")) == (1, [])
    world.deliver(Switched(stop=Stop(at_ms=2, stopped=False, tenant="acme")))
    board.take_in(reversed(records(world)))
    assert board.stops("acme") == []


def test_reviewing_roles_are_those_the_gate_can_hand_work_to(world):
    roles = {"reviewer", "operator", "security", "manager", "director"}
    assert reviewing_roles(world.core.gate) == roles
