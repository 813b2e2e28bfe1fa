import pytest

from holdgate.schemas.topics import Topic
from holdgate.schemas.updates import Sender, Settle
from tests.support.world import World, bank_gate, payload, reviewer


@pytest.fixture
def world():
    world = World()
    world.propose()
    return world


def test_one_claim_gets_a_go_ahead_and_no_other_ever_does(world):
    first, second = world.claiming(world.allowed()), world.claiming(world.allowed())
    go_ahead = payload(world.deliver(first).reply.go_ahead)
    assert go_ahead["nonce"] == first.command.update.nonce
    for claim in (first, second):
        reply = world.deliver(claim).reply
        assert (reply.go_ahead, reply.refused) == (None, "wrong_state")


@pytest.mark.parametrize(
    "sender", [Sender(kind="executor", name="mailer"), Sender(kind="requester")]
)
def test_only_the_tools_own_executor_can_claim_or_report(world, sender):
    assert world.claim(sender=sender).reply.refused == "wrong_executor"
    nonce = world.claim().reply.nonce
    assert world.report("executed", nonce, sender=sender).reply.refused == "wrong_executor"


def test_a_report_must_name_the_claim_that_went_ahead(world):
    world.claim()
    for claim in ("another", None):
        assert world.report("failed", claim).reply.refused == "wrong_grant"


def test_a_claim_never_asks_jev(world):
    world.claim()
    assert len(world.prompts) == 1


def test_a_claim_after_a_change_voids_the_grant_and_gets_a_new_verdict(world):
    old = world.allowed()
    world.account["version"], world.risk = 2, 0.9
    assert world.claim().reasons == ("risk", "resource_changed")
    world.approve("sam", "security")
    world.approve("rae", "reviewer")
    assert world.deliver(world.claiming(old)).reply.refused == "wrong_grant"
    assert world.run().state == "executed"


def test_a_claim_while_facts_are_down_waits_for_them(world):
    world.down.add("account")
    status = world.claim()
    assert (status.state, status.reply.go_ahead) == ("unavailable", None)
    world.down.clear()
    world.wait(2)
    assert world.run().state == "executed"


def test_a_delayed_claim_is_refused_so_that_it_can_be_made_again(world):
    claim = world.claiming(world.allowed())
    world.wait(11)
    assert world.deliver(claim).reply.refused == "claim_stale"
    assert world.run().state == "executed"


def test_a_tool_that_leaves_the_gate_cannot_be_claimed(world):
    gate = bank_gate()
    del gate.tools["pay"], gate.config.tools["pay"]
    world.core.gate = gate
    assert world.claim().reasons == ("unknown_tool",)


def test_an_unclaimed_grant_expires(world):
    assert world.wait(300).reasons == ("grant_expired",)
    assert world.claim().reply.refused == "wrong_state"


def test_a_silent_executor_leaves_an_unknown_outcome_that_is_never_retried(world):
    nonce = world.claim().reply.nonce
    assert (world.wait(75).state, world.wait(10**7)) == ("outcome_unknown", None)
    assert all(row.keep_until_ms is None for row in world.core.ledger.values())
    assert world.claim().reply.go_ahead is None
    assert world.report("executed", nonce).state == "executed"


def test_a_person_settles_an_unknown_outcome(world):
    status = world.run(outcome="unknown")
    settle = Settle(position=status.position, revision=0, outcome="failed")
    by_manager = world.update(world.allowed(), reviewer("mia", "manager"), settle)
    assert world.deliver(by_manager).reply.refused == "wrong_role"
    by_operator = world.update(world.allowed(), reviewer("olu", "operator"), settle)
    assert world.deliver(by_operator).state == "failed"


def test_a_retry_under_a_new_id_is_held_though_the_effect_changed_the_version(world):
    world.claim()
    world.account["version"] = 2
    world.wait(7200)
    assert world.propose("b").reasons == ("possible_duplicate",)


def test_a_repeat_of_the_effect_is_held_within_the_window_only(world):
    world.run()
    assert world.propose("b").reasons == ("possible_duplicate",)
    world.approve(role="reviewer", id="b")
    assert world.run("b").state == "executed"
    world.wait(3601)
    assert world.propose("c").state == "allowed"


def test_what_certainly_failed_may_be_tried_again(world):
    world.run(outcome="failed")
    assert world.propose("b").state == "allowed"


def test_approving_both_of_two_twins_asks_about_the_second():
    world = World()
    assert world.propose("a", 500).reasons == ("large",)
    assert world.propose("b", 500).reasons == ("large", "possible_duplicate")
    world.approve(id="b")
    assert world.approve("rae", "reviewer", id="b").state == "allowed"
    assert world.approve(id="a").reasons == ("possible_duplicate",)


def test_a_loop_of_twins_does_not_grow_the_ledger_row(world):
    def size():
        return sum(
            len(r.body) for name, r in world.core.ledger.items() if name.startswith("effect")
        )

    world.propose("b")
    before = size()
    for number in range(50):
        world.propose(f"twin-{number}")
    assert size() == before


def test_a_large_result_is_delivered_once_and_not_kept(world):
    result = "x" * 100_000
    assert world.report("executed", world.claim().reply.nonce, result=result).result == result
    assert world.propose().result is None
    assert all(result.encode() not in d.to_bytes() for d in world.on(Topic.DECISIONS))


@pytest.mark.parametrize(
    "result", ["x" * 600_000, 2**70, object()], ids=["large", "huge", "object"]
)
def test_an_unfit_result_does_not_cost_the_outcome(world, result):
    status = world.report("executed", world.claim().reply.nonce, result=result)
    assert (status.state, status.result) == ("executed", None)
    assert "left out" in status.note


def test_a_lookup_that_came_too_early_frees_nothing_and_can_be_corrected(world):
    nonce = world.claim().reply.nonce
    world.wait(75)
    assert world.report("failed", claim=None).reasons == ("not_found_by_lookup",)
    assert world.propose("b").reasons == ("possible_duplicate",)
    assert world.report("executed", claim=None).reply.refused == "wrong_grant"
    assert world.report("executed", nonce).state == "executed"


def test_an_approved_call_waits_a_day_for_a_caller_who_runs_it():
    world = World(bank_gate(tools={"pay": {"executor": None}}))
    world.propose(amount=500)
    world.approve()
    world.wait(23 * 3600)
    assert world.claim(sender=Sender(kind="requester")).state == "executing"
