"""The reviews topic, folded into what waits for whom.

It lives in a temporary SQLite file, so memory stays flat however much is held. The file has no
name and goes with the process: the topic is the only record.
"""

import logging
import sqlite3
from collections.abc import Callable, Iterable
from typing import NamedTuple

import orjson
from pydantic import ValidationError

from holdgate.rules.gate import Gate
from holdgate.rules.review_standing import WAITING, Standing
from holdgate.rules.summaries import summary, summary_without_arguments
from holdgate.schemas.base import DAY_MS, JsonObject
from holdgate.schemas.decisions import Alert, Decision, ForReviewers, Switches
from holdgate.schemas.updates import Stop

log = logging.getLogger(__name__)

_DETAILS_KEPT_MS = DAY_MS
_ALERTS_KEPT_MS = 7 * DAY_MS
# Longer than any hold lasts, so that a replayed record still finds that its action has moved on.
_ENDED_KEPT_MS = 35 * DAY_MS

_TABLES = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -16000;
CREATE TABLE standings (number INTEGER PRIMARY KEY, json TEXT UNIQUE);
CREATE TABLE cases (
    position TEXT PRIMARY KEY, id TEXT, tenant TEXT, principal TEXT, tool TEXT, summary TEXT,
    state TEXT, owner TEXT, revision INT, proposed_at_ms INT, expires_at_ms INT,
    standing INT, requester TEXT, is_waiting INT, is_routine INT, change INT, at_ms INT
);
CREATE INDEX by_id ON cases (id);
CREATE INDEX in_turn ON cases (tenant, is_routine, proposed_at_ms, position, standing, requester)
    WHERE is_waiting;
CREATE TABLE changes (position TEXT, change INT, record BLOB, PRIMARY KEY (position, change));
CREATE TABLE alerts (tenant TEXT, at_ms INT, role TEXT, json BLOB, UNIQUE (tenant, at_ms, json));
"""
_SAVE = """
INSERT OR REPLACE INTO cases VALUES (
    :position, :id, :tenant, :principal, :tool, :summary, :state, :owner, :revision,
    :proposed_at_ms, :expires_at_ms, :standing, :requester, :is_waiting, :is_routine, :change,
    :at_ms
)"""
_CASES = """
SELECT position, id, tenant, principal, tool, summary, state, owner, revision, proposed_at_ms,
    expires_at_ms, (SELECT json FROM standings WHERE number = standing)
FROM cases"""
# The queue's order. What is not routine is the security role's, and sorts first.
_TURN = "tenant, is_routine, proposed_at_ms, position"


class Case(NamedTuple):
    """An action that has needed a person, as it stands now."""

    position: str
    id: str
    tenant: str
    principal: str
    tool: str
    summary: str
    state: str
    owner: str
    revision: int
    proposed_at_ms: int
    expires_at_ms: int | None
    standing: Standing


class Selection(NamedTuple):
    """Some of what waits. A field left unset selects everything."""

    tenant: str | None = None
    standing: Callable[[Standing], bool] | None = None
    not_requested_by: str | None = None


class Board:
    def __init__(self, gate: Callable[[], Gate]) -> None:
        self._gate = gate
        self._db = sqlite3.connect("")
        self._db.executescript(_TABLES)
        self._switches: Switches | None = None

    def close(self) -> None:
        self._db.close()

    def take_in(self, records: Iterable[bytes]) -> None:
        """Takes genuine records only. One that it has seen before changes nothing."""
        with self._db:
            for record in records:
                try:
                    news = ForReviewers.model_validate_json(record)
                except ValidationError:
                    log.error("skipped a review record that this version cannot read")
                    continue
                if news.decision:
                    self._take_change(news.decision, record)
                elif alert := news.alert:
                    row = (alert.tenant, alert.at_ms, alert.role, alert.to_bytes())
                    self._db.execute("INSERT OR IGNORE INTO alerts VALUES (?, ?, ?, ?)", row)
                elif news.switches and self._is_newest(news.switches):
                    self._switches = news.switches

    def _is_newest(self, switches: Switches) -> bool:
        return self._switches is None or switches.after.at_ms >= self._switches.after.at_ms

    def _take_change(self, decision: Decision, record: bytes) -> None:
        last_change, line = self._db.execute(
            "SELECT change, summary FROM cases WHERE position = ?", (decision.position,)
        ).fetchone() or (-1, "")
        if decision.change <= last_change:
            return
        config = self._gate().config
        if decision.evidence:
            arguments = orjson.loads(decision.evidence)["arguments"]
            line = summary(config.tools.get(decision.tool), decision.tool, arguments)
        row = vars(decision) | {
            "summary": line or summary_without_arguments(decision),
            "standing": self._number_of(Standing.of(decision)),
            "requester": (decision.principal or "").casefold(),
            "is_waiting": decision.state in WAITING,
            "is_routine": decision.owner != config.review.security,
        }
        self._db.execute(_SAVE, row)
        self._db.execute(
            "INSERT OR REPLACE INTO changes VALUES (?, ?, ?)",
            (decision.position, decision.change, record),
        )

    def _number_of(self, standing: Standing) -> int:
        """Many actions share a standing, so rights are worked out once for all of them."""
        json = (standing.to_bytes(),)
        if found := self._db.execute(
            "SELECT number FROM standings WHERE json = ?", json
        ).fetchone():
            return int(found[0])
        return self._db.execute("INSERT INTO standings (json) VALUES (?)", json).lastrowid or 0

    def forget_what_is_old(self, now_ms: int) -> None:
        ended = "SELECT position FROM cases WHERE NOT is_waiting AND at_ms < ?"
        with self._db as db:
            db.execute(
                f"DELETE FROM changes WHERE position IN ({ended})", (now_ms - _DETAILS_KEPT_MS,)
            )
            db.execute(f"DELETE FROM cases WHERE position IN ({ended})", (now_ms - _ENDED_KEPT_MS,))
            db.execute("DELETE FROM standings WHERE number NOT IN (SELECT standing FROM cases)")
            db.execute("DELETE FROM alerts WHERE at_ms < ?", (now_ms - _ALERTS_KEPT_MS,))

    def count(self, selection: Selection) -> int:
        where, values = self._where(selection)
        return int(self._db.execute(f"SELECT count(*) FROM cases {where}", values).fetchone()[0])

    def waiting(self, selection: Selection, *, limit: int, after: str = "") -> list[Case]:
        """Security's first, then the oldest. `after` is the position that ended the last page."""
        where, values = self._where(selection)
        if after:
            where += f" AND ({_TURN}) > (SELECT {_TURN} FROM cases WHERE position = :after)"
        values |= {"after": after, "limit": limit}
        return self._cases(f"{where} ORDER BY {_TURN} LIMIT :limit", values)

    def named(self, id: str, tenant: str | None) -> list[Case]:
        where = "WHERE id = :id AND (:tenant IS NULL OR tenant = :tenant) ORDER BY proposed_at_ms"
        return self._cases(where, {"id": id, "tenant": tenant})

    def changes(self, position: str) -> list[ForReviewers]:
        rows = self._db.execute(
            "SELECT record FROM changes WHERE position = ? ORDER BY change", (position,)
        )
        return [ForReviewers.model_validate_json(record) for (record,) in rows]

    def tenants(self) -> list[str]:
        return [tenant for (tenant,) in self._db.execute("SELECT DISTINCT tenant FROM cases")]

    def alerts(self, tenant: str, roles: Iterable[str], *, limit: int) -> list[Alert]:
        rows = self._db.execute(
            "SELECT json FROM alerts WHERE tenant = ? AND role IN (SELECT value FROM json_each(?))"
            " ORDER BY at_ms DESC LIMIT ?",
            (tenant, orjson.dumps(list(roles)).decode(), limit),
        )
        return [Alert.model_validate_json(json) for (json,) in rows]

    def stops(self, tenant: str) -> list[Stop]:
        in_force = self._switches.in_force if self._switches else ()
        return [stop for stop in in_force if stop.tenant in (None, tenant)]

    def _where(self, selection: Selection) -> tuple[str, JsonObject]:
        where, values = "WHERE is_waiting", {}
        if selection.tenant is not None:
            where += " AND tenant = :tenant"
            values["tenant"] = selection.tenant
        if selection.not_requested_by is not None:
            where += " AND requester != :requester"
            values["requester"] = selection.not_requested_by.casefold()
        if selection.standing:
            wanted = [
                str(number)
                for number, json in self._db.execute("SELECT number, json FROM standings")
                if selection.standing(Standing.model_validate_json(json))
            ]
            where += f" AND standing IN ({', '.join(wanted)})"
        return where, values

    def _cases(self, where: str, values: JsonObject) -> list[Case]:
        rows = self._db.execute(f"{_CASES} {where}", values)
        return [Case._make((*row[:-1], Standing.model_validate_json(row[-1]))) for row in rows]
