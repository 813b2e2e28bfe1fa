from pathlib import Path

import click


@click.command()
@click.option("--tenant")
@click.option("--principal", help="The user whom agents act for.")
@click.option("--tool")
@click.option("--all", "everything", is_flag=True, help="Every action of the gate.")
@click.option("--release", is_flag=True, help="Release the switch that has exactly this scope.")
@click.option("--list", "only_list", is_flag=True, help="Show the switches in force.")
@click.option(
    "--gate",
    metavar="DIR",
    type=click.Path(readable=False, path_type=Path),  # Never a reason to refuse a stop.
    envvar="HOLDGATE_GATE",
    show_envvar=True,
    help="Checks the names against this gate. A local stack's is found without it.",
)
@click.option("--timeout", default=30.0, show_default=True, help="Seconds to wait for Enforce.")
def command(
    tenant: str | None,
    principal: str | None,
    tool: str | None,
    everything: bool,
    release: bool,
    only_list: bool,
    gate: Path | None,
    timeout: float,
) -> None:
    """Deny matching actions from now on, those already allowed but not yet claimed too.

    An action matches when it fits every option given. It returns once every partition confirms.
    A tool or tenant that the gate lacks is an error, though the switch is set all the same.
    """
    named = [value for value in (tenant, principal, tool) if value is not None]
    if [bool(named), everything, only_list].count(True) != 1 or (only_list and release):
        raise click.UsageError("give any of --tenant, --principal and --tool, or --all, or --list")
    if not all(value and value == value.strip() and value != "*" for value in named):
        raise click.UsageError("give exact names; an option that is left out matches everything")

    import asyncio

    from holdgate.cli.stop_report import Names, in_force_lines, scope_text
    from holdgate.connectors.kafka.switches import Scope, switch
    from holdgate.schemas.settings import Settings

    settings, scope = Settings(), Scope(tenant, principal, tool)
    stopped = None if only_list else not release
    in_force = asyncio.run(switch(settings, scope, stopped=stopped, by=_user(), timeout_s=timeout))

    # Only now, so that a gate that is missing, broken or out of date cannot hold up a stop.
    names = Names(gate, settings)
    mistakes = list(names.mistakes(scope))
    if release:
        click.echo(f"No switch is now set for {scope_text(scope)}.")
    elif stopped and not mistakes:
        click.echo(f"Stopped {scope_text(scope)}.")
    for line in in_force_lines(in_force, names):
        click.echo(line)
    if stopped:
        for doubt in names.doubts(scope):
            click.echo(doubt, err=True)
        if mistakes:
            raise click.ClickException(
                f"This stops nothing: {mistakes[0]}\n"
                "The switch is set in case that gate is out of date, and --release removes it."
            )


def _user() -> str:
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"  # A container's user may have no name.
