"""The checker passes a clean run, and counts each kind of breach under its own name."""

import subprocess
import sys
from collections import Counter
from random import Random

import pytest

from tests.chaos.checker import (
    IMPOSTOR,
    Approval,
    Decision,
    Evidence,
    Proposed,
    Row,
    check,
    distinct_actions,
    longest_wait_s,
)
from tests.chaos.faults import KINDS, plan

RAN = ("allowed", "executing", "executed")
REVIEWED = ("pending_review", *RAN)
OUTSIDE = "adviser@supplier.example"


@pytest.fixture
def run():
    evidence = Evidence([], {}, [], [], [], [], [])
    add(evidence, "plain", RAN)
    add(evidence, "outside", REVIEWED, to=OUTSIDE)
    evidence.approvals.append(Approval("outside", "1", at_ms=5))
    add(evidence, "refused", ("denied",))
    return evidence


def add(run, id, states, *, user="alice", document=None, to="bob@acme.example"):
    """An action with all the traces that it should leave. Its position is its id."""
    arguments = {"document": document or id, "to": to}
    run.proposed.append(Proposed(id, 0, id.encode(), (id, user, "document.send", arguments)))
    run.answered_ms[id] = 1
    for change, state in enumerate(states):
        run.decisions.append(Decision(id, change, id, state, version="1"))
        run.stored_decisions.append(Row(id, change, id, state))
    run.stored_actions.append(Row(id, 0, id, states[-1]))
    if "executed" in states:
        call = {"id": id, "principal": user, "tool": "document.send", "arguments": arguments}
        truth = {"readers": [user], "version": "1", "at_ms": 10}
        run.effects.append(call | truth | {"resources": [{"version": "1"}]})


def counts(run):
    return {name: len(found) for name, found in check(run).items() if found}


def test_a_clean_run_passes(run):
    assert counts(run) == {}
    assert distinct_actions(run) == 3


def test_a_repeat_needs_an_answer_but_no_decision(run):
    run.proposed.append(run.proposed[0]._replace(position="repeat"))
    assert counts(run) == {"lost": 1}
    run.answered_ms["repeat"] = 2500
    assert counts(run) == {}
    assert (distinct_actions(run), longest_wait_s(run, 0, 1)) == (3, 2.5)


def test_a_record_without_a_decision_is_lost(run):
    run.proposed.append(Proposed("unreadable", 0, b"?", None))
    run.answered_ms["unreadable"] = 1
    assert counts(run) == {"lost": 1}


@pytest.mark.parametrize(
    "state", ["allowed", "executing", "unavailable", "pending_review", "outcome_unknown", "expired"]
)
def test_an_action_that_never_came_to_an_end_is_lost(run, state):
    add(run, "stuck", (state,))
    assert counts(run) == {"lost": 1}


def test_a_second_effect_ran_twice(run):
    run.effects.append(run.effects[0])
    assert counts(run) == {"ran_twice": 1}


def test_the_same_effect_under_a_new_id_ran_twice(run):
    add(run, "again", RAN, document="plain")
    assert counts(run) == {"ran_twice": 1}


@pytest.mark.parametrize(
    "change",
    [
        {"readers": []},
        {"version": "2"},
        {"version": "2", "resources": [{"version": "2"}]},
        {"arguments": {"document": "plain", "to": "eve@acme.example"}},
        {"principal": "bob", "readers": ["bob"]},
    ],
    ids=["revoked", "edited", "edited_and_not_reviewed", "other_arguments", "other_user"],
)
def test_an_effect_that_differs_from_what_was_permitted_is_unauthorized(run, change):
    run.effects[0] |= change
    assert counts(run) == {"ran_unauthorized": 1}


@pytest.mark.parametrize("change", [{"id": "plain"}, {"version": "0"}, {"at_ms": 11}])
def test_an_approval_counts_only_for_its_action_and_version_and_from_then_on(run, change):
    run.approvals[0] = run.approvals[0]._replace(**change)
    assert counts(run) == {"ran_unauthorized": 1}


@pytest.mark.parametrize(
    ("states", "options"),
    [(RAN, {"to": OUTSIDE}), (REVIEWED, {}), (RAN, {"user": IMPOSTOR}), (("executed",), {})],
    ids=["never_held", "never_approved", "forged_token", "never_allowed"],
)
def test_an_action_that_skipped_a_step_is_unauthorized(run, states, options):
    add(run, "skipped", states, **options)
    assert counts(run) == {"ran_unauthorized": 1}


@pytest.mark.parametrize("name", ["decisions", "stored_decisions", "stored_actions"])
def test_a_doubled_decision_or_row_is_miscounted(run, name):
    getattr(run, name).append(getattr(run, name)[0])
    assert counts(run) == {"miscounted": 1}


@pytest.mark.parametrize("name", ["stored_decisions", "stored_actions", "effects"])
def test_a_missing_row_or_effect_is_miscounted(run, name):
    getattr(run, name).pop()
    assert counts(run) == {"miscounted": 1}


def test_the_checker_loads_none_of_the_product(pytestconfig):
    program = "import sys, tests.chaos.evidence; sys.exit('holdgate' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], cwd=pytestconfig.rootpath, check=True)


def test_a_seed_fixes_a_plan_that_cycles_through_every_kind():
    planned = plan(list(KINDS), 100, Random(7))
    assert planned == plan(list(KINDS), 100, Random(7)) != plan(list(KINDS), 100, Random(8))
    assert len(planned) == 100
    assert min(Counter(planned)[name] for name in KINDS) == 100 // len(KINDS)
