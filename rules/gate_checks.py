"""The mistakes in a gate that only show when its parts are held against each other."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from holdgate.rules import cedar_schema
from holdgate.rules.arguments import Arguments
from holdgate.rules.policy_files import Policy
from holdgate.rules.remedies import Location, Problems, misspelling_of, suggestion, unknown
from holdgate.rules.shapes import Shape
from holdgate.schemas.gate import GateConfig, Source, Tool
from holdgate.schemas.questions import Choice, Question
from holdgate.schemas.states import Reason

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_SOURCE_PLACEHOLDERS = {"http": ("id", "tenant", "principal"), "file": ("tenant",)}

# JSON Schema ignores a keyword that it does not know, so a misspelt one would limit nothing.
_LIMITING_KEYWORDS = {
    *("type", "enum", "const", "format", "pattern", "minLength", "maxLength", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "default", "required"),
    *("items", "minItems", "maxItems", "uniqueItems", "additionalItems", "prefixItems"),
    *("properties", "minProperties", "maxProperties", "additionalProperties", "patternProperties"),
}


def check(
    config: GateConfig, questions: Mapping[str, Question], policies: list[Policy]
) -> tuple[dict[str, Arguments], list[tuple[Location, str]]]:
    """Each tool's compiled arguments, and every problem by its place in the config."""
    arguments = {}
    problems = list(unknown(("principal",), "source", [config.principal], config.sources))
    for name, source in config.sources.items():
        problems += _source(("sources", name), name, source, config)
    for name, tool in config.tools.items():
        at = ("tools", name)
        try:
            arguments[name] = Arguments(tool)
        except ValueError as error:
            first_line = str(error).partition("\n")[0]
            inside = (*at, "arguments", *getattr(error, "instance_path", ()))
            problems.append((inside, f"not a usable JSON Schema: {first_line}"))
            continue
        problems += _keywords((*at, "arguments"), tool.arguments)
        problems += _tool(at, tool, arguments[name].shape, config)
        problems += _questions(at, tool, arguments[name].shape, config, questions)
    problems += _budgets(config, arguments)
    problems += _reason_codes(config, questions, policies)
    problems += _webhooks(config)
    problems += _roles(config, roles_asked(config, questions, policies))
    problems += _templates(config)
    return arguments, problems


def roles_asked(
    config: GateConfig, questions: Mapping[str, Question], policies: list[Policy]
) -> set[str]:
    """Every role that a hold names."""
    named = [policy.review for policy in policies]
    named += [budget.review for budget in config.budgets.values()]
    named += [rule.review for question in questions.values() for rule in question.rules.values()]
    return set(filter(None, named))


def _unselectable(at: Location, selectors: Iterable[str], shape: Shape) -> Problems:
    for selector in selectors:
        if shape.along(selector) is None:
            yield from unknown(at, "argument", [selector], shape.properties)


def _has_several_tenants(config: GateConfig) -> bool:
    return config.tenants == "any" or len(config.tenants) > 1


def _source(at: Location, name: str, source: Source, config: GateConfig) -> Problems:
    entity = cedar_schema.entity_type(name)
    others = {cedar_schema.entity_type(other) for other in config.sources if other != name}
    taken = {*others, "Action", cedar_schema.GROUP, cedar_schema.TOOL}
    if not entity[:1].isalpha() or entity in taken:
        yield at, f"`{entity}` cannot be this source's entity type in Cedar; rename the source"
    for field in ("vouches_for", "known_as", "sensitive"):
        yield from unknown((*at, field), "attribute", getattr(source, field), source.attributes)
    if source.attributes.get("groups", "strings").rstrip("?") != "strings":
        yield (*at, "attributes", "groups"), "`groups` lists memberships; declare it as strings"
    where = VARIABLE.sub("-", source.http or source.file or "")
    if source.http is not None and "{id}" not in where:
        yield (*at, "http"), "the URL needs {id}, where the record's id goes"
    if re.match(r"\w+://[^/?]*\{id\}", where):
        yield (*at, "http"), "an agent would choose the host; move {id} into the path"
    if where and _has_several_tenants(config) and "{tenant}" not in where and not source.shared:
        yield at, "every tenant would see these records; add {tenant}, or `shared: true` if meant"


def _keywords(at: Location, schema: Any) -> Problems:
    if not isinstance(schema, dict):
        return
    for keyword in schema:
        if not keyword.startswith("x-") and (meant := misspelling_of(keyword, _LIMITING_KEYWORDS)):
            yield (*at, keyword), f"JSON Schema ignores `{keyword}`; did you mean `{meant}`?"
    properties, required = schema.get("properties"), schema.get("required")
    if properties and isinstance(required, list) and "additionalProperties" not in schema:
        yield from unknown((*at, "required"), "argument", required, properties)
    yield from _keywords((*at, "items"), schema.get("items"))
    for group in ("properties", "$defs", "anyOf", "oneOf", "allOf"):
        members = schema.get(group)
        if isinstance(members, list):
            members = dict(enumerate(members))
        if isinstance(members, dict):
            for step, inner in members.items():
                yield from _keywords((*at, group, step), inner)


def _tool(at: Location, tool: Tool, shape: Shape, config: GateConfig) -> Problems:
    if at[-1] in cedar_schema.ACTION_GROUPS:
        yield at, "policies use this name for a group of tools; rename the tool"
    if shape.kind != "object":
        yield (*at, "arguments"), "the arguments must have `type: object`"
    for field in ("normalize", "resources", "destinations", "traced", "sensitive"):
        yield from _unselectable((*at, field), getattr(tool, field), shape)
    for selector in tool.normalize:
        if (path := shape.along(selector)) and path[-1].kind in ("integer", "boolean", "object"):
            yield (*at, "normalize", selector), f"`{selector}` is not text; remove it from here"
    yield from _unselectable((*at, "summary"), PLACEHOLDER.findall(tool.summary), shape)
    for field in ("resources", "destinations"):
        used = filter(None, getattr(tool, field).values())
        yield from unknown((*at, field), "source", used, config.sources)
    yield from unknown((*at, "links"), "source", filter(None, [tool.links]), config.sources)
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
    yield from unknown((*at, "questions"), "question", tool.questions, questions)
    if tool.questions and shape.properties and "arguments" not in sees.model_fields_set:
        yield (*at, "questions"), "list the arguments that Jev may see, under model_sees.arguments"
    at = (*at, "model_sees")
    yield from _unselectable((*at, "arguments"), sees.arguments, shape)
    for name in sees.arguments:
        if name in tool.sensitive or "." in name:
            yield (*at, "arguments"), f"`{name}` is sensitive or not a whole argument; remove it"
    yield from unknown((*at, "facts"), "resource source", sees.facts, set(tool.resources.values()))
    for name, listed in sees.facts.items():
        if source := config.sources.get(name):
            shareable = source.attributes.keys() - set(source.sensitive)
            yield from unknown((*at, "facts", name), "or sensitive attribute", listed, shareable)
    for question in map(questions.get, tool.questions):
        options = question.options_from if isinstance(question, Choice) else None
        if options and options.partition(".")[0] not in sees.arguments:
            yield at, f"a question takes its options from `{options}`; list it in arguments"


def _budgets(config: GateConfig, arguments: Mapping[str, Arguments]) -> Problems:
    for name, budget in config.budgets.items():
        yield from unknown(("budgets", name, "tools"), "tool", budget.tools, config.tools)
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
    for name in sorted(used):
        owners += [(("questions", name, "rules", code), code) for code in questions[name].rules]
    # Policies may share a code, as long as the same role lifts them.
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


def _roles(config: GateConfig, asked: set[str]) -> Problems:
    """A quorum under a misspelt role would leave the real one needing a single approval."""
    review = config.review
    known = asked | {review.role, review.operators, review.security}
    known |= {role.fallback for role in review.roles.values() if role.fallback}
    for name, role in review.roles.items():
        at = ("review", "roles", name)
        if name not in known and (meant := misspelling_of(name, known - review.roles.keys())):
            yield at, f"nothing asks for the role `{name}`; did you mean `{meant}`?"
        if role.fallback == name:
            yield (*at, "fallback"), "a role cannot be its own fallback; name another"


def expandable(config: GateConfig) -> Iterator[tuple[Location, str]]:
    """Each setting in which `${VARIABLE}` is expanded."""
    owners: list[tuple[Location, Any]] = [(("sessions",), config.sessions)]
    owners += [(("judge",), config.judge)]
    owners += [(("sources", name), source) for name, source in config.sources.items()]
    owners += [(("tools", name, "run"), tool.run) for name, tool in config.tools.items()]
    owners += [(("webhooks", number), webhook) for number, webhook in enumerate(config.webhooks)]
    for at, owner in owners:
        for field in ("http", "url", "jwks_url", "file", "secret", "api_key"):
            if text := getattr(owner, field, None):
                yield (*at, field), text
        for header, text in getattr(owner, "headers", {}).items():
            yield (*at, "headers", header), text


def _templates(config: GateConfig) -> Problems:
    for at, text in expandable(config):
        rest = VARIABLE.sub("-", text)
        is_url = at[-1] in ("http", "url", "jwks_url") and at[-2] != "headers"
        if "${" in rest:
            yield at, "write an environment variable as ${NAME}"
        elif is_url and not text.lower().startswith(("http://", "https://", "${")):
            yield at, "the URL must begin with http://, https:// or a ${VARIABLE}"
        elif is_url or at[0] == "sources":
            known = _SOURCE_PLACEHOLDERS.get(str(at[-1]), ()) if at[0] == "sources" else ()
            for name in sorted(set(PLACEHOLDER.findall(rest)) - set(known)):
                remedy = suggestion(name, known) if known else "only ${VARIABLE} is"
                yield at, f"{{{name}}} is not filled in here; {remedy}"
