"""What a reviewer is offered. Enforce has the last word."""

from typing import Literal, Self

from holdgate.rules.gate import Gate
from holdgate.rules.review_rights import liftable, may_decline, may_settle
from holdgate.schemas.base import Frozen
from holdgate.schemas.decisions import Decision
from holdgate.schemas.evidence import Hold
from holdgate.schemas.states import HELD, State

WAITING = HELD | {State.OUTCOME_UNKNOWN}

Move = Literal["approve", "reject", "revise", "settle"]


class Reviewer(Frozen):
    name: str
    """Comparable with a session's `sub`."""
    tenant: str
    roles: tuple[str, ...]

    def is_named(self, name: str | None) -> bool:
        return name is not None and self.name.casefold() == name.casefold()


class Standing(Frozen):
    """As much of an action as decides who may do what to it, its requester aside."""

    state: State
    owner: str
    overdue: bool
    reasons: tuple[str, ...]
    holds: tuple[Hold, ...]
    approvals: dict[str, tuple[str, ...]]

    @classmethod
    def of(cls, decision: Decision) -> Self:
        return cls.model_validate(decision, from_attributes=True)

    def moves(self, gate: Gate, reviewer: Reviewer) -> tuple[Move, ...]:
        if self.state is State.OUTCOME_UNKNOWN:
            return ("settle",) if may_settle(gate, reviewer.roles) else ()
        if self.state not in HELD:
            return ()
        if self._theirs_to_lift(gate, reviewer):
            return ("approve", "reject", "revise")
        if may_decline(gate, self.holds, self.owner, reviewer.roles, overdue=self.overdue):
            return ("reject", "revise")
        return ()

    def waits_for(self, gate: Gate, reviewer: Reviewer) -> bool:
        """Someone who has approved may still reject, but nothing is waiting for them to."""
        moves = self.moves(gate, reviewer)
        is_their_outage = self.state is State.UNAVAILABLE and self.owner in reviewer.roles
        return "approve" in moves or "settle" in moves or is_their_outage

    def _theirs_to_lift(self, gate: Gate, reviewer: Reviewer) -> list[Hold]:
        unlifted = [
            hold
            for hold in self.holds
            if hold.code in self.reasons
            and not any(map(reviewer.is_named, self.approvals.get(hold.code, ())))
        ]
        return liftable(gate, unlifted, reviewer.roles, overdue=self.overdue)


def reviewing_roles(gate: Gate) -> frozenset[str]:
    """Every role to which the gate can hand an action."""
    config = gate.config
    asked = [question for tool in gate.tools.values() for question in tool.questions.values()]
    named = [
        config.review.role,
        config.review.operators,
        config.review.security,
        *config.review.roles,
        *(role.fallback for role in config.review.roles.values()),
        *(budget.review for budget in config.budgets.values()),
        *(rule.review for question in asked for rule in question.rules.values()),
        *(policy.annotation("review") for policy in gate.policies),
    ]
    return frozenset(filter(None, named))
