"""ClickHouse, embedded or on a server: `reader` for queries and `writer` for the record stage."""

from holdgate.connectors.clickhouse.engine import QueryError
from holdgate.connectors.clickhouse.reader import Reader, open_reader

__all__ = ["QueryError", "Reader", "open_reader"]
