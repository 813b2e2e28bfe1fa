"""Progress goes to stderr. Stdout gets Markdown tables, then one line of JSON."""

import gc
import os
import platform
import resource
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import orjson
import psutil
import uvloop

from benchmarks.compare import report
from benchmarks.compare.meter import BenchError, Figures
from benchmarks.compare.plan import FULL, QUICK, Plan
from benchmarks.compare.rig import brokerless_rig, warm_rig
from benchmarks.compare.rows import ROWS
from holdgate.schemas.errors import HoldgateError

_OUTSIDE_SETTINGS = ("HOLDGATE_", "TYPESAFE_", "LANGSMITH_", "LANGCHAIN_", "CTRLRUN_", "OTEL_")
_OPEN_FILES = 16_384
_QUIET_CORES = 0.25


def _names(_context: click.Context, _option: click.Parameter, only: str | None) -> list[str]:
    names = only.split(",") if only else list(ROWS)
    if unknown := [name for name in names if name not in ROWS]:
        raise click.BadParameter(f"no row {', '.join(unknown)}. The rows: {', '.join(ROWS)}")
    return names


@click.command(epilog=f"Rows: {', '.join(ROWS)}.")
@click.option("--only", "names", metavar="ROW[,ROW]", callback=_names, help="Default: every row.")
@click.option("--quick", is_flag=True, help="Short runs, for tuning. Not for quoting.")
def main(names: list[str], quick: bool) -> None:
    """Measure Holdgate and its peers on this machine."""
    _prepare_process()
    with TemporaryDirectory(prefix="holdgate-bench-") as folder:
        results, failures, warnings = uvloop.run(
            _measure(names, QUICK if quick else FULL, Path(folder))
        )
    click.echo(report.markdown(results, {name: row.title for name, row in ROWS.items()}))
    for remark in (*warnings, *failures):
        click.echo(f"\n**{remark}**")
    summary = report.ratios(results) | {
        "quick": quick,
        "machine": _machine(),
        "rows": results,
        "warnings": warnings,
        "failures": failures,
    }
    click.echo(b"\n" + orjson.dumps(report.rounded(summary)))
    sys.exit(1 if failures else 0)


async def _measure(
    names: Sequence[str], plan: Plan, folder: Path
) -> tuple[dict[str, Figures], list[str], list[str]]:
    """One row's failure does not cost the others their figures."""
    results, failures, warnings = {}, [], []
    started = time.perf_counter()
    click.echo("Setting up", err=True)
    new_rig = warm_rig if any(ROWS[name].needs_broker for name in names) else brokerless_rig
    async with new_rig(plan, folder) as rig:
        for name in names:
            click.echo(f"{time.perf_counter() - started:4.0f} s  {name}", err=True)
            gc.collect()
            os.sync()  # Or one row would pay for writing back what the last one left.
            try:
                results[name] = await ROWS[name].measure(rig)
            except* (BenchError, HoldgateError, TimeoutError) as errors:
                failures.append(f"{name} failed: {errors.exceptions[0]!r}")
                click.echo(failures[-1], err=True)
            if (cores := results.get(name, {}).get("cores_used_by_others", 0)) > _QUIET_CORES:
                rig.warnings.append(f"other programs were using {cores:.1f} cores")
            warnings += [f"{name}: {warning}" for warning in rig.warnings]
            rig.warnings.clear()
    return results, failures, warnings


def _prepare_process() -> None:
    # No child may find the user's own cluster, model key or tracing account.
    for name in list(os.environ):
        if name.upper().startswith(_OUTSIDE_SETTINGS):
            del os.environ[name]
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"127.0.0.1,{direct}".rstrip(",")
    # Each verdict in flight takes a connection.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that its files are removed.
    # A pause in the load generator would be charged to what it measures.
    gc.disable()


def _machine() -> Figures:
    return {
        "cores": os.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
    }


if __name__ == "__main__":
    main()
