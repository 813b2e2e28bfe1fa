"""Inserts, for the record stage. Each can be repeated without counting anything twice."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

import orjson
from clickhouse_connect.driver import Client

from holdgate.connectors.clickhouse import embedded
from holdgate.connectors.clickhouse.engine import connect, database_of, translating_errors
from holdgate.connectors.clickhouse.schema import apply_retention, migrate
from holdgate.schemas.decisions import Checkpoint
from holdgate.schemas.settings import Settings

_INSERT_SETTINGS = {
    "async_insert": 0,  # Offsets are committed when an insert returns, and it is a batch already.
    "input_format_parallel_parsing": 0,  # Splitting lines costs less than the threads would.
    "max_partitions_per_insert_block": 0,
}


class Writer:
    """Every call blocks."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def add_decisions(self, records: Sequence[bytes]) -> None:
        """Takes values from the decisions topic unparsed. ClickHouse extracts the columns."""
        self._insert("decision_intake", records, "LineAsString")

    def add_observations(self, records: Sequence[bytes]) -> None:
        self._insert("observation_log", records, "JSONEachRow")

    def add_checkpoints(self, signed: Sequence[tuple[Checkpoint, str]]) -> None:
        rows = [
            orjson.dumps(checkpoint.model_dump(exclude={"iss", "hash"}) | {"token": token})
            for checkpoint, token in signed
        ]
        self._insert("checkpoint_log", rows, "JSONEachRow")

    def heads(self) -> dict[int, int]:
        """The last sequence number stored from each partition."""
        with translating_errors():
            result = self._client.query(
                "SELECT link_partition, max(link_sequence) "
                "FROM merge('^(decision|rejection)_log$') GROUP BY link_partition"
            )
        return {row[0]: row[1] for row in result.result_rows}

    def execute(self, sql: str) -> None:
        with translating_errors():
            self._client.command(sql)

    def _insert(self, table: str, lines: Sequence[bytes], fmt: str) -> None:
        if lines:
            with translating_errors():
                self._client.raw_insert(table, insert_block=b"\n".join(lines), fmt=fmt)


@contextmanager
def open_writer(settings: Settings) -> Iterator[Writer]:
    """Migrates first. Raises BusyError while another process has the embedded engine."""
    with ExitStack() as stack:
        if settings.clickhouse_url is None:
            stack.enter_context(embedded.owning(settings))
        client = stack.enter_context(closing(connect(settings)))
        with translating_errors():
            migrate(client, database_of(settings))
            apply_retention(client, settings.retention_days)
            for name, value in _INSERT_SETTINGS.items():
                client.set_client_setting(name, value)
        if settings.clickhouse_url is None:
            stack.enter_context(embedded.serving(settings, finish_queries=False))
        yield Writer(client)
