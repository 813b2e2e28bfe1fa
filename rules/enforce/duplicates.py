"""The same effect under a new id: the agent's retry after it lost track of the first try."""

import orjson

from holdgate.rules.enforce.entry import Entry
from holdgate.rules.enforce.turn import Row, Turn
from holdgate.schemas.canonical import fingerprint
from holdgate.schemas.states import HELD

Twins = dict[str, int | str]
"""By position: `held`, `granted`, or the time until which an executed one counts."""


def _row_name(turn: Turn, entry: Entry) -> str:
    tool = turn.gate.config.tools.get(entry.tool)
    if entry.effect or not (tool and tool.consequential and tool.duplicate_window_ms):
        return entry.effect
    # Versions are left out, because the first try may itself have changed them.
    entry.effect = "effect:" + fingerprint(
        entry.key.tenant, entry.key.principal, entry.tool, entry.arguments
    )
    return entry.effect


def _others(turn: Turn, name: str, entry: Entry) -> tuple[Twins, bool]:
    """The twins that still count, and whether this entry was listed among them."""
    row = turn.read(name)
    twins: Twins = orjson.loads(row.body) if row else {}
    is_listed = twins.pop(entry.position, None) is not None
    return {p: t for p, t in twins.items() if isinstance(t, str) or t > turn.now_ms}, is_listed


def has_twin(turn: Turn, entry: Entry) -> bool:
    if not (name := _row_name(turn, entry)):
        return False
    others, is_listed = _others(turn, name, entry)
    # The first to be held is the original, so those held after it are no reason to hold it.
    return any(twin != "held" or not is_listed for twin in others.values())


def track(turn: Turn, entry: Entry) -> None:
    if not (name := _row_name(turn, entry)):
        return
    twins, is_listed = _others(turn, name, entry)
    if entry.is_settled and entry.may_have_run:
        tool = turn.gate.config.tools.get(entry.tool)
        twins[entry.position] = turn.now_ms + (tool.duplicate_window_ms if tool else 0)
    elif entry.state in HELD:
        # One stands for all, so that an agent stuck in a loop cannot make this row grow.
        if is_listed or "held" not in twins.values():
            twins[entry.position] = "held"
    elif not entry.is_settled:
        twins[entry.position] = "granted"

    times = [twin for twin in twins.values() if isinstance(twin, int)]
    if twins:
        keep_until_ms = max(times) if len(times) == len(twins) else None
        turn.writes[name] = Row(orjson.dumps(twins).decode(), keep_until_ms)
    elif turn.read(name):
        turn.writes[name] = None
