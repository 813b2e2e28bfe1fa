"""Stored evidence as a changed gate would have gathered it. Nothing missing is made up."""

from collections.abc import Collection, Iterator
from enum import StrEnum
from typing import Any

import orjson

from holdgate.rules import provenance
from holdgate.rules.cedar_schema import action_group, attribute_name
from holdgate.rules.gate import Gate
from holdgate.rules.provenance import Named
from holdgate.schemas.actions import Action
from holdgate.schemas.evidence import REDACTED, Evidence, Fact, Place, Provenance

Recorded = Collection[tuple[str, str, str]]
"""Each gate version, source and attribute that some stored fact has."""

# The fields of `context.provenance` that are worked out from the value itself.
_SUMMARIES_OF_TEXT = {"values", "domains", "keywords", "domain_in_request", "day_in_request"}


class Gap(StrEnum):
    """Why an action cannot be replayed."""

    REJECTED = "rejected_at_intake"
    UNDECIDED = "never_decided"
    REDACTED = "redacted_input"
    FACT = "fact_not_recorded"
    ATTRIBUTE = "attribute_not_recorded"
    PROVENANCE = "provenance_not_recorded"
    NO_VERDICT = "no_verdict"
    QUESTION = "question_not_asked"
    WORDING = "question_reworded"
    MODEL = "model_changed"
    MODEL_INPUT = "model_input_changed"


class GapError(Exception):
    def __init__(self, gap: Gap) -> None:
        self.gap = gap


class Restorer:
    """For the actions of one tool."""

    def __init__(self, gate: Gate, name: str, recorded: Recorded) -> None:
        self._gate = gate
        self._tool = gate.tools[name]
        self._recorded = recorded
        group = action_group(self._tool.config)
        paths = {path for p in gate.policies if p.covers(name, group) for path in p.paths_read()}
        self._names_read = {part for path in paths for part in path}
        self._attributes_needed = {name: self._needed_of(name) for name in gate.config.sources}
        self._reads_request = bool(
            self._names_read & {"request", "request_words", "domain_in_request", "day_in_request"}
        )
        self._provenance_read_as_text = {
            path[2]
            for path in paths
            if path[:2] == ("context", "provenance") and _SUMMARIES_OF_TEXT.intersection(path[3:])
        }

    def _needed_of(self, source_name: str) -> set[str]:
        """The attributes that policy, provenance or the model reads."""
        source = self._gate.config.sources[source_name]
        shown = self._tool.config.model_sees.facts.get(source_name, ())
        read = {*self._names_read, "groups", *source.vouches_for, *source.known_as, *shown}
        return read & source.attributes.keys()

    def restore(self, action: Action, stored: Evidence, version: str, redacted: bool) -> Evidence:
        """Raises GapError, or RefusedError if the arguments no longer fit the tool.

        `version` is that of the gate that stored it, and `redacted` whether any of it is.
        """
        tool, config = self._tool, self._gate.config
        if redacted:
            self._check_redactions(stored)
        is_current = version == self._gate.version
        if is_current and not redacted:
            return stored

        arguments = stored.arguments
        if not _has_redactions(arguments):
            arguments = tool.arguments.normalized(arguments)
        values = provenance.named_values(tool.config, arguments)
        known = {(fact.source, fact.id): fact for fact in stored.facts}
        wanted = [(config.principal, action.key.principal)]
        wanted += [(named.source, named.value) for named in values if named.source]
        if not known.keys() >= set(wanted):
            raise GapError(Gap.REDACTED if redacted else Gap.FACT)
        facts = {name: self._fact(known[name], version) for name in wanted}

        if is_current:
            traced = stored.provenance
        elif values and redacted and self._tracing_needs_redacted(stored, values):
            raise GapError(Gap.REDACTED)
        else:
            again = provenance.trace(action, values, facts, config.sources)
            traced = tuple(_with_retrieved(again, stored.provenance))
        return Evidence(
            request=stored.request,
            arguments=arguments,
            facts=tuple(facts.values()),
            provenance=traced,
        )

    def _check_redactions(self, stored: Evidence) -> None:
        read: list[Any] = [stored.arguments.get(name) for name in self._tool.policy.arguments_read]
        read.append(self._reads_request and stored.request)
        for fact in stored.facts:
            read += [value for name, value in fact.attributes.items() if name in self._names_read]
        for found in stored.provenance:
            if self._provenance_read_as_text & {attribute_name(found.argument), f"{found.role}s"}:
                read.append(found.value)
        if _has_redactions(read):
            raise GapError(Gap.REDACTED)

    def _tracing_needs_redacted(self, stored: Evidence, values: list[Named]) -> bool:
        """Whether policy reads provenance that cannot be worked out again."""
        if "provenance" not in self._names_read:
            return False
        read: list[Any] = [named.value for named in values]
        for fact in stored.facts:
            if source := self._gate.config.sources.get(fact.source):
                read += map(fact.attributes.get, (*source.vouches_for, *source.known_as))
        return _has_redactions(read)

    def _fact(self, fact: Fact, version: str) -> Fact:
        if fact.status != "found":
            return fact
        source = self._gate.config.sources[fact.source]
        for name in self._attributes_needed[fact.source] - fact.attributes.keys():
            # A record may lack an optional attribute, but if all do it was never asked for.
            was_asked = (
                version == self._gate.version or (version, fact.source, name) in self._recorded
            )
            if not (source.attributes[name].endswith("?") and was_asked):
                raise GapError(Gap.ATTRIBUTE)
        if fact.attributes.keys() - source.attributes.keys():
            declared = {n: value for n, value in fact.attributes.items() if n in source.attributes}
            fact = fact.model_copy(update={"attributes": declared})
        if REDACTED in fact.attributes.get("groups", ()):
            raise GapError(Gap.REDACTED)
        return fact


def _with_retrieved(
    traced: tuple[Provenance, ...], stored: tuple[Provenance, ...]
) -> Iterator[Provenance]:
    """Retrieved text is not stored, so only the old finding says whether it holds a value."""
    earlier = {found.value: found for found in stored}
    for found in traced:
        if (old := earlier.get(found.value)) is None:
            raise GapError(Gap.PROVENANCE)
        if Place.RETRIEVED in old.found_in:
            places = (*found.found_in, Place.RETRIEVED)
            yield found.model_copy(
                update={"found_in": places, "retrieved_from": old.retrieved_from}
            )
        else:
            yield found


def _has_redactions(value: Any) -> bool:
    return REDACTED.encode() in orjson.dumps(value)
