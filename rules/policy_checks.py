"""The mistakes in policies that show only against the gate's Cedar schema."""

import re
from collections.abc import Iterator

import cedarpy
import orjson

from holdgate.rules.policy_files import Policy
from holdgate.rules.remedies import suggestion
from holdgate.schemas.base import JsonObject
from holdgate.schemas.errors import Mistake

_UNRECOGNIZED = re.compile(r'unrecognized (action|entity type) `(?:Action::")?(.*?)"?`')
_REMEDIES = {
    "optional attribute": "ask first, as in `context.arguments has note && ...`",
    "parse as a decimal": 'a decimal needs a point and one to four places, as in decimal("25.0")',
    "decimal": 'compare decimals by method, as in amount.greaterThan(decimal("100.0"))',
    "applicable action": 'name a group of tools with `in`, as in action in Action::"read_only"',
}


def check(policies: list[Policy], schema: JsonObject) -> Iterator[Mistake]:
    parsed_schema = cedarpy.Schema.from_json_str(orjson.dumps(schema).decode())
    for policy in policies:
        errors = cedarpy.validate_policies(policy.text, parsed_schema).errors
        complaints = sorted({e.error.removeprefix("for policy `policy0`, ") for e in errors})
        # A wrong name makes Cedar complain of much else, and about each tool in turn.
        problems = (
            list(_unknown_names(complaints, schema[""]))
            or list(_unknown_attributes(policy, schema[""]))
            or [(complaint, _with_remedy(complaint)) for complaint in complaints[:1]]
        )
        for name, problem in problems:
            yield Mistake(policy.file, policy.line_of(name), problem)


def _with_remedy(complaint: str) -> str:
    remedies = (remedy for sign, remedy in _REMEDIES.items() if sign in complaint)
    otherwise = (
        "narrow its scope; `holdgate check --schema` lists what each tool's policies can read"
    )
    return f"{complaint}; {next(remedies, otherwise)}"


def _unknown_names(complaints: list[str], schema: JsonObject) -> Iterator[tuple[str, str]]:
    for kind, name in _UNRECOGNIZED.findall("\n".join(complaints)):
        kind, known = ("tool", "actions") if kind == "action" else (kind, "entityTypes")
        yield name, f"unknown {kind} `{name}`; {suggestion(name, schema[known])}"


def _unknown_attributes(policy: Policy, schema: JsonObject) -> Iterator[tuple[str, str]]:
    """Cedar lets `has` ask for anything, so a misspelt one would be a forbid that never applies."""
    scopes = [
        action["appliesTo"]
        for name, action in schema["actions"].items()
        if "appliesTo" in action and policy.covers(name, *(g["id"] for g in action["memberOf"]))
    ]
    if not scopes:
        return
    variables = {
        "context": [scope["context"] for scope in scopes],
        "principal": [{"name": name} for scope in scopes for name in scope["principalTypes"]],
        "resource": [{"name": name} for scope in scopes for name in scope["resourceTypes"]],
    }

    def attributes(of: JsonObject) -> JsonObject:
        shape = schema["entityTypes"].get(of.get("name"), {}).get("shape", of)
        return dict(shape.get("attributes", {}))

    for variable, *names in sorted(policy.paths_read()):
        types = variables.get(variable, [])
        for depth, name in enumerate(names):
            records = [attributes(one) for one in types]
            if not (types := [record[name] for record in records if name in record]):
                path = ".".join([variable, *names[:depth]])
                remedy = suggestion(name, {known for record in records for known in record})
                yield name, f"`{path}` has no attribute `{name}`; {remedy}"
                break
