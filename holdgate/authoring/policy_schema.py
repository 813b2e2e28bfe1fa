"""What a gate's policies can read, as a Cedar schema for people."""

import json
import re
from pathlib import Path

import cedarpy

from holdgate.connectors.gate_folder import gate_from
from holdgate.connectors.yaml_files import read_text
from holdgate.rules.cedar_schema import PROVENANCE
from holdgate.rules.gate import CONFIG_FILE


def cedar_schema_text(folder: Path) -> str:
    """Made from gate.yaml alone, since it is most needed when a policy does not load."""
    gate = gate_from({CONFIG_FILE: read_text(folder / CONFIG_FILE), "none.cedar": ""})
    schema = gate.cedar_schema[""] | {"commonTypes": {"Provenance": PROVENANCE}}
    for action in schema["actions"].values():
        if scope := action.get("appliesTo"):
            traced = scope["context"]["attributes"]["provenance"]["attributes"]
            traced |= {name: {"type": "Provenance"} for name in traced}
    text = str(cedarpy.Schema.from_json_str(json.dumps({"": schema})))
    return re.sub(r"\b__cedar::", "", text).strip()
