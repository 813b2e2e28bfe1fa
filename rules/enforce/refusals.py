"""Repeated refusals in one conversation, which is how an agent probing for a way past looks."""

import orjson

from holdgate.rules.enforce.turn import Row, Turn
from holdgate.schemas.actions import Key
from holdgate.schemas.canonical import fingerprint
from holdgate.schemas.decisions import Alert, ForReviewers
from holdgate.schemas.topics import Topic


def _row_name(key: Key, conversation: str) -> str:
    return "refusals:" + fingerprint(key.tenant, key.principal, conversation)


def _recent(turn: Turn, name: str) -> list[int]:
    row = turn.read(name)
    since_ms = turn.now_ms - turn.gate.config.refusals.window_ms
    return [at_ms for at_ms in orjson.loads(row.body) if at_ms > since_ms] if row else []


def count(turn: Turn, key: Key, conversation: str) -> None:
    config = turn.gate.config
    name = _row_name(key, conversation)
    times = [*_recent(turn, name), turn.now_ms]
    body = orjson.dumps(times[-config.refusals.after :]).decode()
    turn.writes[name] = Row(body, turn.now_ms + config.refusals.window_ms)
    if len(times) == config.refusals.after:
        alert = Alert(
            at_ms=turn.now_ms,
            tenant=key.tenant,
            principal=key.principal,
            conversation=conversation,
            refusals=len(times),
            role=config.review.security,
        )
        turn.emit(Topic.REVIEWS, ForReviewers(alert=alert))


def should_hold(turn: Turn, key: Key, conversation: str) -> bool:
    config = turn.gate.config.refusals
    return (
        config.then == "hold" and len(_recent(turn, _row_name(key, conversation))) >= config.after
    )
