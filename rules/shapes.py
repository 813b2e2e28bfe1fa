"""What a JSON Schema says about the type of each argument, as far as Cedar can follow it."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal
from urllib.parse import unquote

from holdgate.schemas.base import JsonObject

Kind = Literal["string", "integer", "decimal", "boolean", "array", "object", "other"]

MAX_SHAPES = 10_000
_MAX_REFERENCES = 16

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
                shape = _UNKNOWN
            else:
                return None
            path.append(shape)
            while shape.items:
                shape = shape.items
                path.append(shape)
        return path


_UNKNOWN = Shape("other", required=False)


def shape_of(schema: JsonObject) -> Shape:
    """Raises ValueError if references make the schema larger than any that a person would write."""
    shape = _Reader(schema).shape({"type": "object"} | schema, following=frozenset())
    return replace(shape, closed=shape.closed or not (shape.properties or _is_opened(schema)))


class _Reader:
    def __init__(self, root: JsonObject) -> None:
        self._root = root
        self._shapes_left = MAX_SHAPES

    def shape(self, schema: Any, following: frozenset[str]) -> Shape:
        self._shapes_left -= 1
        if self._shapes_left < 0 or len(following) > _MAX_REFERENCES:
            raise ValueError(f"its references unfold into over {MAX_SHAPES} values or too deeply")
        if not isinstance(schema, dict):
            return _UNKNOWN
        if (reference := schema.get("$ref")) is not None:
            target = None if reference in following else self._resolve(reference)
            if not isinstance(target, dict):
                return _UNKNOWN
            return self.shape(_joined([target], schema, "$ref"), following | {reference})
        parts = schema.get("allOf", ())
        # Two references cannot be joined without losing one.
        can_join = all(isinstance(p, dict) for p in parts) and sum("$ref" in p for p in parts) < 2
        if parts and can_join:
            return self.shape(_joined(parts, schema, "allOf"), following)

        alternatives = schema.get("anyOf") or schema.get("oneOf")
        if alternatives and "properties" not in schema and "type" not in schema:
            others = [one for one in alternatives if not _is_null(one)]
            shape = self.shape(others[0], following) if len(others) == 1 else Shape("other")
            is_required = shape.required and len(alternatives) == 1
            return replace(shape, required=is_required, default=schema.get("default"))
        return self._typed(schema, following)

    def _typed(self, schema: JsonObject, following: frozenset[str]) -> Shape:
        types = _types(schema)
        kind = _kind(types - {"null"}, schema)
        shape = Shape(kind, bool(types) and "null" not in types, schema.get("default"))
        if kind == "array":
            # In a tuple, `items` describes only what follows the listed positions.
            items = None if "prefixItems" in schema else schema.get("items")
            return replace(shape, items=self.shape(items, following))
        if kind == "object":
            properties = {}
            for name, inner in schema.get("properties", {}).items():
                child = self.shape(inner, following)
                is_given = name in schema.get("required", ()) or child.default is not None
                properties[name] = replace(child, required=child.required and is_given)
            # What only some branch lists is a known argument, but of no one type.
            for branch in (b for word in ("anyOf", "oneOf", "allOf") for b in schema.get(word, ())):
                if isinstance(branch, dict):
                    for name in self.shape({"type": "object"} | branch, following).properties:
                        properties.setdefault(name, _UNKNOWN)
            closed = bool(properties) and not _is_opened(schema)
            return replace(shape, properties=properties, closed=closed)
        return shape

    def _resolve(self, reference: str) -> Any:
        target: Any = self._root if reference.startswith("#/") else None
        for step in unquote(reference).split("/")[1:]:
            name = step.replace("~1", "/").replace("~0", "~")
            target = target.get(name) if isinstance(target, dict) else None
        return target


def _joined(parts: list[JsonObject], schema: JsonObject, keyword: str) -> JsonObject:
    """One schema for a value that must fit all of them."""
    parts = [*parts, {name: value for name, value in schema.items() if name != keyword}]
    joined = {name: value for part in parts for name, value in part.items()}
    joined["required"] = [name for part in parts for name in part.get("required", ())]
    if "properties" in joined:
        joined["properties"] = {
            n: p for part in parts for n, p in part.get("properties", {}).items()
        }
    return joined


def _is_null(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.get("type") == "null"


def _types(schema: JsonObject) -> set[str]:
    if declared := schema.get("type"):
        return {declared} if isinstance(declared, str) else set(declared)
    values = [schema["const"]] if "const" in schema else schema.get("enum", [])
    return {_JSON_TYPES.get(type(value), "other") for value in values}


def _kind(types: set[str], schema: JsonObject) -> Kind:
    is_decimal_text = types == {"string"} and schema.get("format") == "decimal"
    if is_decimal_text or types == {"integer", "number"}:
        return "decimal"
    return _KINDS.get(next(iter(types)), "other") if len(types) == 1 else "other"


def _is_opened(schema: JsonObject) -> bool:
    return schema.get("additionalProperties", False) is not False or "patternProperties" in schema
