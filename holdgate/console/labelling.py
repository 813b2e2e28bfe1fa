"""Reviewers answer Jev's questions after the fact, on a random sample and without its answers."""

import asyncio
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from holdgate.connectors.wall_clock import now_ms
from holdgate.console import questions
from holdgate.console.desk import ANSWER_TIMEOUT_S, Desk
from holdgate.console.views import ReviewError
from holdgate.rules.review_standing import Reviewer
from holdgate.rules.summaries import summary
from holdgate.schemas.base import JsonObject
from holdgate.schemas.decisions import Decision
from holdgate.schemas.evidence import Evidence
from holdgate.schemas.observations import Observation
from holdgate.schemas.topics import Topic


class Asked(NamedTuple):
    name: str
    asks: str
    options: dict[str, str]


class Offer(NamedTuple):
    """Nothing here tells how the action was decided."""

    position: str
    summary: str
    sent: JsonObject
    questions: list[Asked]


class Labelling:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._publisher = desk.pipeline.publisher
        self._just_labelled: deque[str] = deque(maxlen=200)  # ClickHouse hears a moment later.

    async def offer(self, reviewer: Reviewer) -> Offer | None:
        if (judged := await self._find(reviewer)) is None:
            return None
        evidence = Evidence.model_validate_json(judged.evidence)
        sent = evidence.sent or {"user_request": evidence.request, "arguments": evidence.arguments}
        tool = self._desk.gate().config.tools.get(judged.tool)
        line = summary(tool, judged.tool, evidence.arguments)
        return Offer(judged.position, line, sent, self._questions(judged))

    async def label(
        self, reviewer: Reviewer, position: str, labels: Mapping[str, str]
    ) -> tuple[int, int]:
        """Returns how many of the labels agree with Jev's, and how many there are."""
        if (judged := await self._find(reviewer, position)) is None:
            raise ReviewError(409, "This action is not waiting for a label.")
        offered = self._questions(judged)
        if any(labels.get(asked.name) not in asked.options for asked in offered):
            raise ReviewError(400, "Answer every question.")
        observations = [
            Observation.about(
                judged,
                asked.name,
                at_ms=now_ms(),
                source="reviewer",
                observer=reviewer.name,
                label=labels[asked.name],
                sampling_rate=self._desk.gate().config.label_sample,
            )
            for asked in offered
        ]
        await self._publish(observations)
        self._just_labelled.append(position)
        return sum(it.label == it.jev_label for it in observations), len(observations)

    async def _publish(self, observations: list[Observation]) -> None:
        secret = self._desk.runtime.keys.stage_secret()
        sends = (
            self._publisher.send_stamped(
                Topic.OBSERVATIONS, it.to_bytes(), partition=0, secret=secret
            )
            for it in observations
        )
        try:
            await asyncio.wait_for(asyncio.gather(*sends), ANSWER_TIMEOUT_S)
        except TimeoutError:
            raise ReviewError(504, "Kafka did not take the labels. Please try again.") from None

    async def _find(self, reviewer: Reviewer, only: str = "") -> Decision | None:
        """The first verdict on an action that waits for a label."""
        archive = self._desk.archive
        position = await archive.unlabelled(
            self._desk.gate(), reviewer, only=only, but_not=self._just_labelled
        )
        changes = await archive.changes(reviewer.tenant, position) if position else []
        return next(
            (change for change in changes if change.answer_labels and change.evidence), None
        )

    def _questions(self, judged: Decision) -> list[Asked]:
        """Those that Jev answered and that the gate still words the same way."""
        assert judged.verdict, "a label is read from a verdict"
        gate, found = self._desk.gate(), []
        for name in judged.answer_labels:
            if question := questions.as_asked(gate, judged.tool, name, judged.question_versions):
                options = questions.options(question, judged.verdict.answers[name].probabilities)
                found.append(Asked(name, questions.wording(question.instructions), options))
        return found
