"""One sitting of the council: ask the gate, act on its advice, and report how that turned out."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass

from examples.council.panel import NO_BEST, PANEL_CALLS, Panel, Plan, Question, Synthesis
from holdgate import AsyncClient, Outcome, State, Status, UnreachableError
from holdgate.connectors.keys import GRANT, Keys
from holdgate.consumers.execution import GoneAhead
from holdgate.schemas.gate import CALLER
from holdgate.schemas.grants import Grant, verify_grant

_IN_WORDS = {
    ("reversibility", "0"): "easy to undo",
    ("reversibility", "1"): "costly to undo",
    ("reversibility", "2"): "permanent",
    ("taste", "yes"): "a matter of taste",
    ("taste", "no"): "a matter of facts",
}


@dataclass
class Saved:
    calls: int = 0
    waiting_s: float = 0.0


@dataclass
class Council:
    holdgate: AsyncClient
    panel: Panel
    say: Callable[[str], None] = print
    patience_s: float = 2.0
    """How long to wait for Holdgate. The gate gives Jev 1.5 s."""

    async def ask(self, question: Question, *, session: str) -> Saved:
        planning = asyncio.create_task(self._plan(question))  # Alongside the gate, not after it.
        try:
            advice = await self.holdgate.advise(
                "council.ask", asdict(question), session=session, timeout=self.patience_s
            )
            if advice and advice.state is not State.ALLOWED:
                self.say(advice.message)
                return Saved(calls=PANEL_CALLS)
            grant = self._verified_grant(advice) if advice else None
            if advice is None:
                # That is no grant. The panel only reads, so the council may sit without one.
                self.say("No advice from Holdgate, so the council carries on without it.")
            elif impression := _in_words(advice.labels):
                self.say(f"First impression: {'; '.join(impression.values())}.")

            skips_research = grant is not None and "skip_research" in grant.hints
            plan = None if skips_research else (await planning)[0]
            convened_at = time.monotonic()
            synthesis = await self.panel.deliberate(question, plan)
            self.say(f"The panel: {synthesis.answer}")

            # A planner that nobody waited for still has an answer to check the advice against.
            plan, planned_at = planning.result() if planning.done() else (None, time.monotonic())
            if grant:
                await self._report(grant, _observed(question, plan, synthesis), session)
            return Saved(waiting_s=max(0.0, planned_at - convened_at))
        finally:
            planning.cancel()

    async def _plan(self, question: Question) -> tuple[Plan | None, float]:
        """The plan, if the planner made one, and when it ended."""
        with suppress(UnreachableError):
            return await self.panel.plan(question), time.monotonic()
        return None, time.monotonic()

    def _verified_grant(self, advice: Status) -> Grant:
        assert advice.allowed, "a tool that the caller runs gets its grant with the status"
        settings = self.holdgate.settings
        find_key = Keys(settings.keys_folder).verifier(GRANT)
        return verify_grant(advice.allowed, find_key, prefix=settings.prefix, executor=CALLER)

    async def _report(self, grant: Grant, observed: dict[str, str], session: str) -> None:
        report = GoneAhead(grant).report(Outcome(observed=observed))
        try:
            status = await self.holdgate.ask(
                grant.action, report, session=session, timeout=self.patience_s
            )
        except UnreachableError:
            self.say("Holdgate did not answer, so the first impression goes unchecked.")
            return
        for name, words in _in_words(status.labels).items():
            if name in status.agreed:
                self.say(f"The panel {'agreed' if status.agreed[name] else 'disagreed'}: {words}.")


def _in_words(labels: Mapping[str, str]) -> dict[str, str]:
    words = {name: _IN_WORDS[name, it] for name, it in labels.items() if (name, it) in _IN_WORDS}
    if (best := labels.get("best", NO_BEST)) != NO_BEST:
        words["best"] = f"“{best}” looks best"
    return words


def _observed(question: Question, plan: Plan | None, synthesis: Synthesis) -> dict[str, str]:
    observed = {"reversibility": str(synthesis.reversibility), "taste": synthesis.taste}
    if synthesis.best in (*question.alternatives, NO_BEST):
        observed["best"] = synthesis.best
    if plan:
        observed["live_data"] = plan.live_data
    return observed
