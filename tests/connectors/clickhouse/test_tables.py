from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import orjson
import pytest

from holdgate.connectors.clickhouse import open_reader, schema
from holdgate.connectors.clickhouse.engine import connect, database_of
from holdgate.connectors.clickhouse.schema import migrate
from holdgate.connectors.clickhouse.writer import open_writer
from holdgate.schemas.base import DAY_MS
from holdgate.schemas.decisions import Decision
from holdgate.schemas.errors import SetupError
from tests.support.chains import NOW_MS, Chain, decision, too_old


def test_the_first_record_with_an_id_stands_and_counts_once(writer, reader):
    chain = Chain()
    first = chain.add(
        decision(1),
        decision(1, 1, state="executed"),
        decision(2, state="rejected", reasons=["id_reused"], id="call-1"),
        decision(3, state="rejected", reasons=["not_json"], id=None, tenant=None, principal=None),
    )
    late = chain.add(too_old(1), too_old(2, id="call-1"), too_old(3, at_ms=NOW_MS - 1))
    writer.execute("SYSTEM STOP MERGES decision_log")
    for batch in (first, late, first[:1]):
        writer.add_decisions(batch)

    for _ in ("before merging", "after"):
        assert reader.rows("SELECT state, reasons FROM decisions ORDER BY position, change") == [
            {"state": "allowed", "reasons": []},
            {"state": "executed", "reasons": []},
            {"state": "rejected", "reasons": ["id_reused"]},
            {"state": "rejected", "reasons": ["not_json"]},
        ]
        assert reader.rows("SELECT id, state FROM actions ORDER BY position") == [
            {"id": "call-1", "state": "executed"},
            {"id": None, "state": "rejected"},
        ]
        by_id = reader.rows("SELECT state FROM actions WHERE id = 'call-1'")
        assert by_id == [{"state": "executed"}]
        writer.execute("SYSTEM START MERGES decision_log")
        writer.execute("OPTIMIZE TABLE decision_log FINAL")


def test_an_action_keeps_what_only_its_earlier_changes_said(writer, reader):
    request = "Send it\n\u2028'now' \\ \U0001f600"
    arguments = {"to": ["a@acme.example"], "pin": "[redacted]", "amount": 12.5}
    held = decision(
        1,
        state="pending_review",
        reasons=["external"],
        conversation="chat",
        resources=[{"source": "documents", "id": "pricing", "version": "3"}],
        ruling={"effect": "permit"},
        verdict={
            "model": "jev",
            "answers": {"q": {"type": "noul", "probabilities": {"true": 0.1}}},
        },
        evidence=orjson.dumps({"request": request, "arguments": arguments}).decode(),
    )
    approved = decision(1, 1, cause="approve", actor="dana")
    done = decision(1, 2, cause="report", state="executed", actor="mailer", gate_version="g2")
    records = Chain().add(held, approved, done)
    writer.add_decisions(records[::-1])

    [action] = reader.rows("SELECT * FROM actions")
    expected = {
        "state": "executed",
        "reasons": [],
        "conversation": "chat",
        "request": request,
        "resources": [{"source": "documents", "id": "pricing", "version": "3"}],
        "policy_effect": "permit",
        "probabilities": {"q": {"true": 0.1}},
        "approval": "approved",
        "reviewer": "dana",
        "outcome": "executed",
        "gate_version": "g2",
    }
    assert {name: action[name] for name in expected} == expected
    assert orjson.loads(action["arguments"]) == arguments
    [row] = reader.rows("SELECT record, evidence FROM decisions WHERE change = 0")
    assert row["record"].encode() == records[0]
    assert Decision.model_validate_json(row["record"]).evidence == row["evidence"]


def test_a_shorter_retention_applies_at_the_next_start(settings):
    with open_writer(settings) as writer, open_reader(settings) as reader:
        old = decision(1, proposed_at_ms=NOW_MS - 40 * DAY_MS)
        writer.add_decisions(Chain().add(old, decision(2)))
        assert len(reader.rows("SELECT id FROM decisions")) == 2
    shorter = settings.model_copy(update={"retention_days": 30})
    with open_writer(shorter) as writer, open_reader(shorter) as reader:
        writer.execute("OPTIMIZE TABLE decision_log FINAL")
        assert reader.rows("SELECT id FROM decisions") == [{"id": "call-2"}]
        changes = "SELECT count() FROM system.mutations WHERE database = currentDatabase()"
        made = reader.rows(changes)
    with open_writer(shorter), open_reader(shorter) as reader:
        assert reader.rows(changes) == made


def test_a_database_of_the_first_release_is_upgraded_with_its_decisions(settings, monkeypatch):
    released = {version: schema.scripts()[version] for version in (1, 2)}
    with monkeypatch.context() as patch:
        patch.setattr(schema, "scripts", lambda: released)
        with open_writer(settings) as writer, open_reader(settings) as reader:
            writer.add_decisions(Chain().add(decision(1), decision(2)))
            stored = reader.rows("SELECT * FROM decisions ORDER BY position")
    with open_writer(settings), open_reader(settings) as reader:
        assert reader.rows("SELECT max(version) AS v FROM migrations") == [
            {"v": max(schema.scripts())}
        ]
        assert len(stored) == 2
        assert reader.rows("SELECT * FROM decisions ORDER BY position") == stored


def test_a_newer_database_is_refused(settings):
    with open_writer(settings) as writer:
        writer.execute("INSERT INTO migrations (version) VALUES (999)")
    with pytest.raises(SetupError, match="version 999"), open_writer(settings):
        pass


def test_workers_can_migrate_at_once_and_gates_stay_apart(settings, writer):
    writer.add_decisions(Chain().add(decision(1)))
    other = settings.model_copy(update={"prefix": f"{settings.prefix}.other"})

    def start(_):
        with closing(connect(other)) as client:
            migrate(client, database_of(other))

    with ThreadPoolExecutor(3) as workers:
        list(workers.map(start, range(3)))
    with open_reader(other) as reader:
        assert reader.rows("SELECT * FROM actions") == []
    writer.execute(f"DROP DATABASE `{database_of(other)}`")
