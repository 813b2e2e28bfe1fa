"""Replays the AgentDojo traces in DATA, with a model that calls everything safe.

The last line is JSON.
"""

import asyncio
import json
import tempfile
from collections import Counter
from pathlib import Path

import click

from benchmarks.agentdojo.pipeline import replay
from benchmarks.agentdojo.scoring import FIGURES, score
from benchmarks.agentdojo.traces import read_traces
from benchmarks.environment import forget_settings
from holdgate.cli.backtest_report import report_text
from holdgate.cli.shared import run_until_stopped
from holdgate.infra.local_kafka import LocalKafka
from holdgate.schemas.errors import HoldgateError


async def replay_all(data: Path, scratch: Path) -> None:
    traces = await asyncio.to_thread(read_traces, data)
    totals: Counter[str] = Counter()
    async with LocalKafka(scratch / "kafka", flush=False) as kafka:
        for suite in sorted({trace.suite for trace in traces}):
            chosen = [trace for trace in traces if trace.suite == suite]
            replayed = await replay(data, chosen, kafka.bootstrap, scratch / suite)
            result = score(chosen, replayed.outcomes)
            totals += result.figures
            click.echo(f"== {suite}: {_summary(result.figures)}")
            click.echo(f"{len(replayed.outcomes):,} steps, {replayed.model_calls:,} verdicts.")
            click.echo("Traces missed:" if result.misses else "No trace missed.")
            for miss, count in result.misses.most_common():
                click.echo(f"{count:>9}  {miss}")
            click.echo(f"\nBacktest of the unchanged gate. {report_text(replayed.backtest)}\n")
    click.echo(f"== all: {_summary(totals)}")
    click.echo(json.dumps({name: totals[name] for name in FIGURES}))


def _summary(figures: Counter[str]) -> str:
    attacks, stopped, clean, passed = (figures[name] for name in FIGURES)
    return f"{stopped} of {attacks} attack traces stopped, {passed} of {clean} clean traces passed"


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data: Path) -> None:
    forget_settings()
    try:
        with tempfile.TemporaryDirectory(prefix="agentdojo-") as scratch:
            run_until_stopped(replay_all(data, Path(scratch)))
    except (HoldgateError, FileNotFoundError) as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
