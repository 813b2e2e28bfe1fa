"""The parts of the console that need no stack."""

from datetime import UTC, datetime

import pytest

from holdgate.console import charts, dashboards, showing, suggestions
from holdgate.console.rendering import marked
from holdgate.console.settings import console_settings
from holdgate.console.views import ReviewError
from holdgate.rules.review_standing import Reviewer
from holdgate.schemas.errors import SetupError
from holdgate.schemas.topics import Topic
from tests.support.world import World


def shown(world, name="mia"):
    reviewer = Reviewer(name=name, tenant="acme", roles=("manager",))
    return showing.shown(world.core.gate, world.on(Topic.DECISIONS), None, reviewer)


def test_markup_in_a_text_stays_text_even_when_it_was_hidden():
    hidden = "".join(chr(0xE0000 + ord(c)) for c in "<img>")
    assert marked(f"<b>{hidden}") == (
        '<bdi>&lt;b&gt;<mark class="hidden">hidden text: &lt;img&gt;</mark></bdi>'
    )


def test_a_new_revision_shows_what_changed_and_keeps_it_through_a_change_with_no_evidence():
    world = World()
    world.propose(amount=500)
    world.account.update(version=2, owners=["alice", "eve"])
    world.approve()
    world.wait(100 * 3600)
    action = shown(world)
    assert [event.is_new_revision for event in action.history] == [False, True, False]
    assert (action.state, action.arguments["amount"]) == ("expired", 500)
    assert [(it.what, it.before, it.after) for it in action.changed] == [
        ("account main: version", "1", "2"),
        ("account main: owners", '["alice"]', '["alice","eve"]'),
    ]


def test_a_requester_gets_neither_buttons_nor_probabilities():
    world = World()
    world.risk = 0.1
    world.propose(amount=500)
    assert shown(world).answers[0].bars == (("Yes", 0.1),)
    own = shown(world, "ALICE")
    assert (own.moves, own.answers, own.sent) == ((), (), None)


def test_only_edited_boxes_change_a_suggestion():
    arguments = {"to": ["a@x"], "body": "one\ntwo\r", "amount": 5}
    untouched = {"argument-0": "a@x", "argument-1": "one\r\ntwo\r\n", "argument-2": "5"}
    assert suggestions.suggested(arguments, untouched) is None
    edited = untouched | {"argument-0": "b@x\r\n c@x \r\n", "argument-2": "7"}
    assert suggestions.suggested(arguments, edited) == arguments | {
        "to": ["b@x", "c@x"],
        "amount": 7,
    }
    with pytest.raises(ReviewError, match="amount"):
        suggestions.suggested(arguments, {"argument-2": "seven"})


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("URL", "http://review.acme.example", "HOLDGATE_CONSOLE_URL: give an https"),
        ("URL", "https://acme.example/review", "no path"),
        ("OIDC_ISSUER", "https://id.acme.example", "CLIENT_ID is needed"),
    ],
)
def test_an_unsafe_or_partial_setting_is_named(monkeypatch, name, value, complaint):
    monkeypatch.setenv(f"HOLDGATE_CONSOLE_{name}", value)
    with pytest.raises(SetupError, match=complaint):
        console_settings()


@pytest.mark.parametrize(("highest", "top"), [(0, 0.5), (1, 1), (1.0000000002, 1), (730, 800)])
def test_an_axis_ends_on_a_round_number(highest, top):
    assert charts.from_zero(highest, str).high == top


def test_columns_stack_in_proportion_and_figures_add_up():
    row = dict.fromkeys(["avoided_no_questions", "avoided_by_reuse", "judge_tokens"], 0) | {
        "day": datetime.now(UTC).date().isoformat(),
        "actions": 40,
        "model_calls": 30,
        "avoided_by_policy": 10,
        "input_tokens": 900,
        "cost_usd": 1.5,
        "judge_cost_usd": 0.25,
    }
    views = {name: [] for name in dashboards.OPERATION_VIEWS} | {"usage": [row, row]}
    dashboard = dashboards.operation(views, 7)
    assert (dashboard.figures["Calls avoided"], dashboard.figures["Cost"]) == ("20", "$3.50")
    (asked,), (avoided,) = dashboard.sections["Checks"][0].series.values()
    assert asked.height == pytest.approx(3 * avoided.height, abs=0.2)
    assert avoided.y + avoided.height == pytest.approx(asked.y, abs=0.2)
