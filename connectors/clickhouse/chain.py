"""The stored hash chain, as an audit reads it. Records are hashed where they lie."""

from collections.abc import Iterator

from holdgate.connectors.clickhouse.reader import Reader
from holdgate.connectors.clickhouse.schema import decision_columns
from holdgate.rules.audit import Row

_LINK = """
    concat(position, '/', change) AS decision_id,
    lower(hex(SHA256(record))) AS hash,
    JSONExtractString(record, 'link', 'previous') AS previous"""


def stored_checkpoints(reader: Reader) -> list[str]:
    return [row["token"] for row in reader.stream("SELECT token FROM checkpoint_log FINAL")]


def chain_rows(reader: Reader, *, since_ms: int) -> Iterator[tuple[int, Row]]:
    """Every row with its partition, in chain order. A rejection comes twice."""
    rejections = decision_columns("rejection_log")
    described = reader.rows(f"DESCRIBE ({rejections})")
    columns = [row["name"] for row in described if row["name"] not in ("record", "precedence")]
    stored = f"(SELECT record, tuple({', '.join(columns)}) AS stored FROM decisions)"
    # Inside an array, a NULL equals another and differs from any value.
    differences = ", ".join(
        f"if(toJSONString([stored.{number}]) = toJSONString([{name}]), '', '{name}')"
        for number, name in enumerate(columns, 1)
    )
    query = f"""
        SELECT * FROM (
            SELECT
                link_partition, link_sequence AS sequence, {_LINK},
                arrayFilter(name -> name != '', [{differences}]) AS edited_columns,
                true AS is_shown
            FROM ({decision_columns(stored, also="stored")})
            UNION ALL
            SELECT
                link_partition, link_sequence, {_LINK}, [],
                toBool(shown_precedence >= precedence
                    OR toUnixTimestamp64Milli(proposed_at) < {{since_ms:Int64}})
            FROM ({rejections}) AS rejections
            LEFT JOIN (
                SELECT position, change, max(precedence) AS shown_precedence
                FROM decision_log
                WHERE position IN (SELECT JSONExtractString(record, 'position') FROM rejection_log)
                GROUP BY position, change
            ) AS shown USING (position, change)
        )
        ORDER BY link_partition, sequence, hash"""
    for row in reader.stream(query, {"since_ms": since_ms}):
        yield row.pop("link_partition"), Row(**row)
