"""Sharing the embedded engine, whose folder only one process may open.

Whoever holds `engine.lock` has it open, and answers other processes' queries (see `relay`).
The record stage also holds `writer.lock`, from before it has the engine, so that a stream of
readers cannot keep it waiting. The system frees both locks when a process dies.
"""

import fcntl
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from holdgate.connectors.clickhouse import relay
from holdgate.connectors.clickhouse.engine import Query, answer, connect, embedded_path
from holdgate.schemas.errors import SetupError, UnreachableError
from holdgate.schemas.settings import Settings

_WAIT_S = 60
_POLL_S = 0.05


class BusyError(UnreachableError):
    """Another process has the embedded engine."""


@contextmanager
def being_the_writer(settings: Settings) -> Iterator[None]:
    with _locked(embedded_path(settings) / "writer.lock", fcntl.LOCK_EX):
        yield


@contextmanager
def owning(settings: Settings) -> Iterator[None]:
    with _locked(embedded_path(settings) / "engine.lock", fcntl.LOCK_EX):
        _address_file(settings).unlink(missing_ok=True)
        with closing(connect(settings)):  # The engine runs for as long as one client is open.
            yield


@contextmanager
def serving(settings: Settings, *, finish_queries: bool) -> Iterator[None]:
    with relay.serving(
        _address_file(settings),
        lambda query: answer(settings, query),
        finish_queries=finish_queries,
    ):
        yield


def ask(settings: Settings, query: Query) -> Generator[bytes, None, None]:
    """Open the engine for this one query, or ask the process that has it open."""
    if not embedded_path(settings).is_dir():
        raise SetupError(
            f"there is no ClickHouse data in {settings.state}: run `holdgate up`, "
            "or set HOLDGATE_STATE or HOLDGATE_CLICKHOUSE_URL"
        )
    deadline = time.monotonic() + _WAIT_S
    answering = False
    while True:
        try:
            with closing(_ask_once(settings, query)) as chunks:
                for chunk in chunks:
                    answering = True
                    yield chunk
            return
        except UnreachableError:
            if answering or time.monotonic() > deadline:
                raise
        time.sleep(_POLL_S)


def _ask_once(settings: Settings, query: Query) -> Generator[bytes, None, None]:
    try:
        with _locked(embedded_path(settings) / "writer.lock", fcntl.LOCK_SH):
            pass  # Busy if the record stage has the engine, or is waiting for it.
        with owning(settings), serving(settings, finish_queries=True):
            yield from answer(settings, query)
    except BusyError:
        yield from relay.ask(_address_file(settings), query)


def _address_file(settings: Settings) -> Path:
    return embedded_path(settings) / "relay.json"


@contextmanager
def _locked(path: Path, mode: int) -> Iterator[None]:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BusyError(f"another process holds {path}") from None
        yield
