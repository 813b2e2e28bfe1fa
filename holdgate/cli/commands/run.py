from pathlib import Path

import click

from holdgate.cli.shared import gate_folder
from holdgate.infra.stage_names import STAGES


@click.command(epilog=f"The stages: {', '.join(STAGES)}.")
@click.argument("stage")
@gate_folder
def command(stage: str, folder: Path) -> None:
    """Run one stage of a gate, for production.

    Stages joined by commas share one process.
    """
    names = stage.split(",")
    if unknown := [name for name in names if name not in STAGES]:
        raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(STAGES)}")

    from holdgate.schemas.settings import Settings
    from holdgate.stages import run_stages

    run_stages(names, folder, Settings())
