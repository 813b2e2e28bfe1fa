"""The fault suite. docs/faults.md says what it injects and what it checks."""

import json
import math
import shutil
import sys
import tempfile
from pathlib import Path
from random import Random

import click
import uvloop

from benchmarks.environment import forget_settings
from tests.chaos.checker import RULES
from tests.chaos.faults import KINDS, plan
from tests.chaos.run import run
from tests.chaos.worker import BREAKS

_FEWEST_FAULTS = 4


@click.command()
@click.option("--actions", type=click.IntRange(1), default=2000, help="At least this many.")
@click.option("--seed", default=1, help="Fixes the actions, the faults and their order.")
@click.option("--faults", type=click.IntRange(0), help="Default: one for every 1,000 actions.")
@click.option("--only", type=click.Choice(list(KINDS)), multiple=True, help="Only these kinds.")
@click.option("--rate", type=click.IntRange(1), default=180, help="Actions per second.")
@click.option(
    "--break",
    "broken",
    type=click.Choice([*BREAKS, "storage"]),
    help="Remove a safeguard, to see the checker fail.",
)
def main(actions, seed, faults, only, rate, broken):
    """Run faults against a three-broker cluster under load. The last line is the result."""
    forget_settings()
    if faults is None:
        faults = max(_FEWEST_FAULTS, math.ceil(actions / 1000))
    if broken == "fencing" and not only:
        only = ["freeze_enforcer"]  # No other fault gives a partition two owners.
    planned = plan(list(only or KINDS), faults, Random(seed))

    folder = Path(tempfile.mkdtemp(prefix="holdgate-chaos-"))
    click.echo(f"Logs and data are in {folder}. They are kept if the run fails.", err=True)
    result = uvloop.run(
        run(folder, actions=actions, planned=planned, seed=seed, rate=rate, broken=broken)
    )
    is_whole = result["actions"] >= actions and result["faults"] == faults
    has_passed = is_whole and not any(result[rule.__name__] for rule in RULES)
    if has_passed:
        shutil.rmtree(folder)
    click.echo(json.dumps(result))
    sys.exit(0 if has_passed else 1)


if __name__ == "__main__":
    main()
