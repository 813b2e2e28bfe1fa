"""Limits per principal over a sliding window.

A grant adds a row for its spend and raises a running total. The spend's timer lowers the total
again, so the work for one action does not depend on how many the window holds.
"""

from collections.abc import Iterator
from decimal import Decimal, InvalidOperation

import orjson

from holdgate.rules import selectors
from holdgate.rules.enforce.entry import Entry
from holdgate.rules.enforce.turn import Row, Turn
from holdgate.schemas.canonical import fingerprint
from holdgate.schemas.gate import Budget

_UNBOUNDED = Decimal(10) ** 18


def exceeded(turn: Turn, entry: Entry) -> Iterator[tuple[str, Budget]]:
    for name, budget, total_row, amount in _charges(turn, entry):
        if amount and _total(turn, total_row) + amount > budget.limit:
            yield name, budget


def spend(turn: Turn, entry: Entry) -> None:
    for name, budget, total_row, amount in _charges(turn, entry):
        _add(turn, total_row, amount)
        spend_row = f"spend:{entry.position}:{name}"
        body = orjson.dumps([total_row, str(amount)]).decode()
        turn.writes[spend_row] = Row(body, None, turn.now_ms + budget.window_ms)
        entry.spends += (spend_row,)


def release(turn: Turn, entry: Entry) -> None:
    """Gives back what an action took that is now certain not to run under that grant."""
    for spend_row in entry.spends:
        release_spend(turn, spend_row)
    entry.spends = ()


def release_spend(turn: Turn, spend_row: str) -> None:
    if row := turn.read(spend_row):
        total_row, amount = orjson.loads(row.body)
        _add(turn, total_row, -Decimal(amount))
        turn.writes[spend_row] = None


def _charges(turn: Turn, entry: Entry) -> Iterator[tuple[str, Budget, str, Decimal]]:
    for name, budget in turn.gate.config.budgets.items():
        if entry.tool in budget.tools:
            total_row = "budget:" + fingerprint(entry.key.tenant, entry.key.principal, name)
            values = selectors.select(entry.arguments, budget.sum) if budget.sum else [1]
            yield name, budget, total_row, sum(map(_amount, values), Decimal(0))


def _amount(value: object) -> Decimal:
    """A negative amount frees nothing, and one that is no number fits no budget."""
    try:
        return min(max(Decimal(str(value)), Decimal(0)), _UNBOUNDED)
    except InvalidOperation:
        return _UNBOUNDED


def _total(turn: Turn, total_row: str) -> Decimal:
    row = turn.read(total_row)
    return Decimal(row.body if row else 0)


def _add(turn: Turn, total_row: str, amount: Decimal) -> None:
    total = _total(turn, total_row) + amount
    turn.writes[total_row] = Row(str(total), None) if total > 0 else None
