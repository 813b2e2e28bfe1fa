"""Gathers checkpoints and rows for an audit. `rules.audit` judges them."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from holdgate.connectors.checkpoints import FromKafka, genuine_checkpoint, read_from_kafka
from holdgate.connectors.clickhouse import open_reader
from holdgate.connectors.clickhouse.chain import chain_rows, stored_checkpoints
from holdgate.connectors.keys import Keys
from holdgate.connectors.wall_clock import now_ms
from holdgate.rules.audit import ChainReport, Row, verify_chain
from holdgate.schemas.base import DAY_MS, HOUR_MS
from holdgate.schemas.decisions import Checkpoint
from holdgate.schemas.errors import UnreachableError
from holdgate.schemas.settings import Settings


@dataclass(frozen=True)
class Audit:
    chains: list[ChainReport]
    kafka_checkpoints: int
    stored_checkpoints: int
    ignored_checkpoints: int
    """Those that no listed key of this gate signed."""
    kafka_error: str | None

    @property
    def lacks_checkpoints(self) -> bool:
        has_rows = any(chain.unsigned for chain in self.chains)
        return has_rows and not (self.kafka_checkpoints or self.stored_checkpoints)

    @property
    def passed(self) -> bool:
        return not self.lacks_checkpoints and not any(chain.findings for chain in self.chains)


def audit(settings: Settings, keys: Keys, *, since_ms: int = 0) -> Audit:
    """Blocks. Checkpoints are read before rows, so a running stage can only add to what is due."""
    # The hour covers the audit's own running time, and the gaps between stored checkpoints.
    kept_since_ms = now_ms() - settings.retention_days * DAY_MS + HOUR_MS
    since_ms = max(since_ms, kept_since_ms)
    try:
        kafka, kafka_error = asyncio.run(read_from_kafka(settings)), None
    except UnreachableError as error:
        kafka, kafka_error = FromKafka([], {}), str(error)

    def genuine(tokens: list[str]) -> list[Checkpoint]:
        return [c for token in tokens if (c := genuine_checkpoint(token, settings, keys))]

    def verify(partition: int, rows: Iterable[Row]) -> ChainReport:
        # A checkpoint is stored only after the rows that it covers.
        due = [c.sequence for c in stored if c.partition == partition]
        return verify_chain(
            partition,
            rows,
            [c for c in stored + live if c.partition == partition],
            stored_through=max([kafka.stored_through.get(partition, 0), *due]),
            since_ms=since_ms,
        )

    with open_reader(settings) as reader:
        tokens = stored_checkpoints(reader)
        stored, live = genuine(tokens), genuine(kafka.tokens)
        by_partition = groupby(chain_rows(reader, since_ms=since_ms), key=lambda pair: pair[0])
        chains = {p: verify(p, (row for _, row in pairs)) for p, pairs in by_partition}
    expected = {c.partition for c in stored + live} | kafka.stored_through.keys()
    chains |= {partition: verify(partition, []) for partition in expected - chains.keys()}
    return Audit(
        chains=[chains[partition] for partition in sorted(chains)],
        kafka_checkpoints=len(live),
        stored_checkpoints=len(stored),
        ignored_checkpoints=len(tokens) + len(kafka.tokens) - len(stored) - len(live),
        kafka_error=kafka_error,
    )
