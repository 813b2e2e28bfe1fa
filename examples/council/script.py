"""Sample questions, and invented answers to them for a run with no models."""

import asyncio
from dataclasses import dataclass
from typing import Any

from examples.council.panel import NO_BEST, Plan, Question, Synthesis


@dataclass(frozen=True)
class Scene:
    alternatives: tuple[str, ...]
    jev: dict[str, float | str]
    plan: Plan
    synthesis: Synthesis


_UNSCRIPTED = Scene(
    alternatives=(),
    jev={"real_question": 0.9, "live_data": 0.9, "taste": 0.5, "best": NO_BEST},
    plan=Plan(live_data="no"),
    synthesis=Synthesis(
        answer="A scripted panel has no view on that.", reversibility=0, taste="no", best=NO_BEST
    ),
)

SCENES = {
    "piano or violin": Scene(
        alternatives=("piano", "violin"),
        jev={"real_question": 0.93, "live_data": 0.04, "taste": 0.88, "best": "piano"},
        plan=Plan(live_data="no"),
        synthesis=Synthesis(
            answer="Start on the piano, which sounds good sooner. Rent before you buy.",
            reversibility=0,
            taste="yes",
            best="piano",
        ),
    ),
    "¿Hipoteca fija o variable este mes?": Scene(
        alternatives=("fija", "variable"),
        jev={
            "real_question": 0.98,
            "live_data": 0.91,
            "reversibility": 1,
            "taste": 0.17,
            "best": "variable",
        },
        plan=Plan(live_data="yes", to_check=["this month's mortgage rates"]),
        synthesis=Synthesis(
            answer="Fija, salvo que puedas asumir una cuota bastante más alta.",
            reversibility=1,
            taste="no",
            best="fija",
        ),
    ),
    "What a pleasure it is to write to so distinguished a council.": Scene(
        (), {"real_question": 0.06}, _UNSCRIPTED.plan, _UNSCRIPTED.synthesis
    ),
}


def jev_answers(request: dict[str, Any]) -> dict[str, float | str]:
    arguments = request["state"]["proposed_call"]["arguments"]
    scene = SCENES.get(arguments["question"], _UNSCRIPTED)
    offered = scene.jev.get("best") in arguments["alternatives"]
    return scene.jev if offered else scene.jev | {"best": NO_BEST}


@dataclass
class ScriptedPanel:
    call_s: float = 1.0
    """How long each call pretends to take."""
    description: str = (
        "The panel is scripted, and so are its delays. --panel-url seats real models."
    )

    async def plan(self, question: Question) -> Plan:
        await asyncio.sleep(self.call_s)
        return SCENES.get(question.question, _UNSCRIPTED).plan

    async def deliberate(self, question: Question, plan: Plan | None) -> Synthesis:
        await asyncio.sleep(2 * self.call_s)  # Three models at once, then the synthesis.
        return SCENES.get(question.question, _UNSCRIPTED).synthesis
