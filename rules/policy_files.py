"""Reads Cedar files into single policies, each with its place, its reason and what it reads."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from pathlib import PurePosixPath
from typing import Any

import cedarpy
import orjson

from holdgate.rules.remedies import suggestion
from holdgate.schemas.base import JsonObject
from holdgate.schemas.errors import Mistake

_ANNOTATIONS = ("id", "review", "says")
_CODE = re.compile(r"\w[\w.-]*")
_TOKEN = re.compile(r'//[^\n]*|"(?:[^"\\]|\\.)*"|\S', re.DOTALL)
_TEXT_OR_COMMENT = re.compile(r'//[^\n]*|"(?:[^"\\]|\\.)*"', re.DOTALL)
_OPERATOR = re.compile(r"&&|\|\||[.+*!\[-]|\bif\b|\b(?:when|unless)\b")
_UNRECOGNIZED = re.compile(r'unrecognized (action|entity type) `(?:Action::")?(.*?)"?`')

# Cedar's parser recurses, and overflowing its stack would end the process.
MAX_NESTING = 24
MAX_OPERATORS = 400

_SYNTAX_REMEDIES = {
    r"[“”‘’']": 'write text between straight double quotes, as in "text"',  # noqa: RUF001
    r"[^\s -~]": "outside quotes, remove what is not plain ASCII",
    r"\b\d+\.\d": 'write a fraction as decimal("1.50")',
    r"[^=!<>]=[^=]": "compare with ==",
    r"\b(and|or|not)\b": "write &&, || and !",
    r"#|/\*": "a comment begins with //",
    r"(?s)\b(permit|forbid)\b.*\b(permit|forbid)\b|[^;]\Z": "end each policy with a semicolon",
}
_TYPE_REMEDIES = {
    "optional attribute": "ask first, as in `context.arguments has note && ...`",
    "parse as a decimal": 'a decimal needs a point and one to four places, as in decimal("25.0")',
    "decimal": 'compare decimals by method, as in amount.greaterThan(decimal("100.0"))',
    "applicable action": 'name a group of tools with `in`, as in action in Action::"read_only"',
}


@dataclass(frozen=True)
class Policy:
    file: str
    line: int
    text: str
    tree: JsonObject
    """In Cedar's JSON form."""

    def annotation(self, name: str) -> str | None:
        value: str | None = self.tree.get("annotations", {}).get(name)
        return value

    @property
    def code(self) -> str:
        return self.annotation("id") or f"{PurePosixPath(self.file).stem}_line_{self.line}"

    @property
    def review(self) -> str | None:
        return self.annotation("review")

    def covers(self, *actions: str) -> bool:
        """Whether its scope can match a tool, given the tool's name and its group."""
        scope = self.tree["action"]
        if scope["op"] == "All":
            return True
        return any(
            entity["id"] in actions for entity in scope.get("entities", [scope.get("entity")])
        )

    def line_of(self, name: str) -> int:
        """Where a name first stands in it, after its annotations."""
        effect = re.search(r"\b(permit|forbid)\s*\(", self.text)
        word = re.compile(rf"\b{re.escape(name)}\b")
        found = word.search(self.text, effect.start() if effect else 0)
        return self.line + self.text.count("\n", 0, found.start() if found else 0)

    def paths_read(self) -> set[tuple[str, ...]]:
        """Each chain such as `context.arguments.amount`. Anything under a chain may be read."""
        return set(_paths(self.tree["conditions"]))


def read_policies(files: Mapping[str, str], mistakes: list[Mistake]) -> list[Policy]:
    policies = []
    for file, content in files.items():
        for line, text in _statements(content):
            try:
                policy = Policy(file, line, text, _parse(text))
            except ValueError as error:
                mistakes.append(Mistake(file, line, str(error)))
                continue
            mistakes.extend(Mistake(file, line, problem) for problem in _misannotations(policy))
            policies.append(policy)
    return policies


def _parse(text: str) -> JsonObject:
    code = _TEXT_OR_COMMENT.sub(" ", text)
    too_deep = ValueError("this policy is too involved; split it, or use [a, b].contains(x)")
    nesting = accumulate((sign in "([{") - (sign in ")]}") for sign in code)
    if max(nesting) > MAX_NESTING or len(_OPERATOR.findall(code)) > MAX_OPERATORS:
        raise too_deep
    try:
        as_json = cedarpy.policies_to_json_str(text)
    except ValueError as error:
        remedies = (fix for sign, fix in _SYNTAX_REMEDIES.items() if re.search(sign, code))
        remedy = next(remedies, "check its brackets and commas")
        raise ValueError(f"this policy does not parse: {error}; {remedy}") from None
    try:
        cedarpy.PolicySet.from_json_str(as_json)  # Its JSON reader allows less depth.
    except ValueError:
        raise too_deep from None
    trees: list[JsonObject] = list(orjson.loads(as_json)["staticPolicies"].values())
    if not trees:
        raise ValueError("templates are not supported: fill in the slots")
    return trees[0]


def validate(policies: list[Policy], schema: JsonObject, mistakes: list[Mistake]) -> None:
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
            mistakes.append(Mistake(policy.file, policy.line_of(name), problem))


def _with_remedy(complaint: str) -> str:
    remedies = (remedy for sign, remedy in _TYPE_REMEDIES.items() if sign in complaint)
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
    variables = {
        "context": [scope["context"] for scope in scopes],
        "principal": [{"name": name} for scope in scopes for name in scope["principalTypes"]],
        "resource": [{"name": name} for scope in scopes for name in scope["resourceTypes"]],
    }

    def attributes(of: JsonObject) -> JsonObject:
        shape = schema["entityTypes"].get(of.get("name"), {}).get("shape", of)
        return dict(shape.get("attributes", {}))

    for variable, *names in sorted(policy.paths_read()) if scopes else ():
        types = variables.get(variable, [])
        for depth, name in enumerate(names):
            records = [attributes(one) for one in types]
            if not (types := [record[name] for record in records if name in record]):
                path = ".".join([variable, *names[:depth]])
                remedy = suggestion(name, {known for record in records for known in record})
                yield name, f"`{path}` has no attribute `{name}`; {remedy}"
                break


def _statements(content: str) -> Iterator[tuple[int, str]]:
    """Cedar's errors carry no position, so each policy is parsed alone to learn its line."""
    line, counted_to, start = 1, 0, None
    for token in _TOKEN.finditer(content):
        if start is None and not token[0].startswith("//"):
            start = token.start()
            line, counted_to = line + content.count("\n", counted_to, start), start
        if start is not None and token[0] == ";":
            yield line, content[start : token.end()]
            start = None
    if start is not None:
        yield line, content[start:]


def _misannotations(policy: Policy) -> Iterator[str]:
    for name, value in policy.tree.get("annotations", {}).items():
        if name not in _ANNOTATIONS:
            yield f"unknown annotation @{name}; {suggestion(name, _ANNOTATIONS)}"
        elif name != "says" and not _CODE.fullmatch(value or ""):
            yield f'@{name} needs a name of letters, digits and underscores, as in @{name}("name")'
    if policy.review and policy.tree["effect"] != "forbid":
        yield "@review belongs on a forbid: permit the action, then forbid what needs approval"


def _paths(node: Any) -> Iterator[tuple[str, ...]]:
    if isinstance(node, dict):
        if path := _chain(node):
            yield path
            return
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _paths(child)


def _chain(node: JsonObject) -> tuple[str, ...] | None:
    if node.keys() == {"Var"} and isinstance(node["Var"], str):
        return (node["Var"],)
    access = node.get(".") or node.get("has")
    if not isinstance(access, dict) or not isinstance(access.get("attr"), str | list):
        return None
    if not (left := _chain(access["left"])):
        return None
    names = access["attr"]
    return (*left, names) if isinstance(names, str) else (*left, *names)
