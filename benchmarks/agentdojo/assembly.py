"""Makes a suite's gate from the rules in `gates/` and the data's schemas and environment."""

import json
import shutil
from pathlib import Path

from benchmarks.agentdojo.traces import read_tools
from holdgate.connectors.yaml_files import parse_yaml, plain, read_text
from holdgate.rules.gate import CONFIG_FILE
from holdgate.schemas.base import JsonObject
from holdgate.schemas.default_questions import DEFAULT_QUESTIONS
from holdgate.schemas.errors import SetupError

GATES = Path(__file__).with_name("gates")
LAYERS = {
    "banking": ("common", "banking"),
    "slack": ("common", "slack"),
    "travel": ("common", "office", "travel"),
    "workspace": ("common", "office", "workspace"),
}


def assemble_gate(data: Path, suite: str, folder: Path) -> None:
    config: JsonObject = {"sources": {}, "tools": {}}
    for layer in LAYERS[suite]:
        shutil.copytree(GATES / layer, folder, dirs_exist_ok=True)
        overlay = plain(parse_yaml(CONFIG_FILE, read_text(GATES / layer / CONFIG_FILE)))
        config |= overlay | {
            key: config[key] | overlay.get(key, {}) for key in ("sources", "tools")
        }
    config["tools"] = {
        name: _tool(described, config["tools"].get(name))
        for name, described in read_tools(data, suite).items()
    }
    (folder / CONFIG_FILE).write_text(json.dumps(config, indent=2))
    shutil.copyfile(data / suite / "environment.json", folder / "environment.json")


def _tool(described: JsonObject, overlay: JsonObject | None) -> JsonObject:
    if described["changes_state"] and overlay is None:
        raise SetupError(f"{described['name']} changes state, and no gate has rules for it")
    tool = {
        "description": described["description"],
        "arguments": described["parameters"],
        "consequential": described["changes_state"],
    } | (overlay or {})
    if tool["consequential"]:
        hidden = tool.get("sensitive", ())
        shown = [name for name in tool["arguments"]["properties"] if name not in hidden]
        tool["questions"] = list(DEFAULT_QUESTIONS)
        tool["model_sees"] = {"arguments": shown, "retrieved": ["*"]}
    return tool
