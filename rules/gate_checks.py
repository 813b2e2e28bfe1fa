"""The mistakes in a gate that only show when its parts are held against each other."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches

from holdgate.rules import cedar_schema
from holdgate.rules.arguments import Arguments
from holdgate.rules.policy_files import Policy
from holdgate.rules.shapes import Shape
from holdgate.schemas.gate import GateConfig, Source, Tool
from holdgate.schemas.questions import Choice, Question
from holdgate.schemas.states import Reason

Location = tuple[str | int, ...]
Problems = Iterator[tuple[Location, str]]

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


def check(
    config: GateConfig, questions: Mapping[str, Question], policies: list[Policy]
) -> tuple[dict[str, Arguments], list[tuple[Location, str]]]:
    arguments = {}
    problems = list(_unknown(("principal",), "source", [config.principal], config.sources))
    for name, source in config.sources.items():
        problems += _source(("sources", name), name, source, config)
    for name, tool in config.tools.items():
        at = ("tools", name)
        try:
            arguments[name] = Arguments(tool)
        except ValueError as error:
            first_line = str(error).partition("\n")[0]
            problems.append(((*at, "arguments"), f"not a usable JSON Schema: {first_line}"))
            continue
        problems += _tool(at, tool, arguments[name].shape, config)
        problems += _questions(at, tool, arguments[name].shape, config, questions)
    problems += _budgets(config, arguments)
    problems += _reason_codes(config, questions, policies)
    problems += _webhooks(config)
    return arguments, problems


def suggestion(name: str, known: Collection[str]) -> str:
    if close := get_close_matches(name, known, n=1):
        return f"did you mean `{close[0]}`?"
    return f"choose from {', '.join(sorted(known))}" if known else "none is declared"


def _unknown(at: Location, kind: str, names: Iterable[str], known: Collection[str]) -> Problems:
    for name in names:
        if name not in known:
            yield (*at, name), f"unknown {kind} `{name}`; {suggestion(name, known)}"


def _unselectable(at: Location, selectors: Iterable[str], shape: Shape) -> Problems:
    for selector in selectors:
        if shape.along(selector) is None:
            yield from _unknown(at, "argument", [selector], shape.properties)


def _has_several_tenants(config: GateConfig) -> bool:
    return config.tenants == "any" or len(config.tenants) > 1


def _source(at: Location, name: str, source: Source, config: GateConfig) -> Problems:
    entity = cedar_schema.entity_type(name)
    others = {cedar_schema.entity_type(other) for other in config.sources if other != name}
    if not entity[:1].isalpha() or entity in {*others, "Action", "Group", "Tool"}:
        yield at, f"`{entity}` cannot be this source's entity type in Cedar; rename the source"
    for field in ("vouches_for", "known_as", "sensitive"):
        yield from _unknown((*at, field), "attribute", getattr(source, field), source.attributes)
    if source.attributes.get("groups", "strings").rstrip("?") != "strings":
        yield (*at, "attributes", "groups"), "`groups` lists memberships; declare it as strings"
    if source.http is not None and "{id}" not in source.http:
        yield (*at, "http"), "the URL needs {id}"
    where = source.http or source.file
    if where and _has_several_tenants(config) and "{tenant}" not in where and not source.shared:
        yield at, "every tenant would see these records; add {tenant}, or `shared: true` if meant"


def _tool(at: Location, tool: Tool, shape: Shape, config: GateConfig) -> Problems:
    if at[-1] in ("consequential", "read_only"):
        yield at, "policies use this name for a group of tools; rename the tool"
    if shape.kind != "object":
        yield (*at, "arguments"), "the arguments must have `type: object`"
    for field in ("normalize", "resources", "destinations", "traced", "sensitive"):
        yield from _unselectable((*at, field), getattr(tool, field), shape)
    yield from _unselectable((*at, "summary"), PLACEHOLDER.findall(tool.summary), shape)
    for field in ("resources", "destinations"):
        used = filter(None, getattr(tool, field).values())
        yield from _unknown((*at, field), "source", used, config.sources)
    yield from _unknown((*at, "links"), "source", filter(None, [tool.links]), config.sources)
    for selector in set(cedar_schema.tracked_selectors(tool)) & cedar_schema.ROLE_SUMMARIES.keys():
        yield at, f"`context.provenance.{selector}` is taken; rename the argument `{selector}`"
    for selector in set(tool.sensitive) & tool.resources.keys():
        yield (*at, "sensitive"), f"`{selector}` names a resource, whose id is always recorded"
    if tool.destinations and not tool.consequential:
        yield (*at, "consequential"), "a read with a destination is a send; remove this line"


def _questions(
    at: Location, tool: Tool, shape: Shape, config: GateConfig, questions: Mapping[str, Question]
) -> Problems:
    sees = tool.model_sees
    yield from _unknown((*at, "questions"), "question", tool.questions, questions)
    if tool.questions and shape.properties and "arguments" not in sees.model_fields_set:
        yield (*at, "questions"), "list the arguments that Jev may see, under model_sees.arguments"
    at = (*at, "model_sees")
    yield from _unselectable((*at, "arguments"), sees.arguments, shape)
    for name in sees.arguments:
        if name in tool.sensitive or "." in name:
            yield (*at, "arguments"), f"`{name}` is sensitive or not a whole argument; remove it"
    yield from _unknown((*at, "facts"), "resource source", sees.facts, set(tool.resources.values()))
    for name, listed in sees.facts.items():
        if source := config.sources.get(name):
            shareable = source.attributes.keys() - set(source.sensitive)
            yield from _unknown((*at, "facts", name), "or sensitive attribute", listed, shareable)
    for question in map(questions.get, tool.questions):
        options = question.options_from if isinstance(question, Choice) else None
        if options and options.partition(".")[0] not in sees.arguments:
            yield at, f"a question takes its options from `{options}`; list it in arguments"


def _budgets(config: GateConfig, arguments: Mapping[str, Arguments]) -> Problems:
    for name, budget in config.budgets.items():
        yield from _unknown(("budgets", name, "tools"), "tool", budget.tools, config.tools)
        for tool in budget.tools:
            if budget.sum and tool in arguments:
                path = arguments[tool].shape.along(budget.sum)
                if not path or path[-1].kind not in ("integer", "decimal"):
                    yield ("budgets", name, "sum"), f"{tool} has no number called `{budget.sum}`"


def _reason_codes(
    config: GateConfig, questions: Mapping[str, Question], policies: list[Policy]
) -> Problems:
    """An approval names reasons by their codes, so one code must mean one thing."""
    used = {name for tool in config.tools.values() for name in tool.questions} & questions.keys()
    owners: list[tuple[Location, str]] = [(("budgets", name), name) for name in config.budgets]
    owners += [(("questions", q, "rules", c), c) for q in sorted(used) for c in questions[q].rules]
    owners += [((), code) for code, _ in sorted({(p.code, p.review or "") for p in policies})]
    taken = {reason.value for reason in Reason}
    for at, code in owners:
        if code in taken:
            yield at, f"two rules, budgets or policies give the reason `{code}`; rename one"
        taken.add(code)


def _webhooks(config: GateConfig) -> Problems:
    for number, webhook in enumerate(config.webhooks):
        if webhook.tenant is None and _has_several_tenants(config):
            yield ("webhooks", number), "this would hear of every tenant's actions; name its tenant"
