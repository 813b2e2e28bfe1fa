"""Reads Cedar files into single policies, each with its place, its reason and what it reads."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import cedarpy
import orjson

from holdgate.schemas.base import JsonObject
from holdgate.schemas.errors import Mistake

_ANNOTATIONS = ("id", "review", "says")
_CODE = re.compile(r"\w[\w.-]*")
_TOKEN = re.compile(r'//[^\n]*|"(?:[^"\\]|\\.)*"|\S', re.DOTALL)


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

    def paths_read(self) -> set[tuple[str, ...]]:
        """Each chain such as `context.arguments.amount`. Anything under a chain may be read."""
        return set(_paths(self.tree["conditions"]))


def read_policies(files: Mapping[str, str], mistakes: list[Mistake]) -> list[Policy]:
    policies = []
    for file, content in files.items():
        for line, text in _statements(content):
            try:
                parsed = orjson.loads(cedarpy.policies_to_json_str(text))
            except ValueError as error:
                mistakes.append(Mistake(file, line, f"this policy does not parse: {error}"))
                continue
            if parsed["templates"]:
                mistakes.append(
                    Mistake(file, line, "templates are not supported: fill in the slots")
                )
            for tree in parsed["staticPolicies"].values():
                policy = Policy(file, line, text, tree)
                mistakes.extend(Mistake(file, line, problem) for problem in _misannotations(policy))
                policies.append(policy)
    return policies


def validate(policies: list[Policy], schema: JsonObject, mistakes: list[Mistake]) -> None:
    parsed_schema = cedarpy.Schema.from_json_str(orjson.dumps(schema).decode())
    for policy in policies:
        errors = cedarpy.validate_policies(policy.text, parsed_schema).errors
        for problem in sorted({e.error.removeprefix("for policy `policy0`, ") for e in errors}):
            remedy = "`holdgate check --schema` lists what policies can read"
            mistakes.append(Mistake(policy.file, policy.line, f"{problem}; {remedy}"))


def _statements(content: str) -> Iterator[tuple[int, str]]:
    """Cedar's errors carry no position, so each policy is parsed alone to learn its line."""
    start = None
    for token in _TOKEN.finditer(content):
        if start is None and not token[0].startswith("//"):
            start = token.start()
        if start is not None and token[0] == ";":
            yield content.count("\n", 0, start) + 1, content[start : token.end()]
            start = None
    if start is not None:
        yield content.count("\n", 0, start) + 1, content[start:]


def _misannotations(policy: Policy) -> Iterator[str]:
    for name, value in policy.tree.get("annotations", {}).items():
        if name not in _ANNOTATIONS:
            yield f"unknown annotation @{name}: use @id, @review or @says"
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
    if not isinstance(access, dict) or "attr" not in access or not (left := _chain(access["left"])):
        return None
    names = access["attr"]
    return (*left, names) if isinstance(names, str) else (*left, *names)
