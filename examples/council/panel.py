"""The expensive part: a research planner, three models and a synthesis."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from holdgate import UnreachableError
from holdgate.connectors.chat import Chat, chat_request

SEATS = 3
PANEL_CALLS = SEATS + 1
NO_BEST = "none_of_these"

Reply = TypeVar("Reply", bound=BaseModel)


@dataclass(frozen=True)
class Question:
    """The tool's arguments, and all that Jev is told."""

    question: str
    date: str
    city: str
    alternatives: tuple[str, ...] = ()


class Plan(BaseModel):
    live_data: Literal["yes", "no"]
    to_check: list[str] = []


class Synthesis(BaseModel):
    """Beside its answer, the panel answers the gate's questions, in the gate's own labels."""

    answer: str
    reversibility: Literal[0, 1, 2]
    taste: Literal["yes", "no"]
    best: str


class Panel(Protocol):
    description: str

    async def plan(self, question: Question) -> Plan: ...

    async def deliberate(self, question: Question, plan: Plan | None) -> Synthesis: ...


class ChatPanel:
    """Models behind an OpenAI-compatible endpoint. The first also plans and sums up."""

    def __init__(self, chat: Chat, models: Sequence[str]) -> None:
        self._chat = chat
        self._models = [models[seat % len(models)] for seat in range(SEATS)]
        self.description = f"The panel is {', '.join(self._models)}."

    async def plan(self, question: Question) -> Plan:
        task = "Say whether a good answer depends on current information, and list what to check."
        return await self._fill_in(Plan, task, asdict(question))

    async def deliberate(self, question: Question, plan: Plan | None) -> Synthesis:
        brief = asdict(question) | {"current_facts_to_check": plan.to_check if plan else []}
        task = "Advise the asker in a paragraph. Say which current facts you could not check."
        views = await asyncio.gather(*(self._say(model, task, brief) for model in self._models))
        task = (
            "Merge the advisers' views into a short answer in the asker's language. Say how hard "
            "the decision is to undo (0 easy, 1 costly, 2 permanent), whether it is a matter of "
            f"taste, and which of the alternatives is best, spelt as given, or else {NO_BEST}."
        )
        return await self._fill_in(Synthesis, task, brief | {"views": views})

    async def _fill_in(self, form: type[Reply], task: str, brief: dict[str, Any]) -> Reply:
        task += f" Reply with JSON that fits this schema: {json.dumps(form.model_json_schema())}"
        text = await self._say(
            self._models[0], task, brief, response_format={"type": "json_object"}
        )
        try:
            return form.model_validate_json(text)
        except ValidationError:
            raise UnreachableError(f"{self._models[0]} gave no usable {form.__name__}") from None

    async def _say(self, model: str, task: str, brief: dict[str, Any], **options: object) -> str:
        user = json.dumps(brief, ensure_ascii=False)
        request = chat_request(model, system=task, user=user, **options)
        return (await self._chat.complete(request, within_s=120)).text
