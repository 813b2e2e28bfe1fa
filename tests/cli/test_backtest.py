import orjson
import pytest
from click.testing import CliRunner

from holdgate.cli import main
from holdgate.connectors.clickhouse.writer import open_writer
from holdgate.schemas.settings import Settings
from holdgate.schemas.topics import Topic
from holdgate.schemas.updates import Reject
from tests.support.world import CONFIG, POLICY, World, merged, reviewer

NOW_MS = 4_000_000_000_000  # In 2096, so that retention never takes it.


def history():
    world = World()
    world.core.now_ms = NOW_MS
    for amount, id in enumerate(["approved", "rejected", "waiting"], start=200):
        world.propose(id, amount)
    world.approve(id="approved")
    held = world.held("rejected")
    no = Reject(position=held.position, revision=held.revision, note="No.")
    world.deliver(world.update(held, reviewer("mia", "manager"), no))
    world.propose("not theirs", user="bob")
    world.propose("malformed", "ten")
    world.risk = None
    world.propose("retried", 1)
    world.risk = 0.2
    world.wait(3)
    world.down.add("account")
    world.propose("still down", 2)
    return [decision.to_bytes() for decision in world.on(Topic.DECISIONS)]


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    settings = Settings(state=tmp_path_factory.mktemp("state"))
    with open_writer(settings) as writer:
        records = history()
        writer.add_decisions(records)
        writer.add_decisions(records)  # A redelivery must count nothing twice.
        yield settings.state


@pytest.fixture
def backtest(state, tmp_path):
    def run(*options, policy=POLICY, **changes):
        (tmp_path / "gate.yaml").write_bytes(orjson.dumps(merged(CONFIG, changes)))
        (tmp_path / "policy.cedar").write_text(policy)
        arguments = ["backtest", str(tmp_path), *options]
        result = CliRunner().invoke(main, arguments, env={"HOLDGATE_STATE": str(state)})
        return orjson.loads(result.stdout) if "--json" in options else result

    return run


def test_an_unchanged_gate_flips_nothing(backtest):
    report = backtest("--json")
    assert (report["replayed"], report["flipped"]) == (5, 0)
    assert report["not_replayed"] == {"rejected_at_intake": 1, "never_decided": 1}


def test_shows_the_risk_added_beside_the_work_saved(backtest):
    looser = POLICY.replace("100.0", "500.0")
    report = backtest("--json", "--limit", "1", policy=looser)
    assert report["newly_allowed"] == {"approved": 1, "rejected": 1, "never_seen": 1}
    assert report["review_load_by_role"] == {"manager": {"before": 3, "after": 0}}
    assert [flip["id"] for flip in report["flips"]] == ["rejected"]
    text = backtest(policy=looser).stdout
    assert "Held for review: 3 -> 0 (-3)" in text
    assert "pending_review (large) -> allowed; reviewers rejected it" in text


def test_several_processes_give_the_result_of_one(backtest, monkeypatch):
    looser = POLICY.replace("100.0", "500.0")
    alone = backtest("--json", policy=looser)
    monkeypatch.setattr("holdgate.connectors.backtest.ACTIONS_PER_WORKER", 3)
    monkeypatch.setattr("holdgate.connectors.backtest.BATCH", 1)
    assert backtest("--json", policy=looser) == alone


def test_tries_a_threshold(backtest):
    report = backtest("--json", "--set", "risk=0.1")
    assert [(flip["id"], flip["after_reasons"]) for flip in report["flips"]] == [
        ("retried", ["risk"])
    ]
    assert report["review_load"] == {"before": 3, "after": 4}


def test_tells_a_new_optional_attribute_from_a_recorded_one(backtest):
    policy = "permit (principal, action, resource) when { principal has %s };"
    sources = {"user": {"attributes": {"active": "boolean?", "senior": "boolean?"}}}
    report = backtest("--json", policy=policy % "senior", sources=sources)
    assert report["not_replayed"]["attribute_not_recorded"] == 5
    assert backtest("--json", policy=policy % "active", sources=sources)["replayed"] == 4


def test_leaves_out_what_came_before_a_date(backtest):
    assert "Replayed 0 of 0 actions" in backtest("--since", "2097-01-01").stdout


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("risky=0.5", "did you mean `risk`"),
        ("risk=2", "between 0 and 1"),
        ("risk=nan", "between 0 and 1"),
        ("risk=high", "valid number"),
        ("risk", "RULE=VALUE"),
    ],
)
def test_a_bad_threshold_is_explained(backtest, assignment, message):
    result = backtest("--set", assignment)
    assert result.exit_code != 0
    assert message in result.stderr
