"""Clients for the embedded engine and for a server, and read-only queries on either."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast
from urllib.parse import SplitResult, urlsplit

import clickhouse_connect
from clickhouse_connect.driver import Client
from clickhouse_connect.driver.exceptions import ClickHouseError, OperationalError
from urllib3.exceptions import HTTPError

from holdgate.schemas.base import Frozen, JsonObject
from holdgate.schemas.errors import HoldgateError, SetupError, UnreachableError
from holdgate.schemas.settings import Settings

_CHUNK_BYTES = 1024 * 1024
_QUOTED = re.compile(r"'(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`")
_SELECTS = re.compile(r"\(*(SELECT|WITH)\b")
_DESCRIBES = re.compile(r"(SHOW|DESCRIBE|EXPLAIN|EXISTS)\b")
_NAMES_FORMAT = re.compile(r" FORMAT \w+( SETTINGS .*)?$")


class QueryError(HoldgateError):
    """ClickHouse refused a statement."""


class Query(Frozen):
    database: str
    sql: str
    format: str
    parameters: JsonObject


def embedded_path(settings: Settings) -> Path:
    return settings.state / "clickhouse"


def database_of(settings: Settings) -> str:
    """Each gate has its own, so that several can share a server."""
    url = _server_url(settings)
    base = (url and url.path.strip("/")) or "holdgate"
    return base if settings.prefix == "actions" else f"{base}_{settings.prefix}"


def _server_url(settings: Settings) -> SplitResult | None:
    """None for the embedded engine."""
    if settings.clickhouse_url is None:
        return None
    # Reading the port checks it. That error would quote a password that was mistaken for one.
    with suppress(ValueError):
        url = urlsplit(settings.clickhouse_url.get_secret_value())
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url
    raise SetupError(
        "write HOLDGATE_CLICKHOUSE_URL as https://user:password@host:8443/database, "
        "with the password percent-encoded"
    )


@contextmanager
def translating_errors(*, is_remote: bool = True) -> Iterator[None]:
    try:
        yield
    except (OperationalError, HTTPError) as error:
        if not is_remote:  # The embedded engine says this of a streamed query's own mistakes.
            raise QueryError(str(error)) from error
        raise UnreachableError(f"ClickHouse did not answer: {error}") from error
    except ClickHouseError as error:
        raise QueryError(str(error)) from error


def connect(settings: Settings) -> Client:
    """With no database chosen. For the embedded engine, the caller must hold `embedded.owning`."""
    with translating_errors():
        if (url := _server_url(settings)) is None:
            return clickhouse_connect.get_client(
                interface="chdb", path=str(embedded_path(settings))
            )
        ca_file = settings.clickhouse_ca_file
        if ca_file and (url.scheme != "https" or not ca_file.is_file()):
            raise SetupError("HOLDGATE_CLICKHOUSE_CA_FILE needs a PEM file and an https URL")
        return clickhouse_connect.get_client(
            dsn=url._replace(path="").geturl(),
            interface=url.scheme,
            ca_cert=str(ca_file) if ca_file else None,
            autogenerate_session_id=False,
        )


def answer(settings: Settings, query: Query) -> Generator[bytes, None, None]:
    """Run a query that can change nothing, and yield its result in pieces."""
    is_remote = settings.clickhouse_url is not None
    with closing(connect(settings)) as client, translating_errors(is_remote=is_remote):
        client.set_client_setting("readonly", 1)
        client.database = query.database
        outline = _outline(client, query.sql)
        # `readonly` does not stop the embedded engine from writing a result to a file.
        if " INTO OUTFILE " in outline or not (
            _SELECTS.match(outline) or _DESCRIBES.match(outline)
        ):
            raise QueryError("only queries that read are allowed, and without INTO OUTFILE")
        fmt = None if _NAMES_FORMAT.search(outline) else query.format
        if not _SELECTS.match(outline):  # The embedded engine streams nothing else.
            yield client.raw_query(query.sql, query.parameters, fmt=fmt)
            return
        with cast(BinaryIO, client.raw_stream(query.sql, query.parameters, fmt=fmt)) as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                yield chunk


def _outline(client: Client, sql: str) -> str:
    """The one statement in `sql` as ClickHouse parses it, less comments and quoted text."""
    formatted = client.raw_query(
        "SELECT formatQuerySingleLine({sql:String})", {"sql": sql}, fmt="RawBLOB"
    )
    return _QUOTED.sub("''", formatted.decode(errors="replace"))
