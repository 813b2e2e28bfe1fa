"""Reads JSON that every other parser would read the same way, and refuses the rest."""

from typing import Any, TypeVar

import jiter
from pydantic import BaseModel, ValidationError

from holdgate.schemas.errors import RefusedError
from holdgate.schemas.states import Reason

MAX_DEPTH = 32
MAX_KEY_LENGTH = 256
MAX_EXACT_INTEGER = 2**53 - 1
_MAX_DETAIL_LENGTH = 300

Model = TypeVar("Model", bound=BaseModel)

# jiter has one error type, so its message is all there is to go by.
_CAUSES = {
    "duplicate key": Reason.DUPLICATE_KEY,
    "recursion limit": Reason.TOO_DEEP,
    "number out of range": Reason.BAD_NUMBER,
    "unicode": Reason.BAD_ENCODING,
    "hex escape": Reason.BAD_ENCODING,
}


def parse(raw: bytes, *, max_bytes: int) -> Any:
    if len(raw) > max_bytes:
        raise RefusedError(Reason.TOO_LARGE, f"{len(raw)} bytes is over the limit of {max_bytes}")
    try:
        # NaN and Infinity are let through here so that `check_values` can name them.
        return jiter.from_json(raw, catch_duplicate_keys=True, cache_mode="keys")
    except ValueError as error:
        cause = next((code for sign, code in _CAUSES.items() if sign in str(error)), None)
        raise RefusedError(cause or Reason.NOT_JSON, shorten(str(error))) from None


def check_values(value: Any, depth: int = 1) -> None:
    kind = type(value)
    if kind is dict or kind is list:
        if depth > MAX_DEPTH:
            raise RefusedError(Reason.TOO_DEEP, f"nested deeper than {MAX_DEPTH} levels")
        if kind is dict and max(map(len, value), default=0) > MAX_KEY_LENGTH:
            raise RefusedError(Reason.TOO_LARGE, f"a key is over {MAX_KEY_LENGTH} characters")
        for item in value.values() if kind is dict else value:
            if type(item) is not str:
                check_values(item, depth + 1)
    elif (kind is int or kind is float) and not abs(value) <= MAX_EXACT_INTEGER:
        raise RefusedError(
            Reason.BAD_NUMBER, "a number is NaN, infinite or beyond 2^53; send it as a string"
        )


def fit(model: type[Model], value: Any) -> Model:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, problem['loc'])) or 'the value'}: {problem['msg']}"
            for problem in error.errors(include_input=False)[:5]
        )
        raise RefusedError(Reason.BAD_PROPOSAL, shorten("; ".join(problems))) from None


def shorten(detail: str) -> str:
    """Details quote keys, and an agent chooses how long those are."""
    return detail if len(detail) <= _MAX_DETAIL_LENGTH else f"{detail[:_MAX_DETAIL_LENGTH]}…"
