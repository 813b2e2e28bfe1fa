"""`holdgate report`"""

import click


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one object, with each view's rows.")
@click.option("--tenant", help="Only this tenant.")
@click.option(
    "--days",
    type=click.IntRange(1, 10_000),
    default=7,
    show_default=True,
    help="How far back the daily views go. The others cover all that is kept.",
)
def command(as_json: bool, tenant: str | None, days: int) -> None:
    """Print agreement, calibration, drift, review, latency, outage and cost figures."""
    import json

    from holdgate.connectors.clickhouse import open_reader
    from holdgate.connectors.clickhouse.analytics import VIEWS, read_view
    from holdgate.schemas.settings import Settings

    with open_reader(Settings()) as reader:
        views = {name: read_view(reader, name, tenant=tenant, days=days) for name in VIEWS}
    if as_json:
        click.echo(json.dumps(views))
        return
    for name, rows in views.items():
        click.secho(f"{VIEWS[name].title} ({name})", bold=True)
        click.echo(_table(rows) if rows else "Nothing yet.")
        click.echo()


def _table(rows: list[dict[str, object]]) -> str:
    lines = [list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _cell(value: object) -> str:
    from holdgate.rules.visible import visible_line

    if isinstance(value, dict):
        return ", ".join(f"{_cell(key)} {_cell(each)}" for key, each in value.items())
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}"
    # A label can come from an agent's arguments, and must not steer the terminal.
    return "-" if value is None else visible_line(str(value))
