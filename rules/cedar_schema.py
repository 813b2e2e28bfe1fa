"""The Cedar schema that a gate's config implies, so that nothing is declared twice."""

import re
from functools import cache

from holdgate.rules.shapes import Shape
from holdgate.schemas.base import JsonObject
from holdgate.schemas.gate import GateConfig, Source, Tool

GROUP = "Group"
TOOL = "Tool"
"""The resource of a call that names none."""
ACTION_GROUPS = ("consequential", "read_only")
ROLE_SUMMARIES = {"resources": "resource", "destinations": "destination", "links": "link"}
"""Entries of `context.provenance` that every tool has, each covering all values in one role."""

_STRING = {"type": "String"}
_BOOLEAN = {"type": "Boolean"}
_STRINGS = {"type": "Set", "element": _STRING}
_TYPES: dict[str, JsonObject] = {
    "string": _STRING,
    "strings": _STRINGS,
    "boolean": _BOOLEAN,
    "integer": {"type": "Long"},
    "decimal": {"type": "Extension", "name": "decimal"},
}


@cache
def entity_type(source_name: str) -> str:
    return "".join(word.capitalize() for word in re.split(r"[^A-Za-z0-9]", source_name))


def attribute_name(selector: str) -> str:
    return selector.replace(".", "_")


def action_group(tool: Tool) -> str:
    return "consequential" if tool.consequential else "read_only"


def tracked_selectors(tool: Tool) -> list[str]:
    return [*tool.resources, *tool.destinations, *tool.traced]


def single_resources(tool: Tool, shape: Shape) -> dict[str, bool]:
    """The resource arguments that hold one id at most, and whether each always holds one."""
    paths = {selector: shape.along(selector) or [] for selector in tool.resources}
    return {
        selector: all(step.required for step in path)
        for selector, path in paths.items()
        if not any(step.kind in ("array", "other") for step in path)
    }


def cedar_schema(config: GateConfig, shapes: dict[str, Shape]) -> JsonObject:
    entities = {entity_type(name): _entity(source) for name, source in config.sources.items()}
    actions = {name: _action(config, tool, shapes[name]) for name, tool in config.tools.items()}
    return {
        "": {
            "entityTypes": entities | {GROUP: {}, TOOL: {}},
            "actions": actions | {group: {} for group in ACTION_GROUPS},
        }
    }


def _record(attributes: JsonObject) -> JsonObject:
    return {"type": "Record", "attributes": attributes}


def _entity(source: Source) -> JsonObject:
    attributes = {
        name: _TYPES[declared.rstrip("?")] | {"required": not declared.endswith("?")}
        for name, declared in source.attributes.items()
    }
    return {"memberOfTypes": [GROUP], "shape": _record(attributes | {"id": _STRING})}


PROVENANCE = _record(
    {
        "values": _STRINGS,
        "domains": _STRINGS,
        "in_request": _BOOLEAN,
        "on_record": _BOOLEAN,
        "trusted": _BOOLEAN,
        "retrieved_from": _STRINGS,
        "domain_in_request": _BOOLEAN,
        "day_in_request": _BOOLEAN,
        "keywords": _STRINGS,
    }
)


def _action(config: GateConfig, tool: Tool, shape: Shape) -> JsonObject:
    singles = single_resources(tool, shape)
    resource_types = {entity_type(source) for source in tool.resources.values()}
    if not any(singles.values()):
        resource_types.add(TOOL)
    resources = {
        attribute_name(selector): {
            "type": "Entity",
            "name": entity_type(tool.resources[selector]),
            "required": is_required,
        }
        for selector, is_required in singles.items()
    }
    tracked = [*map(attribute_name, tracked_selectors(tool)), *ROLE_SUMMARIES]
    context = {
        "tenant": _STRING,
        "request": _STRING,
        "request_words": _STRINGS,
        "arguments": cedar_type(shape),
        "resources": _record(resources),
        "provenance": _record(dict.fromkeys(tracked, PROVENANCE)),
    }
    return {
        "memberOf": [{"id": action_group(tool)}],
        "appliesTo": {
            "principalTypes": [entity_type(config.principal)],
            "resourceTypes": sorted(resource_types),
            "context": _record(context),
        },
    }


def cedar_type(shape: Shape) -> JsonObject | None:
    """None for what Cedar has no type for, such as a union. Policies cannot read those."""
    if shape.kind == "object":
        attributes = {
            name: inner | {"required": child.required}
            for name, child in shape.properties.items()
            if (inner := cedar_type(child))
        }
        return _record(attributes)
    if shape.items:
        element = cedar_type(shape.items)
        return {"type": "Set", "element": element} if element else None
    return _TYPES.get(shape.kind)
