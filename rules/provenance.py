"""Where each value in a call came from. It is computed here, never declared by the agent."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from holdgate.rules import selectors
from holdgate.rules.addresses import Link, email_link, links_in, url_link
from holdgate.schemas.actions import Action, Retrieved
from holdgate.schemas.base import JsonObject
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.evidence import Fact, Place, Provenance, Role
from holdgate.schemas.gate import Source, Tool
from holdgate.schemas.states import Reason

MAX_VALUES = 500
MAX_KINDS = 32
_MAX_OCCURRENCES = 200
_KIND = re.compile(r"([\w.-]{1,64})(?::|\Z)", re.ASCII)

Facts = Mapping[tuple[str, str], Fact]
"""By source and id."""


class Named(NamedTuple):
    """A value whose provenance matters, and the source to look it up in."""

    argument: str
    role: Role
    value: str
    domain: str
    source: str | None


def named_values(tool: Tool, arguments: JsonObject) -> list[Named]:
    distinct: dict[Named, None] = {}
    for named in _named_values(tool, arguments):
        distinct[named] = None
        if len(distinct) > MAX_VALUES:
            raise RefusedError(
                Reason.TOO_MANY_VALUES, f"over {MAX_VALUES} records, addresses and links"
            )
    return list(distinct)


def _named_values(tool: Tool, arguments: JsonObject) -> Iterator[Named]:
    for selector, resource_source in tool.resources.items():
        for value in selectors.select(arguments, selector):
            yield Named(selector, "resource", _as_text(value, selector), "", resource_source)
    for selector, source in tool.destinations.items():
        for value in selectors.select(arguments, selector):
            yield Named(selector, "destination", *_as_link(tool, selector, value), source)
    for selector in tool.traced:
        for value in selectors.select(arguments, selector):
            yield Named(selector, "traced", *_as_link(tool, selector, value), None)
    for selector, text in selectors.strings_in(arguments):
        if selector not in tool.resources and selector not in tool.destinations:
            for link in links_in(text):
                yield Named(selector, "link", *link, tool.links)


def _as_text(value: Any, selector: str) -> str:
    if isinstance(value, dict):
        raise RefusedError(Reason.BAD_ARGUMENTS, f"{selector}: must be a string or a number")
    return str(value)


def _as_link(tool: Tool, selector: str, value: Any) -> Link:
    match tool.normalize.get(selector):
        case "email":
            return email_link(value)
        case "url":
            return url_link(value)
    return Link(_as_text(value, selector), "")


def trace(
    action: Action, values: Sequence[Named], facts: Facts, sources: Mapping[str, Source]
) -> tuple[Provenance, ...]:
    if not values:
        return ()
    request = readings_of(action.request or "")
    retrieved = _texts_by_kind(action.retrieved)
    vouched = {
        fold(value)
        for fact in facts.values()
        if (attributes := sources[fact.source].vouches_for)
        for value in _values_of(fact, attributes)
    }

    def is_known_by_another_name(fact: Fact) -> bool:
        known_as = sources[fact.source].known_as
        return bool(known_as) and any(
            mentions(request, fold(n)) for n in _values_of(fact, known_as)
        )

    def traced(named: Named) -> Provenance:
        value = fold(named.value)
        fact = facts.get((named.source, named.value)) if named.source else None
        places = []
        if mentions(request, value) or (fact and is_known_by_another_name(fact)):
            places.append(Place.REQUEST)
        if (fact and fact.status == "found") or value in vouched:
            places.append(Place.RECORD)
        if kinds := [kind for kind, text in retrieved.items() if mentions(text, value)]:
            places.append(Place.RETRIEVED)
        return Provenance(
            argument=named.argument,
            role=named.role,
            value=named.value,
            domain=named.domain,
            found_in=tuple(places),
            retrieved_from=tuple(filter(None, kinds)),
        )

    return tuple(map(traced, values))


def _texts_by_kind(retrieved: Iterable[Retrieved]) -> dict[str, bytes]:
    """A kind is what precedes the colon in `inbox:17`. Text of no usable kind is under ""."""
    texts: dict[str, list[str]] = {}
    for item in retrieved:
        kind = match[1] if (match := _KIND.match(item.source)) else ""
        has_room = kind in texts or len(texts) < MAX_KINDS
        texts.setdefault(kind if has_room else "", []).append(item.text)
    return {kind: fold("\n".join(parts)) for kind, parts in texts.items()}


def _values_of(fact: Fact, attributes: Iterable[str]) -> list[str]:
    return [str(value) for name in attributes for value in selectors.select(fact.attributes, name)]


def fold(text: str) -> bytes:
    """Lowers ASCII only: Unicode folding would make look-alikes such as the Kelvin sign match."""
    return text.encode().lower()


_RUN_ON = re.compile(r"\.(?<=[a-z]\.)(?=[A-Z][a-z]{2,12}\s)")


def readings_of(request: str) -> bytes:
    """Folded. If it lacks a space after a full stop, as in `a.example.Then`, with one as well."""
    spaced, mended = _RUN_ON.subn(". ", request)
    return fold(f"{request}\n{spaced}" if mended else request)


_JOINED_BEFORE = re.compile(rb"(?:[\w@]|\w[.,:/+'-])\Z")
_JOINED_AFTER = re.compile(rb"[\w@]|[.:/+?#=-]\w|,\d")
_ZERO_CENTS = re.compile(rb"\.0+(?!\w)|(?<=\.\d)0(?!\w)")


def mentions(text: bytes, value: bytes) -> bool:
    """Whether `value` stands in `text` whole, and not as part of a longer address or number."""
    if not value or value not in text:
        return False
    start = -1
    for _ in range(_MAX_OCCURRENCES):
        if (start := text.find(value, start + 1)) < 0:
            break
        end = start + len(value)
        if value[-1:].isdigit() and (zeros := _ZERO_CENTS.match(text, end)):
            end = zeros.end()
        before = text[max(start - 2, 0) : start]
        is_list_item = before.endswith(b",") and not value[:1].isdigit()
        if (is_list_item or not _JOINED_BEFORE.search(before)) and not _JOINED_AFTER.match(
            text, end
        ):
            return True
    return False
