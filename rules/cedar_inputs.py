"""Evidence as Cedar's context and entities. No model's answer gets in here (promise 1)."""

from collections.abc import Callable, Container, Iterable
from dataclasses import replace
from typing import Any

from holdgate.rules import cedar_schema, selectors, wording
from holdgate.rules.cedar_schema import attribute_name, cedar_type, entity_type
from holdgate.rules.facts import exact_decimal
from holdgate.rules.provenance import fold, mentions, readings_of
from holdgate.rules.shapes import Shape
from holdgate.schemas.base import JsonObject
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.evidence import Evidence, Fact, Place, Provenance
from holdgate.schemas.gate import Source, Tool
from holdgate.schemas.states import Reason


class ContextBuilder:
    """Builds only what the tool's policies read: Cedar spends more time parsing than deciding."""

    def __init__(self, tool: Tool, shape: Shape, paths: Iterable[tuple[str, ...]]) -> None:
        read = {path[1:] for path in paths if path[0] == "context"}

        def reads(*path: str) -> bool:
            return any(path[: len(other)] == other[: len(path)] for other in read)

        self._tool = tool
        self.arguments = replace(
            shape,
            properties={
                name: child
                for name, child in shape.properties.items()
                if reads("arguments", name) and cedar_type(child)
            },
        )
        self._resources = [
            selector
            for selector in cedar_schema.single_resources(tool, shape)
            if reads("resources", attribute_name(selector))
        ]
        self._provenance = [
            (attribute_name(name), name, fields)
            for name in (*cedar_schema.tracked_selectors(tool), *cedar_schema.ROLE_SUMMARIES)
            if (fields := [f for f in _SUMMARIES if reads("provenance", attribute_name(name), f)])
        ]
        parts: dict[str, Callable[[Evidence], object]] = {
            "request": lambda evidence: (evidence.request or "").lower(),
            "request_words": lambda evidence: sorted(wording.words(evidence.request or "")),
            "arguments": lambda evidence: _value(evidence.arguments, self.arguments, "arguments"),
            "resources": self._single_resources,
            "provenance": self._summaries,
        }
        self._parts = [(name, build) for name, build in parts.items() if reads(name)]
        self._reads_tenant = reads("tenant")

    def context(self, tenant: str, evidence: Evidence) -> JsonObject:
        context = {name: build(evidence) for name, build in self._parts}
        return context | {"tenant": tenant} if self._reads_tenant else context

    def _single_resources(self, evidence: Evidence) -> JsonObject:
        return {
            attribute_name(selector): {"__entity": uid(self._tool.resources[selector], str(id))}
            for selector in self._resources
            for id in selectors.select(evidence.arguments, selector)
        }

    def _summaries(self, evidence: Evidence) -> JsonObject:
        return {
            attribute: _summary(name, fields, evidence)
            for attribute, name, fields in self._provenance
        }


def _is_trusted(value: Provenance) -> bool:
    return Place.REQUEST in value.found_in or Place.RECORD in value.found_in


def _retrieved_from(values: list[Provenance], _request: str) -> list[str]:
    """The kinds of source in which every value that is not trusted was found."""
    kinds = [set(value.retrieved_from) for value in values if not _is_trusted(value)]
    return sorted(set.intersection(*kinds)) if kinds else []


def _domain_in_request(values: list[Provenance], request: str) -> bool:
    text = readings_of(request)
    return all(mentions(text, fold(value.domain)) for value in values)


def _day_in_request(values: list[Provenance], request: str) -> bool:
    days = set(wording.days_in(request))
    return all(wording.is_among(value.value, days) for value in values)


def _keywords(values: list[Provenance], _request: str) -> list[str]:
    """Less domains, which strangers share."""
    return sorted(wording.keywords(" ".join(v.value.replace(v.domain, "") for v in values)))


# Cedar cannot loop over a set, so it is told what holds for every value of an argument.
_SUMMARIES: dict[str, Callable[[list[Provenance], str], object]] = {
    "values": lambda values, _: sorted({value.value for value in values}),
    "domains": lambda values, _: sorted({value.domain for value in values}),
    "in_request": lambda values, _: all(Place.REQUEST in value.found_in for value in values),
    "on_record": lambda values, _: all(Place.RECORD in value.found_in for value in values),
    "trusted": lambda values, _: all(map(_is_trusted, values)),
    "retrieved_from": _retrieved_from,
    "domain_in_request": _domain_in_request,
    "day_in_request": _day_in_request,
    "keywords": _keywords,
}


def _summary(name: str, fields: list[str], evidence: Evidence) -> JsonObject:
    if role := cedar_schema.ROLE_SUMMARIES.get(name):
        values = [value for value in evidence.provenance if value.role == role]
    else:
        values = [v for v in evidence.provenance if v.argument == name and v.role != "link"]
    return {field: _SUMMARIES[field](values, evidence.request or "") for field in fields}


def _value(value: Any, shape: Shape, where: str) -> Any:
    # Only declared properties are copied, so an argument cannot pose as `__entity` or `__extn`.
    if shape.kind == "object":
        return {
            name: _value(value[name], child, name)
            for name, child in shape.properties.items()
            if value.get(name) is not None and child.kind != "other"
        }
    if shape.items:
        usable = shape.items.kind != "other"
        return [_value(item, shape.items, where) for item in value if usable and item is not None]
    if shape.kind == "decimal":
        try:
            return _decimal(exact_decimal(value))
        except ValueError as error:
            raise RefusedError(Reason.BAD_ARGUMENTS, f"{where}: {error}") from None
    return value


def _decimal(written: str) -> JsonObject:
    return {"__extn": {"fn": "decimal", "arg": written}}


def uid(source_name: str, id: str) -> dict[str, str]:
    return {"type": entity_type(source_name), "id": id}


def entity(fact: Fact, source: Source, named: Container[str]) -> JsonObject:
    """With only the attributes and groups that are `named`."""
    attributes = {
        name: _decimal(value) if source.attributes[name].startswith("decimal") else value
        for name, value in fact.attributes.items()
        if name in named and name in source.attributes
    }
    groups = selectors.select(fact.attributes, "groups")
    return {
        "uid": uid(fact.source, fact.id),
        "attrs": attributes | {"id": fact.id} if "id" in named else attributes,
        "parents": [{"type": cedar_schema.GROUP, "id": name} for name in groups if name in named],
    }
