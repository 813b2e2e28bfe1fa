"""Keeps sensitive values out of what is stored or sent to a model (promise 8)."""

from collections.abc import Iterable, Mapping
from typing import Any

from holdgate.rules import selectors
from holdgate.schemas.base import JsonObject
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.evidence import REDACTED, Evidence, Fact
from holdgate.schemas.gate import Source, Tool
from holdgate.schemas.states import Reason

MAX_SECRETS = 100
# Blanking every "1" or "no" would ruin a text, and give the value away besides.
_MIN_SCRUBBED_LENGTH = 4


def _secrets_in(tool: Tool, sources: Mapping[str, Source], evidence: Evidence) -> list[str]:
    """Longest first, so that no part of one is left behind by scrubbing another."""
    values = _sensitive_arguments(tool, evidence.arguments)
    for fact in evidence.facts:
        for name in sources[fact.source].sensitive:
            values += selectors.select(fact.attributes, name)
    return _as_secrets(values)


def repeats_a_secret(tool: Tool, arguments: JsonObject) -> bool:
    """If so, scrubbing hides part of the call from Jev and the record, at the agent's choice."""
    if not tool.sensitive:
        return False
    others = blank(arguments, tool.sensitive, marker="")
    return bool(scrub(others, _as_secrets(_sensitive_arguments(tool, arguments))) != others)


def _sensitive_arguments(tool: Tool, arguments: JsonObject) -> list[Any]:
    return [value for name in tool.sensitive for value in selectors.select(arguments, name)]


def _as_secrets(values: list[Any]) -> list[str]:
    texts = {str(value) for value in values if type(value) in (int, float)}
    texts.update(text for _, text in selectors.strings_in(values))
    if len(texts) > MAX_SECRETS:
        raise RefusedError(Reason.TOO_MANY_VALUES, f"over {MAX_SECRETS} sensitive values")
    return sorted((t for t in texts if len(t) >= _MIN_SCRUBBED_LENGTH), key=len, reverse=True)


def scrub(value: Any, secrets: list[str]) -> Any:
    """A sensitive value is often in the request too: "set my password to ..."."""
    if not secrets:
        return value
    if isinstance(value, str):
        for secret in secrets:
            if len(secret) <= len(value):
                value = _without(secret, value)
    elif isinstance(value, list):
        return [scrub(item, secrets) for item in value]
    elif isinstance(value, dict):
        return {name: scrub(item, secrets) for name, item in value.items()}
    return value


def _without(secret: str, text: str) -> str:
    """Whatever its case, since a normalizer may have changed that."""
    raw, needle = text.encode(), secret.encode().lower()
    kept, start = [], 0
    for piece in raw.lower().split(needle):
        kept.append(raw[start : start + len(piece)])
        start += len(piece) + len(needle)
    return REDACTED.encode().join(kept).decode()


def blank(value: Any, sensitive: Iterable[str], marker: str = REDACTED) -> Any:
    for selector in sensitive:
        value = selectors.replace(value, selector, lambda _: marker)
    return value


def redacted(
    tool: Tool, sources: Mapping[str, Source], evidence: Evidence
) -> tuple[Evidence, list[str]]:
    """The evidence without its secrets, and those secrets, to `scrub` from other text."""
    if not tool.sensitive and not any(sources[fact.source].sensitive for fact in evidence.facts):
        return evidence, []
    secrets = _secrets_in(tool, sources, evidence)
    hidden = {
        found.value
        for found in evidence.provenance
        if any(f"{found.argument}.".startswith(f"{selector}.") for selector in tool.sensitive)
    }

    def hide(value: str) -> str:
        return REDACTED if value in hidden else scrub(value, secrets)

    def redacted_fact(fact: Fact) -> Fact:
        attributes = scrub(blank(fact.attributes, sources[fact.source].sensitive), secrets)
        return fact.model_copy(update={"id": hide(fact.id), "attributes": attributes})

    kept = Evidence(
        request=scrub(evidence.request, secrets),
        arguments=scrub(blank(evidence.arguments, tool.sensitive), secrets),
        facts=tuple(map(redacted_fact, evidence.facts)),
        provenance=tuple(
            found.model_copy(
                update={
                    "value": hide(found.value),
                    "domain": "" if found.value in hidden else found.domain,
                }
            )
            for found in evidence.provenance
        ),
    )
    return kept, secrets
