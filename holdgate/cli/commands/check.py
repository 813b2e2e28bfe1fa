from pathlib import Path
from typing import TYPE_CHECKING

import click

from holdgate.cli.shared import gate_folder

if TYPE_CHECKING:
    from holdgate.schemas.errors import Mistake

_MAX_SHOWN = 50


@click.command()
@gate_folder
@click.option("--schema", is_flag=True, help="Print what policies can read, as a Cedar schema.")
def command(folder: Path, schema: bool) -> None:
    """Find the mistakes in a gate, and run its cases with no broker or network.

    It imports the Python files that the gate names, and calls nothing in them.
    """
    from holdgate.authoring.checking import check
    from holdgate.authoring.policy_schema import cedar_schema_text
    from holdgate.rules.visible import visible_line

    if schema:
        click.echo(cedar_schema_text(folder))
        return

    found = check(folder)
    for name in found.passed:
        click.echo(f"{click.style('ok', fg='green')}  {visible_line(name)}")
    _print(folder, found.notes, click.style("note", fg="yellow"))
    _print(folder, found.mistakes, click.style("error", fg="red"))
    cases = f"{len(found.passed)} of {len(found.passed) + len(found.failed)} cases pass"
    if found.mistakes or not found.gate:
        click.echo(f"{len(found.mistakes)} to fix; {cases if found.gate else 'it does not load'}.")
        raise SystemExit(1)
    click.echo(f"The gate {found.gate.config.name} ({found.gate.version}) loads, and {cases}.")


def _print(folder: Path, mistakes: list["Mistake"], label: str) -> None:
    from holdgate.rules.visible import visible_line

    for mistake in mistakes[:_MAX_SHOWN]:
        place = visible_line(f"{folder / mistake.file}:{mistake.line}")
        click.echo(f"{place}: {label}: {visible_line(mistake.problem)}")
    if len(mistakes) > _MAX_SHOWN:
        click.echo(f"... and {len(mistakes) - _MAX_SHOWN} more")
