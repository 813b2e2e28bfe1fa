"""Streams stored decisions from ClickHouse through the gate in a folder."""

from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from holdgate.connectors.clickhouse import Reader
from holdgate.connectors.gate_folder import gate_from, read_files
from holdgate.rules.backtest.evidence import Gap, GapError, Recorded
from holdgate.rules.backtest.replay import Replayer
from holdgate.rules.backtest.tally import Tally
from holdgate.rules.backtest.thresholds import with_thresholds
from holdgate.rules.gate import CONFIG_FILE, Gate
from holdgate.schemas.base import JsonObject
from holdgate.schemas.decisions import Decision

_IN_PERIOD = "proposed_at >= {since:DateTime64(3, 'UTC')}"

# An action is replayed from the first decision that the gate could make about it: the very first,
# or after an outage the retry that ended it.
_IS_DECIDED = f"""
    state NOT IN ('rejected', 'unavailable')
    AND (change = 0 OR (cause = 'retry' AND empty(approvals) AND (position, change) IN (
        SELECT position, minIf(change, state != 'unavailable') FROM decision_log
        WHERE {_IN_PERIOD} AND 'unavailable' IN (state, previous_state)
        GROUP BY position HAVING min(change) = 0)))"""

_REVIEWED = f"SELECT position FROM decision_log WHERE {_IN_PERIOD}"

_DECISIONS = f"""
    SELECT
        record,
        multiIf(
            position IN ({_REVIEWED} AND cause IN ('reject', 'revise')), 'rejected',
            position IN ({_REVIEWED} AND cause = 'approve' AND state = 'allowed'), 'approved',
            'never_seen') AS review
    FROM decision_log FINAL WHERE {_IN_PERIOD} AND {_IS_DECIDED}"""

_LEFT_OUT = f"""
    SELECT
        countIf(change = 0 AND state = 'rejected') AS rejected,
        countIf(change = 0 AND state = 'unavailable') - countIf(change > 0 AND {_IS_DECIDED})
            AS undecided
    FROM decision_log FINAL WHERE {_IN_PERIOD}"""

_ATTRIBUTES = f"""
    SELECT DISTINCT gate_version, fact.source AS source, arrayJoin(mapKeys(fact.attributes)) AS name
    FROM decision_log
    ARRAY JOIN JSONExtract(
        JSONExtractString(record, 'evidence'), 'facts',
        'Array(Tuple(source String, attributes Map(String, String)))') AS fact
    WHERE {_IN_PERIOD} AND {_IS_DECIDED}"""


def backtest(
    reader: Reader,
    folder: Path,
    *,
    thresholds: Mapping[str, str] | None = None,
    since: datetime | None = None,
    limit: int = 20,
) -> Tally:
    files = read_files(folder)
    gate, same_policy = gate_from(files), ""
    if thresholds:
        policies = {name: text for name, text in files.items() if name != CONFIG_FILE}
        same_policy = gate.version
        gate = Gate(with_thresholds(gate, thresholds), policies, version=gate.version)

    period = {"since": since or datetime.fromtimestamp(0, UTC)}
    replayer = Replayer(gate, _recorded(reader, gate, period), same_policy=same_policy)
    tally = Tally(limit)
    [left_out] = reader.rows(_LEFT_OUT, period)
    tally.gaps += Counter(
        {Gap.REJECTED: left_out["rejected"], Gap.UNDECIDED: left_out["undecided"]}
    )
    for row in reader.stream(_DECISIONS, period):
        decision = Decision.model_validate_json(row["record"])
        try:
            tally.add(decision, replayer.replay(decision), row["review"])
        except GapError as error:
            tally.gaps[error.gap] += 1
    return tally


def _recorded(reader: Reader, gate: Gate, period: JsonObject) -> Recorded:
    """It costs a pass over the evidence, and only an optional attribute calls for it."""
    types = [kind for source in gate.config.sources.values() for kind in source.attributes.values()]
    if not any(kind.endswith("?") for kind in types):
        return ()
    rows = reader.stream(_ATTRIBUTES, period)
    return {(row["gate_version"], row["source"], row["name"]) for row in rows}
