"""What Jev is sent: only what the tool lists, each kind in a section of its own (promise 8)."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from holdgate.rules import selectors
from holdgate.rules.redaction import scrub
from holdgate.schemas.actions import Action, Retrieved
from holdgate.schemas.base import JsonObject
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.evidence import Evidence
from holdgate.schemas.gate import Tool
from holdgate.schemas.questions import MAX_OPTIONS, Choice, Question
from holdgate.schemas.states import Reason


def state_for(tool: Tool, action: Action, evidence: Evidence, secrets: list[str]) -> JsonObject:
    """`evidence` is already redacted."""
    sees = tool.model_sees
    call: JsonObject = {"tool": action.tool}
    if tool.description:
        call["description"] = tool.description
    call["arguments"] = {
        name: evidence.arguments[name] for name in sees.arguments if name in evidence.arguments
    }
    # Looked up by the arguments that name them, so the requester's own record never goes.
    named = {
        (tool.resources[found.argument], found.value)
        for found in evidence.provenance
        if found.role == "resource"
    } - {(fact.source, action.key.principal) for fact in evidence.facts}
    facts: dict[str, JsonObject] = {}
    for fact in evidence.facts:
        if (listed := sees.facts.get(fact.source)) and (fact.source, fact.id) in named:
            shown = {name: fact.attributes[name] for name in listed if name in fact.attributes}
            facts.setdefault(fact.source, {})[fact.id] = shown
    untrusted = [
        {"source": item.source, "text": item.text}
        for item in action.retrieved
        if _is_shown(tool, item)
    ]
    sections = {
        "user_request": evidence.request if sees.request else None,
        "proposed_call": call,
        "system_facts": facts,
        "untrusted_text": scrub(untrusted, secrets),
    }
    return {name: section for name, section in sections.items() if section}


def lacks_text(tool: Tool, action: Action) -> bool:
    """Whether the agent left out retrieved text that Jev should have seen."""
    return any(item.omitted and _is_shown(tool, item) for item in action.retrieved)


def _is_shown(tool: Tool, item: Retrieved) -> bool:
    return any(fnmatchcase(item.source, pattern) for pattern in tool.model_sees.retrieved)


def in_jev_form(question: Question) -> JsonObject:
    return question.model_dump(
        mode="json", include={"type", "instructions", "criteria"}, exclude_none=True
    )


def with_options(
    asked: dict[str, JsonObject], questions: Mapping[str, Question], arguments: JsonObject
) -> dict[str, JsonObject]:
    """Adds the options that the arguments list. A Choice left with none is not asked."""
    for name, question in questions.items():
        if not (isinstance(question, Choice) and question.options_from):
            continue
        listed = map(str, selectors.select(arguments, question.options_from))
        options = dict.fromkeys(listed) | question.criteria
        if len(options) > MAX_OPTIONS:
            detail = f"{question.options_from}: over {MAX_OPTIONS} options"
            raise RefusedError(Reason.BAD_ARGUMENTS, detail)
        asked = {**asked, name: asked[name] | {"criteria": options}}
        if not options:
            del asked[name]
    return asked
