"""What every schema is built from."""

import re
from typing import Annotated, Any

import orjson
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

JsonObject = dict[str, Any]


class Frozen(BaseModel):
    """A message. Unknown fields are ignored, so that stages can be upgraded one at a time."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def to_bytes(self) -> bytes:
        # Several times quicker than pydantic's own. Messages hold nothing but JSON types.
        return orjson.dumps(self, default=vars)


class Strict(Frozen):
    """Something a person or an agent wrote, where an unknown field is a mistake."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


SECOND_MS = 1000
MINUTE_MS = 60 * SECOND_MS
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
_UNIT_MS = {"ms": 1, "s": SECOND_MS, "m": MINUTE_MS, "h": HOUR_MS, "d": DAY_MS}


def parse_duration_ms(written: object) -> int:
    if written in (0, "0"):
        return 0
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)\s*", str(written))
    if not match:
        raise ValueError(f"{written!r} is not a duration: write 500ms, 1.5s, 10m, 12h or 3d")
    return round(float(match[1]) * _UNIT_MS[match[2]])


DurationMs = Annotated[int, BeforeValidator(parse_duration_ms, json_schema_input_type=str)]
"""Written with a unit, as in `1.5s`, and held in milliseconds."""

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]*$", max_length=128)]
Probability = Annotated[float, Field(ge=0, le=1)]
