"""What the console reads from ClickHouse. Every query is for one tenant."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

from holdgate.console.views import ReviewError
from holdgate.schemas.base import JsonObject
from holdgate.schemas.decisions import Decision
from holdgate.schemas.errors import HoldgateError
from holdgate.schemas.settings import Settings

if TYPE_CHECKING:
    from holdgate.connectors.clickhouse import Reader

log = logging.getLogger(__name__)

_TIMEOUT_S = 30
_EXTRAS_TIMEOUT_S = 3

T = TypeVar("T")


class Archive:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # Threads of its own, so that a ClickHouse that hangs holds up nothing else.
        self._threads = ThreadPoolExecutor(4)

    async def read(self, query: "Callable[[Reader], T]", timeout_s: float = _TIMEOUT_S) -> T:
        def run() -> T:
            from holdgate.connectors.clickhouse import open_reader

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

    async def rows(self, sql: str, **parameters: object) -> list[JsonObject]:
        return await self.read(lambda reader: reader.rows(sql, parameters))

    async def extras(self, sql: str, **parameters: object) -> list[JsonObject]:
        """For a page that does without them when ClickHouse is down."""
        try:
            return await self.read(lambda reader: reader.rows(sql, parameters), _EXTRAS_TIMEOUT_S)
        except ReviewError:
            return []

    async def changes(self, tenant: str | None, position: str) -> list[Decision]:
        if tenant is None or not (at_ms := position.rpartition("-")[2]).isdecimal():
            return []
        rows = await self.extras(
            "SELECT record FROM decisions"
            " WHERE proposed_at = fromUnixTimestamp64Milli({at_ms:Int64}, 'UTC')"
            " AND position = {position:String} AND tenant = {tenant:String} ORDER BY change",
            at_ms=at_ms,
            position=position,
            tenant=tenant,
        )
        return [Decision.model_validate_json(row["record"]) for row in rows]
