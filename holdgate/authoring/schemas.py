"""Schemas to read and to give to editors: JSON Schemas of the formats, and a gate's for Cedar."""

import json
import re
from pathlib import Path
from typing import Any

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
    for inner in (schema, *schema["$defs"].values()) if model is GateConfig else ():
        _describe_durations(inner)
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | schema, indent=2, ensure_ascii=False) + "\n"


def _describe_durations(schema: JsonObject) -> None:
    """They are written as text and held as numbers, which is how pydantic gives their defaults."""
    for setting in schema.get("properties", {}).values():
        default_ms = setting.get("default")
        if "$ref" in setting:
            setting.pop("default", None)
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


def cedar_schema_text(folder: Path) -> str:
    """Made from gate.yaml alone, since a policy that does not load is when it is needed."""
    import cedarpy

    from holdgate.connectors.gate_folder import gate_from
    from holdgate.connectors.yaml_files import read_text
    from holdgate.rules.gate import CONFIG_FILE

    gate = gate_from({CONFIG_FILE: read_text(folder / CONFIG_FILE), "none.cedar": ""})
    schema = gate.cedar_schema[""]
    common: dict[str, Any] = {}
    for action in schema["actions"].values():
        if scope := action.get("appliesTo"):
            traced = scope["context"]["attributes"]["provenance"]["attributes"]
            common.setdefault("Provenance", traced["links"])
            traced |= {n: {"type": "Provenance"} for n, t in traced.items() if t == traced["links"]}
    named = {"": schema | {"commonTypes": common}}
    text = str(cedarpy.Schema.from_json_str(json.dumps(named)))
    return re.sub(r"\b__cedar::", "", text).strip()
