"""Reads what Jev sends back. Nothing here raises, and no error's text is kept."""

import re
from collections.abc import Mapping
from typing import Any, TypeGuard

import orjson

from holdgate.connectors.http import Reply, header_text
from holdgate.schemas.base import JsonObject
from holdgate.schemas.verdicts import Answer, Silence, Verdict

# Probabilities come rounded to two decimals, so each option may put the sum off by this much.
_ROUNDING = 0.005
_MAX_SUM_ERROR = 0.1
_MAX_TOKENS = 2**31
_IDENTIFIER = re.compile(r"[!-~]{1,128}")

_SILENCE_BY_STATUS = {
    401: Silence.UNAUTHORIZED,
    402: Silence.NO_CREDIT,
    408: Silence.TIMEOUT,
    413: Silence.TOO_LONG,
    429: Silence.RATE_LIMITED,
    529: Silence.OVERLOADED,
}


def read_verdict(reply: Reply, questions: Mapping[str, JsonObject], *, latency_ms: int) -> Verdict:
    """Account for every question. A bad answer costs only its own."""
    request_id = _identifier(header_text(reply.headers, "x-typesafe-request-id"))
    body = _json_object(reply.body)
    given = body.get("answers")
    if reply.status != 200 or not isinstance(given, dict):
        unanswered = dict.fromkeys(questions, _why_silent(reply.status, body))
        return Verdict(unanswered=unanswered, request_id=request_id, latency_ms=latency_ms)

    answers, unanswered = {}, {}
    for name, question in questions.items():
        if name not in given:
            unanswered[name] = Silence.MISSING_ANSWER
        elif probabilities := _probabilities(given[name], question):
            answers[name] = Answer(type=question["type"], probabilities=probabilities)
        else:
            unanswered[name] = Silence.BAD_ANSWER
    tokens = _member(body.get("usage"), "input_tokens")
    return Verdict(
        answers=answers,
        unanswered=unanswered,
        model=_identifier(body.get("model")),
        request_id=request_id,
        input_tokens=tokens if type(tokens) is int and 0 <= tokens < _MAX_TOKENS else 0,
        latency_ms=latency_ms,
    )


def _why_silent(status: int, body: JsonObject) -> Silence:
    if status in _SILENCE_BY_STATUS:
        return _SILENCE_BY_STATUS[status]
    if status == 403:
        # The API refuses in JSON. The firewall in front of it, which reads the state, does not.
        return Silence.UNAUTHORIZED if body else Silence.BLOCKED
    if status >= 500:
        return Silence.SERVER_ERROR
    if status >= 400:
        too_long = _member(body.get("detail"), "error_type") == "max_tokens_exceeded"
        return Silence.TOO_LONG if too_long else Silence.BAD_REQUEST
    return Silence.BAD_REPLY


def _probabilities(answer: object, question: JsonObject) -> dict[str, float] | None:
    # `choice`, `score` and `confidence` are ignored: all derive from the probabilities.
    if _member(answer, "type") != question.get("type"):
        return None
    match question.get("type"), question.get("criteria"):
        case "noul", _:
            yes = _member(answer, "noul")
            return {"true": yes} if _is_probability(yes) else None
        case "score", list() | tuple() as levels:
            keys = [str(level) for level in range(len(levels))]
        case "choice", dict() as options:
            keys = list(options)
        case _:
            return None
    return _distribution(_member(answer, "probabilities"), keys)


def _distribution(given: object, keys: list[str]) -> dict[str, float] | None:
    if not isinstance(given, dict) or len(given) != len(keys):
        return None
    ordered = {key: given[key] for key in keys if _is_probability(given.get(key))}
    tolerance = min(_ROUNDING * len(keys), _MAX_SUM_ERROR)
    if len(ordered) != len(keys) or round(abs(sum(ordered.values()) - 1), 9) > tolerance:
        return None
    return ordered


def _is_probability(value: Any) -> TypeGuard[float]:
    return type(value) in (float, int) and 0 <= value <= 1


def _identifier(value: object) -> str:
    """These are stored and shown, so a server does not get to put just anything in them."""
    return value if isinstance(value, str) and _IDENTIFIER.fullmatch(value) else ""


def _member(value: object, name: str) -> object:
    return value.get(name) if isinstance(value, dict) else None


def _json_object(body: bytes) -> JsonObject:
    try:
        parsed = orjson.loads(body)
    except orjson.JSONDecodeError:
        return {}
    return parsed if isinstance(parsed, dict) else {}
