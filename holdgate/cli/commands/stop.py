import click


@click.command()
@click.option("--tenant")
@click.option("--principal", help="The user whom agents act for.")
@click.option("--tool")
@click.option("--all", "everything", is_flag=True, help="Every action of the gate.")
@click.option("--release", is_flag=True, help="Release the switch that has exactly this scope.")
@click.option("--list", "only_list", is_flag=True, help="Show the switches in force.")
@click.option("--timeout", default=30.0, show_default=True, help="Seconds to wait for Enforce.")
def command(
    tenant: str | None,
    principal: str | None,
    tool: str | None,
    everything: bool,
    release: bool,
    only_list: bool,
    timeout: float,
) -> None:
    """Deny matching actions from now on, those already allowed but not yet claimed too.

    An action matches when it fits every option given. It returns once every partition confirms.
    """
    named = [value for value in (tenant, principal, tool) if value is not None]
    if [bool(named), everything, only_list].count(True) != 1 or (only_list and release):
        raise click.UsageError("give any of --tenant, --principal and --tool, or --all, or --list")
    if not all(value and value == value.strip() and value != "*" for value in named):
        raise click.UsageError("give exact names; an option that is left out matches everything")

    import asyncio
    import getpass

    from holdgate.cli.stories import scope_text, time_text
    from holdgate.connectors.kafka.switches import Scope, switch
    from holdgate.rules.visible import visible_line
    from holdgate.schemas.settings import Settings

    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = "unknown"  # A container's user may have no name.
    scope = Scope(tenant, principal, tool)
    stopped = None if only_list else not release
    in_force = asyncio.run(switch(Settings(), scope, stopped=stopped, by=user, timeout_s=timeout))

    if not only_list:
        click.echo(f"{'No switch is now set for' if release else 'Stopped'} {scope_text(scope)}.")
    click.echo("In force:" if in_force else "Nothing is stopped.")
    for stop in in_force:
        since = f"since {time_text(stop.at_ms)}, by {visible_line(stop.by)}"
        click.echo(f"  {scope_text(Scope.of(stop))} ({since})")
