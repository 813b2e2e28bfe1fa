from datetime import UTC, datetime
from pathlib import Path

import click

from holdgate.cli.shared import gate_folder


@click.command()
@gate_folder
@click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="RULE=VALUE",
    help="Try another threshold, as in beyond_request=0.7. May be repeated.",
)
@click.option("--since", type=click.DateTime(), help="Only actions proposed from then on, in UTC.")
@click.option("--limit", default=20, type=click.IntRange(0), help="How many flips to list.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(
    folder: Path, assignments: tuple[str, ...], since: datetime | None, limit: int, as_json: bool
) -> None:
    """Show which past decisions a changed gate would have made differently."""
    from holdgate.cli.backtest_report import report_json, report_text
    from holdgate.connectors.backtest import backtest
    from holdgate.connectors.clickhouse import open_reader
    from holdgate.schemas.settings import Settings

    thresholds = {}
    for assignment in assignments:
        rule, _, value = assignment.partition("=")
        if not value:
            raise click.BadParameter(f"write {assignment!r} as RULE=VALUE", param_hint="--set")
        thresholds[rule] = value
    since = since and since.replace(tzinfo=UTC)
    with open_reader(Settings()) as reader:
        tally = backtest(reader, folder, thresholds=thresholds, since=since, limit=limit)
    click.echo((report_json if as_json else report_text)(tally))
