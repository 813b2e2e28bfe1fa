"""What a JSON Schema says about the type of each argument, as far as Cedar can follow it."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from holdgate.schemas.base import JsonObject

Kind = Literal["string", "integer", "decimal", "boolean", "array", "object", "other"]

_KINDS: dict[str, Kind] = {
    "string": "string",
    "integer": "integer",
    "number": "decimal",
    "boolean": "boolean",
    "array": "array",
    "object": "object",
}
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


@dataclass(frozen=True)
class Shape:
    kind: Kind
    required: bool = True
    """Always present and never null, once defaults are filled in."""
    default: Any = None
    items: "Shape | None" = None
    properties: dict[str, "Shape"] = field(default_factory=dict)
    closed: bool = False
    """Whether an object may hold only its listed properties."""

    def along(self, selector: str) -> list["Shape"] | None:
        """The shapes that a selector passes through, or None if it names nothing."""
        path: list[Shape] = []
        shape = self
        for name in selector.split("."):
            if name in shape.properties:
                shape = shape.properties[name]
            elif shape.kind in ("object", "other") and not shape.closed:
                shape = Shape("other", required=False)
            else:
                return None
            path.append(shape)
            while shape.items:
                shape = shape.items
                path.append(shape)
        return path


def shape_of(schema: JsonObject) -> Shape:
    shape = _shape({"type": "object"} | schema, schema, following=frozenset())
    return replace(shape, closed=not _is_opened(schema))


def _shape(schema: Any, root: JsonObject, following: frozenset[str]) -> Shape:
    if not isinstance(schema, dict):
        return Shape("other", required=False)
    if (reference := schema.get("$ref")) is not None:
        if reference in following or not reference.startswith("#/"):
            return Shape("other", required=False)
        target: Any = root
        for name in reference.split("/")[1:]:
            target = target.get(name, {})
        rest = {name: value for name, value in schema.items() if name != "$ref"}
        return _shape(target | rest, root, following | {reference})

    if alternatives := schema.get("anyOf") or schema.get("oneOf"):
        others = [one for one in alternatives if one != {"type": "null"}]
        if "properties" not in schema and "type" not in schema:
            shape = _shape(others[0], root, following) if len(others) == 1 else Shape("other")
            is_required = shape.required and len(alternatives) == 1
            return replace(shape, required=is_required, default=schema.get("default"))

    types = _types(schema)
    kind = _kind(types - {"null"}, schema)
    shape = Shape(kind, required=bool(types) and "null" not in types, default=schema.get("default"))
    if kind == "array":
        return replace(shape, items=_shape(schema.get("items"), root, following))
    if kind == "object":
        properties = {}
        for name, inner in schema.get("properties", {}).items():
            child = _shape(inner, root, following)
            is_given = name in schema.get("required", ()) or child.default is not None
            properties[name] = replace(child, required=child.required and is_given)
        closed = bool(properties) and not _is_opened(schema)
        return replace(shape, properties=properties, closed=closed)
    return shape


def _types(schema: JsonObject) -> set[str]:
    if declared := schema.get("type"):
        return {declared} if isinstance(declared, str) else set(declared)
    values = [schema["const"]] if "const" in schema else schema.get("enum", [])
    return {_JSON_TYPES.get(type(value), "other") for value in values}


def _kind(types: set[str], schema: JsonObject) -> Kind:
    if types == {"integer", "number"} or (
        types == {"string"} and schema.get("format") == "decimal"
    ):
        return "decimal"
    return _KINDS.get(next(iter(types)), "other") if len(types) == 1 else "other"


def _is_opened(schema: JsonObject) -> bool:
    return schema.get("additionalProperties", False) is not False or "patternProperties" in schema
