"""Which roles may do what. Enforce decides by these, and the console offers by them."""

from collections.abc import Collection, Iterable

from holdgate.rules.gate import Gate
from holdgate.schemas.evidence import Hold


def liftable(
    gate: Gate, holds: Iterable[Hold], roles: Collection[str], *, overdue: bool
) -> list[Hold]:
    return [
        hold
        for hold in holds
        if hold.role in roles or (overdue and gate.fallback(hold.role) in roles)
    ]


def may_decline(
    gate: Gate, holds: Iterable[Hold], owner: str, roles: Collection[str], *, overdue: bool
) -> bool:
    return owner in roles or bool(liftable(gate, holds, roles, overdue=overdue))


def may_settle(gate: Gate, roles: Collection[str]) -> bool:
    review = gate.config.review
    return review.operators in roles or review.role in roles
