import pytest

from holdgate.schemas.topics import Topic
from holdgate.schemas.updates import Cancel, Reject, Revise, Sender
from tests.support.world import POLICY, World, bank_gate, reviewer

DAY = 24 * 3600
MANAGER = reviewer("mia", "manager")


def holding(**changes):
    world = World(bank_gate(**changes))
    assert world.propose(amount=500).reasons == ("large",)
    return world


def shown(held):
    return {"position": held.position, "revision": held.revision}


def test_the_status_says_what_is_being_waited_for():
    world = World(bank_gate(POLICY.replace('@id("large")', '@id("large") @says("It is a lot.")')))
    assert world.propose(amount=500).message == "Waiting for approval (manager). It is a lot."


def test_an_approval_by_the_owning_role_allows_without_asking_jev_again():
    world = holding()
    assert world.approve().state == "allowed"
    assert len(world.prompts) == 1
    assert [d.verdict.input_tokens for d in world.on(Topic.DECISIONS)] == [400, 0]


@pytest.mark.parametrize(
    ("name", "role", "refusal"),
    [
        ("alice", "manager", "own_action"),
        ("ALICE", "manager", "own_action"),
        ("sam", "security", "wrong_role"),
    ],
)
def test_the_requester_and_other_roles_cannot_approve(name, role, refusal):
    world = holding()
    assert world.approve(name, role).reply.refused == refusal
    assert world.states() == ["pending_review"]


def test_nobody_counts_twice_towards_a_quorum():
    world = holding(review={"roles": {"manager": {"quorum": 2}}})
    assert world.approve("mia").state == "pending_review"
    assert world.approve("Mia").reply.refused == "already_approved"
    assert world.approve("max").state == "allowed"


def test_security_sees_an_escalation_first_and_each_role_lifts_only_its_own_reason():
    world = World()
    world.risk = 0.9
    assert world.propose(amount=500).owner == "security"
    status = world.approve("sam", "security")
    assert (status.owner, status.reasons) == ("manager", ("large",))
    assert world.approve().state == "allowed"


def test_an_approval_does_not_cover_a_reason_that_appeared_later():
    world = holding()
    late = '@id("audit") @review("manager") forbid (principal, action, resource);'
    world.core.gate = bank_gate(POLICY + late)
    status = world.approve()
    assert (status.state, status.reasons) == ("pending_review", ("audit",))


def test_an_approval_is_void_once_its_reason_belongs_to_another_role():
    world = holding()
    world.approve()
    world.core.gate = bank_gate(POLICY.replace('"manager"', '"director"'))
    status = world.claim()
    assert (status.state, status.owner) == ("pending_review", "director")


def test_an_approval_of_an_earlier_revision_counts_for_nothing():
    world = holding()
    first = world.held()
    world.account["version"] = 2
    world.approve()
    world.account["version"] = 1  # Even if the record goes back to what it was.
    world.approve()
    assert world.deliver(world.approval(first, MANAGER)).reply.refused == "outdated"
    assert (world.held().revision, world.on(Topic.ALLOWED)) == (2, [])


def test_an_approval_outlasts_an_outage_of_the_facts():
    world = holding()
    world.down.add("account")
    assert world.approve().state == "unavailable"
    world.wait(2 * 3600)
    world.down.clear()
    assert world.wait(600).state == "allowed"


def test_a_reviewer_may_stand_in_for_a_verdict_but_not_for_a_fact():
    world = World()
    world.risk = None
    assert world.propose("a").owner == "operator"
    assert world.approve(role="reviewer").state == "allowed"
    assert world.run().state == "executed"

    world.down.add("user")
    world.propose("b", 11)
    assert world.approve(role="reviewer", id="b").reply.refused == "not_approvable"


def test_standing_in_for_a_verdict_does_not_cover_the_verdict_that_then_comes():
    world = World()
    world.risk = None
    world.propose()
    world.risk = 0.9
    assert world.approve(role="reviewer").reasons == ("risk",)


def test_an_edit_ends_the_action_and_the_new_one_inherits_nothing():
    world = holding()
    held, edit = world.held(), {"account": "main", "amount": 400}
    revise = Revise(**shown(held), note="Less, please.", suggested_arguments=edit)
    status = world.deliver(world.update(held, MANAGER, revise))
    assert (status.state, status.note) == ("revision_requested", "Less, please.")
    assert status.suggested_arguments == edit
    assert world.approve().reply.refused == "wrong_state"
    assert world.propose("b", 400).reasons == ("large",)
    assert len(world.prompts) == 2


def test_only_a_role_with_a_say_can_reject():
    world = holding()
    reject = Reject(**shown(world.held()))
    outsider = reviewer("sam", "security")
    assert world.deliver(world.update(world.held(), outsider, reject)).reply.refused == "wrong_role"
    assert world.deliver(world.update(world.held(), MANAGER, reject)).state == "denied"
    assert world.approve().reply.refused == "wrong_state"


def test_overdue_work_moves_to_the_fallback_role():
    world = holding(review={"roles": {"manager": {"fallback": "director"}}})
    assert world.approve("dora", "director").reply.refused == "wrong_role"
    assert world.wait(DAY).owner == "director"
    assert world.approve("dora", "director").state == "allowed"


def test_an_expiry_releases_the_agent_and_refuses_a_late_approval():
    world = holding()
    status = world.wait(3 * DAY)
    assert (status.state, status.reasons, status.final) == ("expired", ("review_expired",), True)
    assert world.approve().reply.refused == "wrong_state"


def test_an_expiry_counts_even_if_its_timer_has_not_fired():
    world = holding()
    world.core.now_ms += 3 * DAY * 1000
    assert world.approve().state == "expired"


@pytest.mark.parametrize("later_s", [60, DAY])
def test_a_used_approval_replayed_runs_nothing(later_s):
    world = holding()
    approval = world.approval(world.held(), MANAGER)
    world.deliver(approval)
    world.run()
    world.wait(later_s)
    assert world.deliver(approval).reply.refused
    assert len(world.on(Topic.ALLOWED)) == 1


def test_an_approval_does_not_pass_to_a_later_action_with_the_same_id():
    world = holding()
    old = world.held()
    world.core.ledger.clear()  # As when the first action has lapsed.
    world.propose(amount=500)
    with_new_seal = old.model_copy(update={"sealed": world.held().sealed})
    assert world.deliver(world.approval(with_new_seal, MANAGER)).reply.refused == "outdated"


def test_the_requester_can_cancel_until_the_go_ahead():
    world, requester = World(), Sender(kind="requester")
    world.propose("a", 10)
    assert world.deliver(world.update(world.allowed("a"), requester, Cancel())).state == "cancelled"
    assert world.claim("a").reply.refused == "wrong_state"
    world.propose("b", 11)
    world.claim("b")
    late = world.update(world.allowed("b"), requester, Cancel())
    assert world.deliver(late).reply.refused == "wrong_state"
