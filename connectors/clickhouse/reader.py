"""Read-only queries, wherever ClickHouse is and whether or not the stack is running."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import Any
from weakref import WeakSet

import orjson

from holdgate.connectors.clickhouse import embedded
from holdgate.connectors.clickhouse.engine import Query, QueryError, answer, database_of
from holdgate.schemas.base import JsonObject
from holdgate.schemas.settings import Settings

Parameters = Mapping[str, Any] | None
"""Values for placeholders such as `{tenant:String}`. ClickHouse binds them, so text stays text."""


class Reader:
    """Every call blocks, and any thread may make one. Nothing is held between queries.

    Rows are as JSON has them: a time is text in UTC, a map or a named tuple is a dict.
    Raises QueryError for a bad query, and UnreachableError when trying again may help.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._results: WeakSet[Generator[bytes, None, None]] = WeakSet()

    def rows(self, sql: str, parameters: Parameters = None) -> list[JsonObject]:
        return list(self.stream(sql, parameters))

    def stream(self, sql: str, parameters: Parameters = None) -> Iterator[JsonObject]:
        """Rows one at a time, in bounded memory."""
        rest = b""
        for chunk in self.chunks(sql, "JSONEachRow", parameters):
            *lines, rest = (rest + chunk).split(b"\n")
            for line in lines:
                try:
                    yield orjson.loads(line)
                except orjson.JSONDecodeError as error:
                    # A server that fails in mid-result writes its error where a row would be.
                    raise QueryError(f"the result is not JSON rows: {error}") from error

    def raw(self, sql: str, fmt: str, parameters: Parameters = None) -> bytes:
        return b"".join(self.chunks(sql, fmt, parameters))

    def chunks(self, sql: str, fmt: str, parameters: Parameters = None) -> Iterator[bytes]:
        """The result in any ClickHouse format, in pieces."""
        if not fmt.isalnum():
            raise QueryError(f"{fmt!r} is not a format: try JSONEachRow or CSVWithNames")
        query = Query(
            database=database_of(self._settings),
            sql=sql,
            format=fmt,
            parameters={name: _plain(value) for name, value in (parameters or {}).items()},
        )
        result = (answer if self._settings.clickhouse_url else embedded.ask)(self._settings, query)
        self._results.add(result)
        return result

    def close(self) -> None:
        """End the streams that were not read to their end."""
        for result in list(self._results):
            result.close()


@contextmanager
def open_reader(settings: Settings) -> Iterator[Reader]:
    with closing(Reader(settings)) as reader:
        yield reader


def _plain(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.astimezone(UTC).replace(tzinfo=None).isoformat(" ")
    return value
