import pytest

from holdgate.connectors.audit import audit
from holdgate.schemas.base import DAY_MS
from tests.support.chains import NOW_MS, Chain, decision, make_keys, too_old


@pytest.fixture
def keys(settings):
    return make_keys(settings)


@pytest.fixture
def records(settings, keys, writer):
    chain = Chain()
    records = chain.add(
        decision(1),
        decision(2, state="rejected", reasons=["not_json"], id=None, tenant=None),
        too_old(1),
        too_old(2),
        decision(3),
        decision(4),
    )
    writer.add_decisions(records[:3])
    writer.add_decisions(records[1:])  # A second worker takes over and repeats some.
    writer.add_checkpoints([chain.checkpoint(settings, keys)])
    return records


def findings(settings, keys, **options):
    chains = audit(settings, keys, **options).chains
    return [f"{kind}: {problem}" for chain in chains for kind, problem in chain.findings]


def alter(writer, change):
    writer.execute(f"ALTER TABLE decision_log {change} SETTINGS mutations_sync = 1")


def test_repeats_and_late_duplicates_are_not_tampering(settings, keys, writer, records):
    writer.execute("OPTIMIZE TABLE decision_log FINAL")
    result = audit(settings, keys)
    assert result.passed
    assert (result.chains[0].verified, result.chains[0].unsigned) == (6, 0)


def test_an_edit_of_any_column_is_found(settings, keys, writer, reader, records):
    changed = {
        "Map(LowCardinality(String), Map": "map('q', map('true', 0.5))",
        "Map(String, Array": "map('a', ['b'])",
        "Map": "map('a', 'b')",
        "Array(Tuple(\n    source": "[('a', 'b', 'c')]",
        "Array(Tuple": "[('a', 'b')]",
        "Array": "['a']",
        "DateTime": "now()",
        "Int": "1",
        "Bool": "true",
        "String": "'edited'",
    }
    edits = {
        row["name"]: next(value for kind, value in changed.items() if kind in row["type"])
        for row in reader.rows("DESCRIBE decision_log")
        if row["name"] not in ("record", "precedence", "link_partition", "link_sequence")
    }
    writer.execute(
        f"INSERT INTO decision_log ({', '.join(edits)}, link_partition, link_sequence, record) "
        f"SELECT {', '.join(edits.values())}, 9, 9, record FROM decisions WHERE id = 'call-3'"
    )
    alter(writer, "DELETE WHERE id = 'call-3'")
    [finding] = findings(settings, keys)
    named = finding.partition(" was changed in ")[2].split(", ")
    assert named == [*edits, "link_partition", "link_sequence"]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("DELETE WHERE id = 'call-3'", "removed: row 5 is missing"),
        ("DELETE WHERE link_sequence >= 5", "truncated: rows 5 to 6 are missing"),
        ("DELETE WHERE link_sequence = 2", "is missing from decisions"),
        (
            "UPDATE tool = 'x', record = replaceOne(record, 'email.send', 'x') WHERE id = 'call-3'",
            "does not follow from row 5",
        ),
        (
            "UPDATE tool = 'x', record = replaceOne(record, 'email.send', 'x') WHERE id = 'call-4'",
            "is not the one that was signed",
        ),
    ],
)
def test_tampering_is_found(settings, keys, writer, records, change, expected):
    alter(writer, change)
    assert expected in findings(settings, keys)[0]


def test_rows_that_no_checkpoint_vouches_for_fail(settings, keys, writer, records):
    writer.execute("TRUNCATE TABLE checkpoint_log")
    assert not audit(settings, keys).passed


def test_retention_is_not_tampering_but_removing_the_oldest_kept_row_is(settings, keys, writer):
    chain = Chain()
    for number, days_ago in enumerate((40, 35, 20, 0)):
        at_ms = NOW_MS - days_ago * DAY_MS
        writer.add_decisions(chain.add(decision(number, proposed_at_ms=at_ms)))
        writer.add_checkpoints([chain.checkpoint(settings, keys, at_ms + 1000)])
    month = settings.model_copy(update={"retention_days": 30})
    alter(writer, "DELETE WHERE link_sequence = 2")  # Parts expire in no particular order.
    assert findings(month, keys) == []
    assert findings(settings, keys) == ["removed: row 2 is missing"]
    assert findings(settings, keys, since_ms=NOW_MS - 30 * DAY_MS) == []
    alter(writer, "DELETE WHERE link_sequence <= 3")
    assert findings(month, keys) == ["removed: row 3 is missing"]
