import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from holdgate.rules.calibration import LabelledScores


@click.command()
@click.option("--question", metavar="NAME", help="Read this question's answers from history.")
@click.option("--tool", help="With --question: only this tool's actions.")
@click.option(
    "--against",
    type=click.Choice(["reviewer", "judge", "outcome"]),
    help="With --question: whose labels count as the truth. Default: reviewer.",
)
@click.option(
    "--from",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Read a JSON Lines or CSV file.",
)
@click.option("--score", metavar="COLUMN", help="With --from: the model's answer.")
@click.option("--label", metavar="COLUMN", help="With --from: what the row turned out to be.")
@click.option(
    "--positive",
    multiple=True,
    metavar="VALUE",
    help="A label that means yes, where labels are not yes and no. May be repeated.",
)
@click.option("--threshold", type=float, help="Measure this threshold, not the proposed one.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(
    question: str | None,
    tool: str | None,
    against: str | None,
    file: Path | None,
    score: str | None,
    label: str | None,
    positive: tuple[str, ...],
    threshold: float | None,
    as_json: bool,
) -> None:
    """Propose a threshold from labelled answers, in history or in a file, and measure it."""
    from holdgate.cli.calibration_report import report_json, report_text
    from holdgate.connectors.labelled_files import read_labelled_file
    from holdgate.rules.calibration import calibrate

    if threshold is not None and not math.isfinite(threshold):
        raise click.BadParameter("must be a finite number", param_hint="--threshold")
    if question and not (file or score or label):
        rows = _from_history(question, tool or "", against or "reviewer", positive)
    elif file and score and label and not (question or tool or against):
        rows = read_labelled_file(file, score=score, label=label, positive=positive)
    else:
        raise click.UsageError(
            "give either --question NAME, perhaps with --tool and --against, "
            "or --from FILE with --score and --label"
        )
    report = report_json if as_json else report_text
    click.echo(report(rows, calibrate(rows, threshold=threshold)))


def _from_history(
    question: str, tool: str, against: str, positive: tuple[str, ...]
) -> "LabelledScores":
    from holdgate.connectors.clickhouse import open_reader
    from holdgate.connectors.labelled_history import read_labelled_history
    from holdgate.schemas.settings import Settings

    with open_reader(Settings()) as reader:
        rows, basis = read_labelled_history(
            reader, question, against=against, tool=tool, positive=positive
        )
    click.echo(basis, err=True)
    return rows
