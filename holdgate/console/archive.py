"""What the console reads from ClickHouse. Every query is for one tenant."""

import asyncio
import logging
import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from holdgate.connectors.clickhouse import Reader, open_reader
from holdgate.connectors.clickhouse.analytics import read_view
from holdgate.console.views import ReviewError
from holdgate.rules.gate import Gate
from holdgate.rules.review_standing import Reviewer
from holdgate.schemas.base import JsonObject
from holdgate.schemas.decisions import Decision
from holdgate.schemas.errors import HoldgateError
from holdgate.schemas.settings import Settings

log = logging.getLogger(__name__)

_TIMEOUT_S = 30
_LOOKUP_TIMEOUT_S = 5

T = TypeVar("T")

# The page's actions are picked from `decisions` first, so that only they are folded.
_SEARCH = """
SELECT toUnixTimestamp64Milli(time) AS at_ms,
    position, id, principal, tool, state, arguments, reviewer
FROM actions
WHERE tenant = {tenant:String} AND (time, position) IN (
    SELECT proposed_at, position FROM decisions
    WHERE tenant = {tenant:String} AND proposed_at > now() - toIntervalDay({days:UInt32})
        AND NOT has(reasons, 'id_reused')
        AND {tool:String} IN ('', tool) AND {principal:String} IN ('', principal)
        AND ({before:String} = '' OR (proposed_at, position)
            < (fromUnixTimestamp64Milli({before_ms:Int64}, 'UTC'), {before:String}))
    GROUP BY proposed_at, position
    HAVING {state:String} IN ('', argMax(state, change)) AND ({text:String} = '' OR countIf(
        {text:String} IN (id, principal, actor, conversation) OR has(resources.id, {text:String})
        OR positionCaseInsensitiveUTF8(request, {text:String})
        OR positionCaseInsensitiveUTF8(arguments, {text:String})) > 0)
    ORDER BY proposed_at DESC, position DESC LIMIT {limit:UInt32})
ORDER BY time DESC, position DESC
"""
# In the hash's order, so that the labelled part is a random sample however little gets done.
# HAVING: it was decided and waits for nobody, this reviewer had no part in it, and its first
# verdict answered a question that the gate still asks.
_UNLABELLED = """
SELECT position FROM decisions
WHERE tenant = {tenant:String} AND proposed_at > now() - INTERVAL 7 DAY
    AND sipHash64(position) / pow(2, 64) < {rate:Float64}
    AND ({only:String} = '' OR (position = {only:String}
        AND proposed_at = fromUnixTimestamp64Milli({only_ms:Int64}, 'UTC')))
    AND lowerUTF8(principal) != lowerUTF8({reviewer:String})
    AND NOT has({but_not:Array(String)}, position)
    AND position NOT IN (
        SELECT position FROM observations WHERE tenant = {tenant:String} AND source = 'reviewer')
GROUP BY position
HAVING countIf(state IN ('allowed', 'denied')) > 0 AND argMax(owner, change) = ''
    AND countIf(actor = {reviewer:String}) = 0
    AND hasAny({questions:Array(String)}, argMinIf(
        arrayMap(q -> concat(tool, '/', q, '/', question_versions[q]), mapKeys(answer_labels)),
        change, notEmpty(answer_labels)))
ORDER BY sipHash64(position) LIMIT 1
"""
_CHANGES = """
SELECT record FROM decisions
WHERE proposed_at = fromUnixTimestamp64Milli({at_ms:Int64}, 'UTC')
    AND position = {position:String} AND tenant = {tenant:String}
    AND NOT has(reasons, 'id_reused')
ORDER BY change
"""
_OPINIONS = """
SELECT tool, question, question_version, observer, label, probabilities FROM observations
WHERE position = {position:String} AND tenant = {tenant:String} AND source = 'judge'
ORDER BY observer, question
"""


class Search(NamedTuple):
    """An empty field matches everything."""

    text: str
    principal: str
    tool: str
    state: str
    days: int
    before: str
    """The position that ended the last page."""


class Archive:
    """Raises ReviewError when ClickHouse does not answer."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # Threads of its own, so that a ClickHouse that hangs holds up nothing else.
        self._threads = ThreadPoolExecutor(4)

    async def search(self, tenant: str, search: Search, *, limit: int) -> list[JsonObject]:
        before_ms = _appended_ms(search.before)
        parameters = search._asdict() | {"tenant": tenant, "before_ms": before_ms, "limit": limit}
        return await self._rows(_SEARCH, parameters, _TIMEOUT_S)

    async def view(self, name: str, *, tenant: str, days: int) -> list[JsonObject]:
        return await self._read(
            lambda it: read_view(it, name, tenant=tenant, days=days), _TIMEOUT_S
        )

    async def unlabelled(
        self, gate: Gate, reviewer: Reviewer, *, only: str = "", but_not: Iterable[str] = ()
    ) -> str | None:
        """The position of a sampled action that was allowed or denied, and that nobody labelled."""
        questions = (
            f"{name}/{question}/{version}"
            for name, tool in gate.tools.items()
            for question, version in tool.question_versions.items()
        )
        parameters = {
            "tenant": reviewer.tenant,
            "reviewer": reviewer.name,
            "rate": gate.config.label_sample,
            "only": only,
            "only_ms": _appended_ms(only),
            "but_not": list(but_not),
            "questions": list(questions),
        }
        rows = await self._rows(_UNLABELLED, parameters, _LOOKUP_TIMEOUT_S if only else _TIMEOUT_S)
        return rows[0]["position"] if rows else None

    async def changes(self, tenant: str, position: str) -> list[Decision]:
        parameters = {"tenant": tenant, "position": position, "at_ms": _appended_ms(position)}
        rows = await self._rows(_CHANGES, parameters, _LOOKUP_TIMEOUT_S)
        return [Decision.model_validate_json(row["record"]) for row in rows]

    async def opinions(self, tenant: str, position: str) -> list[JsonObject]:
        return await self._rows(_OPINIONS, {"tenant": tenant, "position": position}, _TIMEOUT_S)

    async def _rows(self, sql: str, parameters: JsonObject, timeout_s: float) -> list[JsonObject]:
        return await self._read(lambda reader: reader.rows(sql, parameters), timeout_s)

    async def _read(self, query: Callable[[Reader], T], timeout_s: float) -> T:
        def run() -> T:
            with open_reader(self._settings) as reader:
                return query(reader)

        try:
            async with asyncio.timeout(timeout_s):
                return await asyncio.get_running_loop().run_in_executor(self._threads, run)
        except (HoldgateError, TimeoutError) as error:
            log.warning("ClickHouse did not answer", extra={"cause": repr(error)})
            raise ReviewError(
                503, "The history cannot be read just now. Reviewing still works."
            ) from error


def _appended_ms(position: str) -> int:
    """A position ends in its proposal's time, which is what the decisions are sorted by."""
    found = re.search(r"-([0-9]{1,13})$", position)
    return int(found[1]) if found else 0
