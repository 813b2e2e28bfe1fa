import pytest

from holdgate.rules.backtest.evidence import Gap, GapError
from holdgate.rules.backtest.replay import Replayer
from holdgate.schemas.topics import Topic
from tests.support.world import POLICY, World, bank_gate

LOOSER = POLICY.replace("100.0", "500.0")
BUDGET = {"tools": ["pay"], "sum": "amount", "limit": 25, "window": "1h"}


def decided(amount=10, *, risk=0.0, user="alice", gate=None):
    world = World(gate)
    world.risk = risk
    world.propose(amount=amount, user=user)
    return world.on(Topic.DECISIONS)[0]


def replayed(decision, gate, recorded=()):
    try:
        outcome = Replayer(gate, recorded).replay(decision)
    except GapError as error:
        return error.gap
    return outcome.state, *outcome.reasons


def pay(**changes):
    return {"pay": changes}


def risky(**changes):
    return {"risky": changes}


def test_a_changed_policy_decides_again():
    assert replayed(decided(200), bank_gate()) == ("pending_review", "large")
    assert replayed(decided(200), bank_gate(LOOSER)) == ("allowed",)
    assert replayed(decided(10), bank_gate(POLICY.replace("100.0", "5.0")))[0] == "pending_review"


def test_a_changed_rule_reads_the_stored_answer():
    strict = bank_gate(questions=risky(rules={"risk": {"at_least": 0.1, "then": "deny"}}))
    assert replayed(decided(risk=0.2), strict) == ("denied", "risk")


def test_arguments_that_no_longer_fit_would_be_rejected():
    capped = bank_gate(tools=pay(arguments={"properties": {"amount": {"maximum": 5}}}))
    assert replayed(decided(10), capped) == ("rejected", "bad_arguments")


@pytest.mark.parametrize("then", ["hold", "deny"])
def test_what_history_decided_is_no_flip(then):
    budgets = {"daily": BUDGET | {"then": then}}
    world = World(bank_gate(budgets=budgets))
    for id, amount in enumerate([10, 10, 11, 12, 30]):
        world.propose(str(id), amount)
    world.risk = 0.9
    world.propose("risky", 1)
    world.risk = 0.0
    world.propose("asked again", 1)
    decisions = world.on(Topic.DECISIONS)
    assert {"possible_duplicate", "daily"} <= {code for d in decisions for code in d.reasons}
    assert "risk" in decisions[-1].reasons

    for decision in decisions:
        state, *reasons = replayed(decision, bank_gate(LOOSER, budgets=budgets))
        assert (state, set(reasons)) == (decision.state, set(decision.reasons))


def test_a_stop_switch_is_no_flip():
    stopped = decided(user="bob").model_copy(update={"reasons": ("stopped",)})
    assert replayed(stopped, bank_gate(LOOSER)) == ("denied", "stopped")


def test_a_budget_that_is_gone_holds_nothing():
    decision = decided(30, gate=bank_gate(budgets={"daily": BUDGET}))
    assert (decision.state, replayed(decision, bank_gate())) == ("pending_review", ("allowed",))


def test_an_action_that_policy_now_permits_has_no_verdict():
    everyone = bank_gate("permit (principal, action, resource);")
    assert replayed(decided(user="bob"), everyone) is Gap.NO_VERDICT


NEW_QUESTION = {"type": "noul", "instructions": "Is it odd?"}
ODD = {"odd": {"at_least": 0.5, "says": "."}}


@pytest.mark.parametrize(
    ("changes", "result"),
    [
        ({"questions": risky(instructions="Is it unsafe?")}, Gap.WORDING),
        ({"tools": pay(model_sees={"request": False})}, Gap.MODEL_INPUT),
        ({"tools": pay(traced=["amount"])}, Gap.PROVENANCE),
        ({"tools": pay(destinations={"amount": "account"})}, Gap.FACT),
        (
            {"questions": {"odd": NEW_QUESTION | {"rules": ODD}}, "tools": pay(questions=["odd"])},
            Gap.QUESTION,
        ),
        ({"questions": {"odd": NEW_QUESTION}, "tools": pay(questions=["odd"])}, ("allowed",)),
        ({"sources": {"user": {"attributes": {"unread": "string"}}}}, ("allowed",)),
    ],
)
def test_only_what_the_gate_needs_and_the_record_lacks_is_a_gap(changes, result):
    assert replayed(decided(), bank_gate(**changes)) == result


def test_another_model_has_not_answered():
    decision = decided()
    verdict = decision.verdict.model_copy(update={"model": "jev-1.14.0"})
    decision = decision.model_copy(update={"verdict": verdict})
    assert replayed(decision, bank_gate(model={"name": "jev-2.0.0"})) is Gap.MODEL


def test_an_attribute_that_no_record_has_was_not_asked_for():
    gate = bank_gate(
        POLICY + "forbid (principal, action, resource) when { principal has barred };",
        sources={"user": {"attributes": {"barred": "boolean?"}}},
    )
    decision = decided()
    assert replayed(decision, gate) is Gap.ATTRIBUTE
    assert replayed(decision, gate, {(decision.gate_version, "user", "barred")}) == ("allowed",)


def test_an_attribute_that_the_model_would_now_see_must_have_been_recorded():
    before = bank_gate(tools=pay(model_sees={"facts": {"account": ["owners"]}}))
    after = bank_gate(
        sources={"account": {"attributes": {"title": "string"}}},
        tools=pay(model_sees={"facts": {"account": ["owners", "title"]}}),
    )
    assert replayed(decided(gate=before), after) is Gap.ATTRIBUTE


def test_an_attribute_that_nothing_reads_may_change_its_type_or_go():
    def with_title(kind):
        return bank_gate(sources={"account": {"attributes": {"title": kind}}})

    world = World(with_title("string"))
    world.account["title"] = "the bill"
    world.propose()
    [decision] = world.on(Topic.DECISIONS)
    for gate in (with_title("decimal"), bank_gate()):
        assert replayed(decision, gate) == ("allowed",)


def test_a_redacted_value_is_a_gap_only_if_policy_reads_it():
    hidden = {"tools": pay(sensitive=["amount"], model_sees={"arguments": []})}
    decision = decided(200, gate=bank_gate(**hidden))
    assert replayed(decision, bank_gate(LOOSER, **hidden)) is Gap.REDACTED
    blind = bank_gate("permit (principal, action, resource);", **hidden)
    assert replayed(decision, blind) == ("allowed",)


def test_provenance_follows_a_changed_source():
    named = POLICY + (
        '@id("unnamed") forbid (principal, action == Action::"pay", resource) '
        "unless { context.provenance.account.in_request };"
    )
    titled = {"attributes": {"title": "string"}}
    world = World(bank_gate(sources={"account": titled}))
    world.account["title"] = "the bill"
    world.propose()
    [decision] = world.on(Topic.DECISIONS)
    assert replayed(decision, bank_gate(named, sources={"account": titled}))[0] == "denied"
    known = bank_gate(named, sources={"account": titled | {"known_as": ["title"]}})
    assert replayed(decision, known) == ("allowed",)


def test_a_hold_for_a_repeated_secret_is_no_flip():
    tool = {
        "arguments": {"properties": {n: {"default": "hunter2"} for n in ("secret", "hint")}},
        "sensitive": ["secret"],
    }
    world = World(bank_gate(tools={"reset": tool}))
    world.propose(tool="reset")
    (decision,) = world.on(Topic.DECISIONS)
    held = ("pending_review", "sensitive_value_repeated")
    assert replayed(decision, bank_gate(LOOSER, tools={"reset": tool})) == held
    same_policy = Replayer(world.core.gate, (), same_policy=decision.gate_version)
    assert same_policy.replay(decision).reasons == held[1:]
