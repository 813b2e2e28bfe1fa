"""A gate drafted from a list of tools. All that the list says is data: none of it enters Cedar."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import RoundTripRepresenter

from holdgate.authoring.starter import template
from holdgate.authoring.tool_lists import ListedTool
from holdgate.connectors.gate_folder import gate_from
from holdgate.rules import provenance, strict_json
from holdgate.rules.gate import CONFIG_FILE, GatedTool
from holdgate.rules.shapes import Shape
from holdgate.rules.visible import visible
from holdgate.schemas.base import JsonObject
from holdgate.schemas.cases import CASES_FILE
from holdgate.schemas.errors import GateError, RefusedError, SetupError

_EXAMPLES = {"string": "example", "integer": 1, "decimal": 1, "boolean": True, "other": "example"}
_UNLISTED = {
    "name": "a tool that is not listed is refused",
    "who": "alice",
    "tool": "not listed",
    "expect": {"state": "rejected", "reasons": ["unknown_tool"]},
}


def draft(listed: Sequence[ListedTool]) -> tuple[dict[str, str], list[str]]:
    """The files, and what had to be left out of them."""
    files = template("drafted")
    tools: dict[str, JsonObject] = {}
    cases: list[JsonObject] = []
    notes = []
    for tool in listed:
        if tool.name in tools:
            raise SetupError(f"the list has two tools called {tool.name}; remove one")
        try:
            tools[tool.name], gated, loss = _first_that_loads(files, tool)
        except GateError as error:
            notes.append(f"{tool.name} is left out, so it is refused: {error.mistakes[0].problem}")
            continue
        if loss:
            notes.append(f"{tool.name}: {loss}")
        with suppress(RefusedError):
            cases.append(_case(tool.name, gated))
    if not tools:
        raise SetupError("the list has no tool that a gate can hold")
    files[CONFIG_FILE] += _as_yaml({"tools": tools})
    files[CASES_FILE] += _as_yaml({"cases": [*cases, _UNLISTED]})
    return files, notes


def _first_that_loads(files: dict[str, str], tool: ListedTool) -> tuple[JsonObject, GatedTool, str]:
    errors: list[GateError] = []
    for arguments, loss in _schemas(tool.arguments):
        config = {"description": visible(tool.description), "arguments": arguments}
        try:
            text = files[CONFIG_FILE] + _as_yaml({"tools": {tool.name: config}})
            gate = gate_from({CONFIG_FILE: text, "policy.cedar": files["policy.cedar"]})
        except GateError as error:
            errors.append(error)
        else:
            because = f" ({errors[0].mistakes[0].problem})" if errors else ""
            return config, gate.tools[tool.name], loss + because
    raise errors[-1]


def _schemas(schema: Any) -> Iterator[tuple[Any, str]]:
    """Ever looser. That is safe here, since a person approves every call."""
    yield schema, ""
    yield _without_patterns(schema), "its patterns are left out"
    names = schema.get("properties") if isinstance(schema, dict) else None
    properties: JsonObject = {name: {} for name in names} if isinstance(names, dict) else {}
    yield {"type": "object", "properties": properties}, "only its arguments' names are kept"


def _without_patterns(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_without_patterns(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        name: _without_patterns(value)
        for name, value in schema.items()
        if not (name == "pattern" and isinstance(value, str))
    }


def _case(name: str, tool: GatedTool) -> JsonObject:
    """Raises RefusedError if the schema asks for more than made-up arguments have."""
    arguments = _example(tool.arguments.shape, tool.config.arguments)
    strict_json.check_values(arguments)
    provenance.named_values(tool.config, tool.arguments.normalized(arguments))
    return {
        "name": f"{name} is held",
        "who": "alice",
        "tool": name,
        "arguments": arguments,
        "expect": {"state": "pending_review", "reasons": ["needs_approval"]},
    }


def _example(shape: Shape, schema: Any) -> Any:
    schema = schema if isinstance(schema, dict) else {}
    if schema.get("enum"):
        return schema["enum"][0]
    if shape.items:
        return [_example(shape.items, schema.get("items"))]
    if shape.kind != "object":
        return _EXAMPLES[shape.kind]
    return {
        name: _example(child, schema.get("properties", {}).get(name))
        for name, child in shape.properties.items()
        if name in schema.get("required", ()) or (child.required and child.default is None)
    }


class _Representer(RoundTripRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> ScalarNode:
        # Only between double quotes does YAML escape every line break and control character.
        return self.represent_scalar(
            "tag:yaml.org,2002:str", text, None if text.isprintable() else '"'
        )


_Representer.add_representer(str, _Representer.represent_text)


def _as_yaml(value: JsonObject) -> str:
    yaml = YAML()
    yaml.Representer = _Representer
    yaml.width = 2**30  # Folding a line can change its blanks.
    yaml.indent(mapping=2, sequence=4, offset=2)
    text = io.StringIO()
    yaml.dump(value, text)
    return text.getvalue()
