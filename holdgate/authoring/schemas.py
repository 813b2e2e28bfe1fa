"""JSON Schemas of the public formats, to read and to give to editors."""

import json

from pydantic import BaseModel

from holdgate.schemas.actions import Proposal
from holdgate.schemas.base import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS, JsonObject
from holdgate.schemas.cases import Cases
from holdgate.schemas.events import Allowed, Held, Status
from holdgate.schemas.gate import GateConfig

FORMATS: dict[str, type[BaseModel]] = {
    "gate": GateConfig,
    "cases": Cases,
    "proposal": Proposal,
    "status": Status,
    "held": Held,
    "allowed": Allowed,
}

_DURATION = r"^\s*(0|\d+(\.\d+)?\s*(ms|s|m|h|d))\s*$"
_UNITS_MS = {"d": DAY_MS, "h": HOUR_MS, "m": MINUTE_MS, "s": SECOND_MS, "ms": 1}


def json_schema_text(name: str) -> str:
    model = FORMATS[name]
    schema = model.model_json_schema()
    if model is GateConfig:
        for part in (schema, *schema["$defs"].values()):
            _describe_durations(part)
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | schema, indent=2, ensure_ascii=False) + "\n"


def _describe_durations(schema: JsonObject) -> None:
    """People write a duration as text or as a bare 0, but pydantic gives its default in ms."""
    for setting in schema.get("properties", {}).values():
        default_ms = setting.get("default")
        if "$ref" in setting:
            setting.pop("default", None)  # A whole section, with its durations in ms too.
        elif setting.get("type") == "string" and isinstance(default_ms, int):
            unit = next(unit for unit, ms in _UNITS_MS.items() if default_ms % ms == 0)
            setting.pop("le", None)
            setting |= {
                "type": ["string", "integer"],
                "pattern": _DURATION,
                "minimum": 0,
                "maximum": 0,
                "default": f"{default_ms // _UNITS_MS[unit]}{unit}",
            }
