"""Times each analytics view on invented decisions, in the embedded engine.

    python -m benchmarks.views --decisions 10000000

The last line is JSON. Tables are timed as the inserts left them, with no OPTIMIZE.
"""

import json
import math
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click

from holdgate.connectors.clickhouse import Reader, open_reader
from holdgate.connectors.clickhouse.analytics import VIEWS, read_view
from holdgate.connectors.clickhouse.writer import open_writer
from holdgate.infra.sample_data import DECISIONS_PER_ACTION, add_sample_data
from holdgate.schemas.settings import Settings

RUNS = 3
LOOK_UPS = {
    "action_by_id": "SELECT * FROM actions WHERE id = 'call-4321'",
    "actions_of_user_last_week": """
        SELECT time, tool, state, request, arguments FROM actions
        WHERE tenant = 'acme' AND principal = 'alice' AND time > now() - INTERVAL 7 DAY
        ORDER BY time DESC LIMIT 100""",
    "actions_on_record_last_week": """
        SELECT time, principal, tool, state FROM actions
        WHERE has(resources.id, 'record-7') AND time > now() - INTERVAL 7 DAY""",
    "decisions_by_state": "SELECT state, count() FROM decisions GROUP BY state",
    "actions_by_state": "SELECT state, count() FROM actions GROUP BY state",
}


def measure(name: str, query: Callable[[], object]) -> dict[str, float]:
    walls, cpus = [], []
    for _ in range(RUNS):
        wall, cpu = time.perf_counter(), time.process_time()
        if not query():
            raise click.ClickException(f"{name} gave no rows")
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    wall, cpu = statistics.median(walls), statistics.median(cpus)
    click.echo(f"{name:28} {wall:6.2f} s  {cpu:6.2f} s of CPU")
    return {"wall_s": round(wall, 3), "cpu_s": round(cpu, 3)}


def count(reader: Reader, table: str) -> int:
    return int(reader.raw(f"SELECT count() FROM {table}", "TSV"))


@click.command(help=__doc__)
@click.option("--decisions", default=1_000_000, help="At least this many.")
@click.option("--state", type=Path, help="Keep the data in this folder, or use what it holds.")
def main(decisions: int, state: Path | None) -> None:
    with ExitStack() as stack:
        state = state or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings = Settings(state=state, clickhouse_url=None)
        writer = stack.enter_context(open_writer(settings))
        reader = stack.enter_context(open_reader(settings))
        if not count(reader, "decisions"):
            add_sample_data(writer, actions=math.ceil(decisions / DECISIONS_PER_ACTION), days=90)
        while count(reader, "system.merges"):
            time.sleep(1)
        views = {name: measure(name, partial(read_view, reader, name)) for name in VIEWS}
        look_ups = {name: measure(name, partial(reader.rows, q)) for name, q in LOOK_UPS.items()}
        result = {
            "decisions": count(reader, "decisions"),
            "observations": count(reader, "observations"),
            "cores": os.cpu_count(),
            "slowest_view_s": max(view["wall_s"] for view in views.values()),
            "views": views,
            "look_ups": look_ups,
        }
    click.echo(json.dumps(result))


if __name__ == "__main__":
    main()
