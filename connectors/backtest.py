"""Streams stored decisions from ClickHouse through the gate in a folder."""

import os
import signal
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache, partial
from itertools import islice
from multiprocessing import get_context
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

BATCH = 500
ACTIONS_PER_WORKER = 20_000
"""Fewer are replayed sooner than a process would have started."""
MAX_WORKERS = 8

_IN_PERIOD = "proposed_at >= {since:DateTime64(3, 'UTC')}"

# An action is replayed from the first decision that the gate could make about it: the very first,
# or after an outage the retry that ended it.
_IS_DECIDED = f"""
    state NOT IN ('rejected', 'unavailable')
    AND (change = 0 OR (cause = 'retry' AND empty(approvals) AND (position, change) IN (
        SELECT position, minIf(change, state != 'unavailable') FROM decision_log
        WHERE {_IN_PERIOD} AND 'unavailable' IN (state, previous_state)
        GROUP BY position HAVING min(change) = 0)))"""

_POSITIONS = f"SELECT position FROM decision_log WHERE {_IN_PERIOD}"

_DECISIONS = f"""
    SELECT
        record,
        multiIf(
            position IN ({_POSITIONS} AND cause IN ('reject', 'revise')), 'rejected',
            position IN ({_POSITIONS} AND cause = 'approve' AND state = 'allowed'), 'approved',
            'never_seen') AS review
    FROM decision_log FINAL WHERE {_IN_PERIOD} AND {_IS_DECIDED}"""

_COUNTS = f"""
    SELECT
        countIf(change = 0) AS actions,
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


@dataclass(frozen=True)
class _Job:
    """All that a process needs to replay a batch. A loaded gate cannot be sent to one."""

    files: tuple[tuple[str, str], ...]
    thresholds: tuple[tuple[str, str], ...]
    recorded: frozenset[tuple[str, str, str]]
    limit: int

    def run(self, rows: list[JsonObject]) -> Tally:
        replayer, tally = _replayer(self), Tally(self.limit)
        for row in rows:
            decision = Decision.model_validate_json(row["record"])
            try:
                tally.add(decision, replayer.replay(decision), row["review"])
            except GapError as error:
                tally.gaps[error.gap] += 1
        return tally


@lru_cache(maxsize=1)
def _replayer(job: _Job) -> Replayer:
    gate = gate_from(dict(job.files))
    if not job.thresholds:
        return Replayer(gate, job.recorded)
    policies = {name: text for name, text in job.files if name != CONFIG_FILE}
    moved = Gate(with_thresholds(gate, dict(job.thresholds)), policies, version=gate.version)
    return Replayer(moved, job.recorded, same_policy=gate.version)


def backtest(
    reader: Reader,
    folder: Path,
    *,
    thresholds: Mapping[str, str] | None = None,
    since: datetime | None = None,
    limit: int = 20,
) -> Tally:
    files = read_files(folder)
    period = {"since": since or datetime.fromtimestamp(0, UTC)}
    recorded = frozenset(_recorded(reader, gate_from(files), period))
    job = _Job(tuple(files.items()), tuple((thresholds or {}).items()), recorded, limit)
    _replayer(job)  # A bad threshold is refused even when there is no history.

    [counts] = reader.rows(_COUNTS, period)
    tally = Tally(limit)
    tally.gaps += Counter({Gap.REJECTED: counts["rejected"], Gap.UNDECIDED: counts["undecided"]})
    rows = reader.stream(_DECISIONS, period)
    batches = iter(lambda: list(islice(rows, BATCH)), [])
    workers = min(counts["actions"] // ACTIONS_PER_WORKER, os.cpu_count() or 1, MAX_WORKERS)
    for part in _in_parallel(job, batches, workers) if workers > 1 else map(job.run, batches):
        tally.merge(part)
    return tally


def _in_parallel(job: _Job, batches: Iterator[list[JsonObject]], workers: int) -> Iterator[Tally]:
    """`Executor.map` would read every batch into memory first."""
    with ProcessPoolExecutor(
        workers,
        mp_context=get_context("spawn"),  # The embedded engine's threads do not survive a fork.
        initializer=partial(signal.signal, signal.SIGINT, signal.SIG_IGN),
    ) as pool:
        pending: deque[Future[Tally]] = deque()
        for batch in batches:
            pending.append(pool.submit(job.run, batch))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _recorded(reader: Reader, gate: Gate, period: JsonObject) -> Recorded:
    """It costs a pass over the evidence, and only an optional attribute calls for it."""
    types = [kind for source in gate.config.sources.values() for kind in source.attributes.values()]
    if not any(kind.endswith("?") for kind in types):
        return ()
    rows = reader.stream(_ATTRIBUTES, period)
    return {(row["gate_version"], row["source"], row["name"]) for row in rows}
