"""`holdgate calibrate`"""

import math
from pathlib import Path

import click


@click.command()
@click.option(
    "--from",
    "file",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="A JSON Lines or CSV file.",
)
@click.option(
    "--score", required=True, metavar="COLUMN", help="The model's answer, as in scores.harm."
)
@click.option("--label", required=True, metavar="COLUMN", help="What the row turned out to be.")
@click.option(
    "--positive",
    multiple=True,
    metavar="VALUE",
    help="A label that means yes, where labels are not yes and no. May be repeated.",
)
@click.option("--threshold", type=float, help="Measure this threshold, not the proposed one.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(
    file: Path,
    score: str,
    label: str,
    positive: tuple[str, ...],
    threshold: float | None,
    as_json: bool,
) -> None:
    """Propose a threshold from labelled scores, and measure it."""
    from holdgate.cli.calibration_report import report_json, report_text
    from holdgate.connectors.labelled_files import read_labelled_file
    from holdgate.rules.calibration import calibrate

    if threshold is not None and not math.isfinite(threshold):
        raise click.BadParameter("must be a finite number", param_hint="--threshold")
    rows = read_labelled_file(file, score=score, label=label, positive=positive)
    report = report_json if as_json else report_text
    click.echo(report(rows, calibrate(rows, threshold=threshold)))
