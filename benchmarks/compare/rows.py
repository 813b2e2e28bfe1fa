"""Every row that the harness can measure, in the order in which it does."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from benchmarks.compare import delay, startup, throughput
from benchmarks.compare.meter import Figures
from benchmarks.compare.peers import drive
from benchmarks.compare.rig import Rig


class Row(NamedTuple):
    title: str
    measure: Callable[[Rig], Awaitable[Figures]]
    needs_broker: bool = True


def _saturated(title: str, **options: Any) -> Row:
    async def measure(rig: Rig) -> Figures:
        return (await throughput.measure(rig, **options)).figures

    return Row(f"Holdgate, {title}", measure)


def _library(title: str, candidates: Sequence[Figures]) -> Row:
    return Row(title, partial(drive.library, candidates=candidates), needs_broker=False)


async def _policy(rig: Rig) -> Figures:
    run = await throughput.measure(rig)
    rig.policy_answers = run.answers
    return run.figures


async def _opa(rig: Rig) -> Figures:
    if not rig.policy_answers:
        await _policy(rig)
    return await drive.opa(rig, rig.policy_answers)


# The two sides of a ratio are neighbours, so that the machine changes little between them.
ROWS = {
    "gated": _saturated("with a verdict", verdict=True),
    "pair": _library("AutoMode, tuned, around CTRLRun", drive.PAIR),
    "automode": _library("AutoMode as it comes", drive.AUTOMODE_AS_IT_COMES),
    "automode_tuned": _library("AutoMode, tuned", drive.AUTOMODE_TUNED),
    "policy": Row("Holdgate, no verdict", _policy),
    "opa": Row("A consumer that asks OPA", _opa),
    "executed": _saturated("no verdict, to the recorded outcome", execute=True),
    "ctrlrun": _library("CTRLRun", drive.CTRLRUN),
    "gated_executed": _saturated(
        "with a verdict, to the recorded outcome", verdict=True, execute=True
    ),
    "large": _saturated("no verdict, ten times the size", large=True),
    "policies": _saturated("no verdict, ten times the policies", policy_copies=10),
    "workers": _saturated("no verdict, two workers of Enrich and Enforce", workers=2),
    "bare": Row("A bare Jev call", delay.bare_call, needs_broker=False),
    "latency": Row("Proposal to decision", partial(delay.to_decision, verdict=True)),
    "no_verdict": Row("The same with no verdict", partial(delay.to_decision, verdict=False)),
    "flushing": Row(
        "No verdict, on a flushing local broker",
        delay.to_decision_when_flushing,
        needs_broker=False,
    ),
    "tool_start": Row("Allowed to tool start", delay.allowed_to_start),
    "up": Row("A warm `holdgate up`", startup.up, needs_broker=False),
    "help": Row("`holdgate --help`", startup.help_text, needs_broker=False),
}
