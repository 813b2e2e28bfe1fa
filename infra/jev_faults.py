"""The ways in which Jev is known to fail, for the stand-in to act out."""

from enum import StrEnum, auto

import orjson
from aiohttp import web

from holdgate.schemas.base import JsonObject


class Fault(StrEnum):
    # An error status.
    TOO_LONG = auto()
    UNKNOWN_MODEL = auto()
    BAD_QUESTION = auto()
    BAD_ENCODING = auto()
    WRONG_KEY = auto()
    NO_CREDIT = auto()
    NO_KEY = auto()
    FIREWALL = auto()
    REQUEST_TIMEOUT = auto()
    BODY_TOO_LARGE = auto()
    UNSUPPORTED_ENCODING = auto()
    INVALID_REQUEST = auto()
    RATE_LIMITED = auto()
    BAD_GATEWAY = auto()
    UNAVAILABLE = auto()
    OVERLOADED = auto()
    # No usable reply.
    HANG = auto()
    DISCONNECT = auto()
    CUT_SHORT = auto()
    NOT_JSON = auto()
    # A 200 in which the first question's answer is spoilt.
    MISSING_ANSWER = auto()
    REFUSAL = auto()
    WRONG_TYPE = auto()
    OUT_OF_RANGE = auto()
    UNKNOWN_OPTION = auto()
    BAD_SUM = auto()


def _typed(error_type: str, message: str) -> JsonObject:
    return {"error_type": error_type, "message": message}


_DETAILS: dict[Fault, tuple[int, object]] = {
    Fault.TOO_LONG: (400, {"error_type": "max_tokens_exceeded"}),
    Fault.UNKNOWN_MODEL: (400, _typed("api_usage_error", "Unknown model or question type.")),
    Fault.BAD_QUESTION: (400, "A question is empty or has too many criteria."),
    Fault.BAD_ENCODING: (400, "The body is not valid JSON."),
    Fault.WRONG_KEY: (401, _typed("authentication_error", "The key is not valid.")),
    Fault.NO_CREDIT: (402, _typed("billing_error", "No credit is left.")),
    Fault.NO_KEY: (403, _typed("authentication_error", "No key was given.")),
    Fault.REQUEST_TIMEOUT: (408, "The request took too long."),
    Fault.BODY_TOO_LARGE: (413, "The body is too large."),
    Fault.UNSUPPORTED_ENCODING: (415, "The content encoding is not supported."),
    Fault.RATE_LIMITED: (429, "Too many requests."),
    Fault.OVERLOADED: (529, _typed("system_overloaded", "The service is overloaded.")),
}
_PAGES = {
    Fault.FIREWALL: (403, "Blocked by the firewall"),
    Fault.BAD_GATEWAY: (502, "Bad gateway"),
    Fault.UNAVAILABLE: (503, "Service unavailable"),
    Fault.NOT_JSON: (200, "Sign in to this network"),
}


def json_response(body: JsonObject, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(body), status=status, content_type="application/json")


def error_response(fault: Fault, request_body: object) -> web.Response | None:
    """The reply that takes the place of the answers, for a fault that has one."""
    if fault is Fault.INVALID_REQUEST:
        # Like the real 422, this echoes the request, which is why error bodies are never logged.
        problem = {"loc": ["body"], "msg": "Invalid", "type": "value_error", "input": request_body}
        return json_response({"detail": [problem]}, 422)
    if fault in _DETAILS:
        status, detail = _DETAILS[fault]
        return json_response({"detail": detail}, status)
    if fault in _PAGES:
        status, title = _PAGES[fault]
        page = f"<!DOCTYPE html><html><title>{title}</title></html>"
        headers = {"cf-ray": "0000000000000000-XXX"}
        return web.Response(text=page, status=status, content_type="text/html", headers=headers)
    return None


def spoil_first_answer(fault: Fault, answers: dict[str, JsonObject]) -> None:
    """A Noul has no options and no sum, so those faults put it out of range instead."""
    name, answer = next(iter(answers.items()))
    keys = list(answer.get("probabilities", ()))
    match fault:
        case Fault.MISSING_ANSWER:
            del answers[name]
        case Fault.REFUSAL:
            answers[name] = {"type": "refusal"}
        case Fault.WRONG_TYPE:
            answer["type"] = "choice" if answer["type"] == "noul" else "noul"
        case Fault.OUT_OF_RANGE | Fault.UNKNOWN_OPTION | Fault.BAD_SUM if not keys:
            answer["noul"] = 1.7
        case Fault.OUT_OF_RANGE:
            answer["probabilities"] = dict.fromkeys(keys, 0.0) | {keys[-1]: -0.7, keys[0]: 1.7}
        case Fault.UNKNOWN_OPTION:
            answer["probabilities"]["never asked"] = answer["probabilities"].pop(keys[0])
        case Fault.BAD_SUM:
            answer["probabilities"] = dict.fromkeys(keys, 0.0)
