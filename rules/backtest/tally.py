"""What a backtest adds up to. Its size does not depend on how many actions there were."""

import heapq
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from holdgate.rules.backtest.evidence import Gap
from holdgate.rules.backtest.replay import Outcome
from holdgate.schemas.decisions import Decision
from holdgate.schemas.states import State

Review = Literal["approved", "rejected", "never_seen"]
"""What reviewers made of an action. Asking for a revision counts as rejecting."""


class Flip(NamedTuple):
    proposed_at_ms: int
    position: str
    id: str
    tenant: str
    principal: str
    tool: str
    before: State
    before_reasons: tuple[str, ...]
    after: State
    after_reasons: tuple[str, ...]
    review: Review


@dataclass
class Tally:
    limit: int
    """How many flips to keep for listing."""
    replayed: int = 0
    gaps: Counter[Gap] = field(default_factory=Counter)
    flips: Counter[tuple[str, State, State]] = field(default_factory=Counter)
    """By tool, state before and state after."""
    newly_allowed: Counter[Review] = field(default_factory=Counter)
    held: Counter[str] = field(default_factory=Counter)
    """Actions that wait for review, `before` and `after`."""
    held_for: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The same by role and side. An action counts for every role that must approve it."""
    _kept: list[tuple[bool, Flip]] = field(default_factory=list)

    def add(self, decision: Decision, after: Outcome, review: Review) -> None:
        self.replayed += 1
        for side, outcome in (("before", decision), ("after", after)):
            if outcome.state is State.PENDING_REVIEW:
                self.held[side] += 1
                self.held_for.update({(hold.role, side) for hold in outcome.holds})
        if after.state is decision.state:
            return
        self.flips[decision.tool, decision.state, after.state] += 1
        if after.state is State.ALLOWED:
            self.newly_allowed[review] += 1
        flip = Flip(
            proposed_at_ms=decision.proposed_at_ms,
            position=decision.position,
            id=decision.id or "",
            tenant=decision.tenant or "",
            principal=decision.principal or "",
            tool=decision.tool,
            before=decision.state,
            before_reasons=decision.reasons,
            after=after.state,
            after_reasons=after.reasons,
            review=review,
        )
        self._keep((after.state is State.ALLOWED and review == "rejected", flip))

    def merge(self, other: "Tally") -> None:
        self.replayed += other.replayed
        self.gaps += other.gaps
        self.flips += other.flips
        self.newly_allowed += other.newly_allowed
        self.held += other.held
        self.held_for += other.held_for
        for ranked in other._kept:
            self._keep(ranked)

    def _keep(self, ranked: tuple[bool, Flip]) -> None:
        (heapq.heappush if len(self._kept) < self.limit else heapq.heappushpop)(self._kept, ranked)

    @property
    def listed(self) -> list[Flip]:
        """First what reviewers rejected and the gate would now allow, then the newest."""
        return [flip for _, flip in sorted(self._kept, reverse=True)]
