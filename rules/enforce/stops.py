"""Stop switches. Every partition keeps its own copy of them."""

from functools import lru_cache

from pydantic import TypeAdapter

from holdgate.rules.enforce.entry import Entry
from holdgate.rules.enforce.turn import Row, Turn
from holdgate.schemas.decisions import ForReviewers, Switches
from holdgate.schemas.topics import Topic
from holdgate.schemas.updates import Stop

_ROW = "stops"
_STOPS = TypeAdapter(tuple[Stop, ...])


@lru_cache(maxsize=64)
def _parse(body: str) -> tuple[Stop, ...]:
    return _STOPS.validate_json(body)


def _all(turn: Turn) -> tuple[Stop, ...]:
    row = turn.read(_ROW)
    return _parse(row.body) if row else ()


def applies(turn: Turn, entry: Entry) -> bool:
    return any(
        stop.stopped
        and stop.tenant in (None, entry.key.tenant)
        and stop.principal in (None, entry.key.principal)
        and stop.tool in (None, entry.tool)
        for stop in _all(turn)
    )


def switch(turn: Turn, stop: Stop) -> None:
    # A released switch is kept too: it is what a replay of the older change runs into.
    switches = {(old.tenant, old.principal, old.tool): old for old in _all(turn)}
    scope = (stop.tenant, stop.principal, stop.tool)
    if stop.stopped is not None and (scope not in switches or switches[scope].at_ms < stop.at_ms):
        switches[scope] = stop
        turn.writes[_ROW] = Row(_STOPS.dump_json(tuple(switches.values())).decode(), None)
    in_force = tuple(switch for switch in switches.values() if switch.stopped)
    turn.emit(Topic.REVIEWS, ForReviewers(switches=Switches(after=stop, in_force=in_force)))
