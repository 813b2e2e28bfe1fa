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
