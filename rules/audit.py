"""Checks one partition's stored decisions against their hash chain and its signed checkpoints."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from holdgate.schemas.decisions import Checkpoint

MAX_FINDINGS = 50

Kind = Literal["edited", "removed", "truncated"]


class Row(NamedTuple):
    sequence: int
    decision_id: str
    hash: str
    previous: str
    edited_columns: Sequence[str] = ()
    """Those that differ from what the row's record says."""
    is_shown: bool = True
    """False for a rejection that analysts cannot see, though no earlier decision has its id."""


class Finding(NamedTuple):
    kind: Kind
    problem: str


@dataclass
class ChainReport:
    partition: int
    verified: int = 0
    """Rows at or before a checkpoint that matches."""
    unsigned: int = 0
    """Rows after the last such checkpoint, which nothing vouches for yet."""
    awaited: int = 0
    """Rows that a checkpoint covers and the record stage has yet to store."""
    expired: int = 0
    """Rows too old to be checked, stored or not."""
    findings: list[Finding] = field(default_factory=list)
    """The first `MAX_FINDINGS`."""

    def add(self, kind: Kind, problem: str) -> None:
        if len(self.findings) < MAX_FINDINGS:
            self.findings.append(Finding(kind, problem))


def verify_chain(
    partition: int,
    rows: Iterable[Row],
    checkpoints: Sequence[Checkpoint],
    *,
    stored_through: int,
    since_ms: int,
) -> ChainReport:
    """`rows` come in sequence order, and were read after `stored_through` was known to be stored.

    Later rows may be on their way, so only the absence of earlier ones is a finding. The chain
    is followed from the last checkpoint before `since_ms`, which proves its own age.
    """
    signed = defaultdict(set)
    for checkpoint in checkpoints:
        signed[checkpoint.sequence].add(checkpoint.hash)
    old = [(c.sequence, c.hash) for c in checkpoints if c.at_ms < since_ms]
    start, start_hash = max(old, default=(0, ""))
    report = ChainReport(partition, expired=start)
    last = Row(start, "", start_hash, "")

    for row in rows:
        _check_row(report, row, is_due=start < row.sequence <= stored_through)
        if 0 < row.sequence <= start or (row.sequence, row.hash) == (last.sequence, last.hash):
            continue
        _check_link(report, last, row, stored_through)
        report.unsigned += 1
        if row.sequence in signed:
            if signed[row.sequence] == {row.hash}:
                report.verified += report.unsigned
                report.unsigned = 0
            else:
                report.add("edited", f"the chain up to {_name(row)} is not the one that was signed")
        last = row

    if last.sequence < stored_through:
        report.add("truncated", _missing(last.sequence + 1, stored_through))
    report.awaited = max(0, max(signed, default=0) - max(last.sequence, stored_through))
    return report


def _check_row(report: ChainReport, row: Row, *, is_due: bool) -> None:
    if row.edited_columns:
        report.add("edited", f"{_name(row)} was changed in {', '.join(row.edited_columns)}")
    if is_due and not row.is_shown:
        report.add("removed", f"{_name(row)} is missing from decisions")


def _check_link(report: ChainReport, last: Row, row: Row, stored_through: int) -> None:
    if row.sequence <= last.sequence:
        report.add("edited", f"{_name(row)} has no place of its own in the chain")
    elif row.sequence == last.sequence + 1:
        if row.previous != last.hash:
            report.add("edited", f"{_name(row)} does not follow from {_name(last)}")
    elif last.sequence < stored_through:
        report.add("removed", _missing(last.sequence + 1, min(row.sequence - 1, stored_through)))


def _name(row: Row) -> str:
    return f"row {row.sequence}" + (f" (decision {row.decision_id})" if row.decision_id else "")


def _missing(first: int, last: int) -> str:
    return f"row {first} is missing" if first == last else f"rows {first} to {last} are missing"
