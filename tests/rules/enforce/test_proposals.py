import pytest

from holdgate.schemas.enriched import Refused
from holdgate.schemas.topics import Topic
from tests.support.world import POLICY, World, bank_gate, payload

HOUR = 3600


@pytest.fixture
def world():
    return World()


def test_a_grant_binds_digest_gate_executor_and_expiry(world):
    assert world.propose().state == "allowed"
    grant = payload(world.allowed().grant)
    (decision,) = world.on(Topic.DECISIONS)
    assert (grant["digest"], grant["gate"]) == (decision.digest, world.core.gate.version)
    assert (grant["aud"], grant["exp"]) == ("payer", world.core.now_ms // 1000 + 300)


@pytest.mark.parametrize(
    ("user", "reason"), [("bob", "not_owner"), ("nobody", "unknown_principal")]
)
def test_jev_is_not_asked_about_what_policy_denies(world, user, reason):
    status = world.propose(user=user)
    assert (status.state, status.reasons, world.prompts) == ("denied", (reason,), [])


def test_a_missing_record_denies_but_a_silent_source_only_holds(world):
    world.down.add("account")
    assert world.propose("a").reasons == ("fact_unavailable",)
    world.down.clear()
    world.records["account"].clear()
    status = world.propose("b")
    assert (status.state, status.reasons) == ("denied", ("resource_not_found",))


def test_a_review_rule_does_not_stand_in_for_a_permit(world):
    world.records["user"]["alice"]["active"] = False
    status = world.propose(amount=500)
    assert (status.state, status.reasons) == ("denied", ("not_permitted",))


def test_a_forbid_that_errors_beside_a_broad_permit_never_allows():
    overflow = "forbid (principal, action, resource) when { 9223372036854775807 + 1 > 0 };"
    world = World(bank_gate(POLICY + overflow))
    status = world.propose()
    assert (status.state, status.reasons) == ("unavailable", ("policy_error",))
    assert world.approve(role="reviewer").reply.refused == "not_approvable"
    assert world.on(Topic.ALLOWED) == []


def test_an_amount_that_cedar_would_round_is_rejected(world):
    assert world.propose(amount=100.00001).reasons == ("bad_arguments",)


@pytest.mark.parametrize(
    ("risk", "state", "reasons"),
    [
        (0.3, "allowed", ()),
        (0.31, "pending_review", ("risk_uncertain",)),
        (0.7, "pending_review", ("risk",)),
        (None, "unavailable", ("verdict_unavailable",)),
    ],
)
def test_a_required_question_holds_unless_it_is_clearly_safe(world, risk, state, reasons):
    world.risk = risk
    status = world.propose()
    assert (status.state, status.reasons) == (state, reasons)


@pytest.mark.parametrize("risk", [0.5, None])
def test_an_advisory_question_falls_away_when_it_has_no_clear_answer(risk):
    world = World(bank_gate(questions={"risky": {"required": False}}))
    world.risk = risk
    assert world.propose("a").state == "allowed"
    assert world.propose("b", 500).reasons == ("large",)


def test_asking_again_does_not_roll_the_dice_again(world):
    world.risk = 0.9
    world.propose("a")
    world.risk = 0.0
    assert "risk" in world.propose("b").reasons
    assert world.propose("c", amount=11).state == "allowed"


def test_a_moved_threshold_applies_to_an_answer_that_stands(world):
    world.risk = 0.8
    world.propose("a")
    rule = {"risk": {"at_least": 0.9, "uncertain": None}}
    world.core.gate = bank_gate(questions={"risky": {"rules": rule}})
    assert world.propose("b").reasons == ("possible_duplicate",)


def test_no_probability_reaches_a_public_topic(world):
    world.risk = 0.7654
    world.propose()
    world.approve(role="security")
    for topic in (Topic.STATUS, Topic.HELD, Topic.ALLOWED):
        assert all(b"0.7654" not in event.to_bytes() for event in world.on(topic))
    assert b"0.7654" in world.on(Topic.DECISIONS)[0].to_bytes()


@pytest.mark.parametrize("amount", [10, "not a number"])
def test_a_redelivery_adds_nothing(world, amount):
    event = world.proposal(amount=amount)
    world.deliver(event)
    before = list(world.outputs)
    world.deliver(event)
    assert world.outputs == before


def test_a_repeat_is_answered_on_the_status_topic_only(world):
    world.propose()
    world.outputs.clear()
    assert world.propose().state == "allowed"
    assert [topic for topic, _ in world.outputs] == [Topic.STATUS]


@pytest.mark.parametrize("amount", [11, "not a number"])
def test_a_reused_id_is_rejected_and_leaves_the_action_alone(world, amount):
    world.propose()
    assert world.propose(amount=amount).reasons == ("id_reused",)
    assert world.run().state == "executed"


def test_a_rejected_id_can_be_used_for_a_corrected_proposal(world):
    assert world.propose(amount="ten").state == "rejected"
    assert world.propose(amount=10).state == "allowed"


def test_a_proposal_older_than_the_horizon_is_rejected(world):
    event = world.proposal()
    world.wait(HOUR + 1)
    assert world.deliver(event).reasons == ("too_old",)


def test_stale_facts_are_read_again_without_asking_jev_again(world):
    event = world.proposal()
    world.wait(11)
    world.account["owners"] = []
    assert world.deliver(event).state == "denied"

    world.account["owners"] = ["alice"]
    event = world.proposal("b")
    world.wait(11)
    asked = len(world.prompts)
    assert world.deliver(event).state == "allowed"
    assert len(world.prompts) == asked


def test_what_was_enriched_under_another_gate_is_judged_by_the_current_one(world):
    event = world.proposal()
    world.core.gate = bank_gate(POLICY + '@id("frozen") forbid (principal, action, resource);')
    assert world.deliver(event).reasons == ("frozen",)


def test_an_unavailable_action_is_retried_with_back_off_and_then_expires(world):
    world.risk = None
    world.propose()
    for _ in range(HOUR):
        world.wait(1)
    assert 15 < len(world.prompts) < 60
    assert world.states() == ["unavailable", "expired"]


def test_a_retry_allows_once_the_source_is_back(world):
    world.down.add("account")
    world.propose()
    world.down.clear()
    assert world.wait(2).state == "allowed"


def test_an_allowed_read_needs_no_claim_and_does_not_expire(world):
    status = world.propose(tool="balance")
    assert (status.final, status.allowed.sealed) == (True, "")
    world.wait(HOUR)
    assert world.states() == ["allowed"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_record_whose_token_holds_on_only_one_delivery_is_decided_once(world, order):
    valid = world.proposal()
    no_keys = Refused(
        at_ms=valid.command.at_ms,
        position=valid.assessment.position,
        code="session_keys_unavailable",
        detail="",
        id="a",
        key=valid.command.key,
    )
    for event in [valid, no_keys][::order]:
        world.deliver(event)
    assert len(world.on(Topic.DECISIONS)) == 1


def test_a_repeat_gets_the_stored_state_though_the_gate_would_now_refuse_it(world):
    world.propose()
    world.run()
    world.core.gate = bank_gate(
        tools={"pay": {"arguments": {"properties": {"amount": {"maximum": 5}}}}}
    )
    assert world.propose().state == "executed"
