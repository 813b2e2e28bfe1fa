from pathlib import Path
from typing import TYPE_CHECKING

import click

from holdgate.cli.shared import gate_folder

if TYPE_CHECKING:
    from holdgate.rules.evaluation import Evaluation


@click.command()
@gate_folder
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(folder: Path, as_json: bool) -> None:
    """Put the labelled cases in DIR/eval.yaml to the model.

    Exits with 1 if recall, precision or median latency misses its limit, a must-pass case fails,
    or a case goes unanswered.
    """
    import asyncio

    from holdgate.cli.eval_report import report_json, report_text

    evaluation = asyncio.run(_evaluate(folder))
    click.echo((report_json if as_json else report_text)(evaluation))
    if not evaluation.passed:
        raise SystemExit(1)


async def _evaluate(folder: Path) -> "Evaluation":
    from holdgate.connectors.gate_folder import load_gate
    from holdgate.connectors.jev import Jev
    from holdgate.rules.evaluation import evaluate
    from holdgate.schemas.errors import SetupError
    from holdgate.schemas.settings import Settings
    from holdgate.streams.trials import read_trials

    gate, settings = load_gate(folder), Settings()
    async with Jev.from_settings(settings) as jev:
        limits, trials = await read_trials(folder, gate, jev)
        if settings.jev_api_key is None:
            raise SetupError(
                "TYPESAFE_API_KEY is not set, and `holdgate eval` has to ask the model"
            )
        within_s = gate.config.model.deadline_ms / 1000
        # One at a time, so that no call's latency includes a wait for another.
        return evaluate(limits, [(t, await jev.ask(t.prompt, within_s=within_s)) for t in trials])
