"""Invented decisions and observations, made inside ClickHouse, for charts and benchmarks.

They go through the tables as real records do, but form no hash chain and so fail an audit.
"""

import time
from importlib.resources import files
from string import Template

from holdgate.connectors.clickhouse.writer import Writer
from holdgate.schemas.base import DAY_MS

DECISIONS_PER_ACTION = 2.5
"""The least that a large sample averages."""

_ACTIONS_PER_INSERT = 50_000


def add_sample_data(writer: Writer, *, actions: int = 50_000, days: int = 30) -> None:
    """Spread `actions` over the last `days`, among the tenants acme, globex and initech."""
    now_ms = time.time_ns() // 1_000_000
    for first in range(0, actions, _ACTIONS_PER_INSERT):
        story = _query(
            "actions",
            first=first,
            count=min(_ACTIONS_PER_INSERT, actions - first),
            total=actions,
            now_ms=now_ms,
            span_ms=days * DAY_MS,
        )
        for table in ("decisions", "observations"):
            writer.execute(_query(table, actions=story, now_ms=now_ms))


def _query(name: str, **values: object) -> str:
    return Template((files(__package__) / f"{name}.sql").read_text()).substitute(values)
