"""YAML that people write, read as JSON's values, with each mistake traced to its line."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

import orjson
from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from holdgate.rules.remedies import Location, explain
from holdgate.schemas.errors import GateError, Mistake

Model = TypeVar("Model", bound=BaseModel)

MAX_DEPTH = 64
MAX_ALIASED_VALUES = 100_000
"""How many values aliases may add to those that the file spells out."""

_TAG = "tag:yaml.org,2002:"
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,19})")
_FRACTION = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]{1,3})?")
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"
_RETYPE_SPACES = "there is a no-break space here, as pasted text has; type a plain one"
_REMEDIES = {
    "'\\t'": "indent with spaces, not tabs",
    "mapping values are not allowed": "check the indentation, and quote text that holds `: `",
    "'`'": "remove the backticks, or put the text in quotes",
    "another document": "keep to one document: remove this `---`",
}


class _Mapping(dict[str, Any]):
    lines: dict[str | int, int]


class _Sequence(list[Any]):
    lines: dict[str | int, int]


def read_text(path: Path, name: str | None = None) -> str:
    """`name` is what a mistake calls the file."""
    name = name or path.name
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise GateError([Mistake(name, line, "not UTF-8; save it as UTF-8")]) from None
    except OSError as error:
        raise GateError([Mistake(name, 1, f"cannot be read: {error.strerror}")]) from None


def _float_if_exact(written: str) -> float | str:
    number = float(written)
    return number if Decimal(repr(number)) == Decimal(written) else written


def parse_yaml(file: str, text: str, *, fraction: Callable[[str], Any] = _float_if_exact) -> Any:
    """Keys, dates and numbers that JSON would not write, such as 007, stay the text written."""
    try:
        root = YAML(typ="safe", pure=True).compose(text)
    except YAMLError as error:
        raise GateError([_syntax_mistake(file, text, error)]) from None
    except (RecursionError, ValueError, AssertionError) as error:
        problem = f"is nested too deeply or is not YAML ({type(error).__name__})"
        raise GateError([Mistake(file, 1, problem)]) from None
    return root and _Builder(file, fraction, len(text) + MAX_ALIASED_VALUES).value(root, 0)


def _syntax_mistake(file: str, text: str, error: YAMLError) -> Mistake:
    if (mark := getattr(error, "problem_mark", None)) is None:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        return Mistake(file, line, "holds a control character; remove it, and save as UTF-8")
    problem = getattr(error, "problem", "")
    if (began := getattr(error, "context_mark", None)) and began.line != mark.line:
        problem += f" (in what begins on line {began.line + 1})"
    remedies = (remedy for sign, remedy in _REMEDIES.items() if sign in problem)
    remedy = next(remedies, "check the indentation, brackets and quotes")
    nearby = text.split("\n")[max(mark.line - 1, 0) : mark.line + 1]
    if _NO_BREAK_SPACE in "".join(nearby):
        remedy = _RETYPE_SPACES
    return Mistake(file, mark.line + 1, f"{problem}; {remedy}")


class _Builder:
    def __init__(self, file: str, fraction: Callable[[str], Any], max_values: int) -> None:
        self._file = file
        self._fraction = fraction
        self._values_left = max_values

    def value(self, node: Node, depth: int) -> Any:
        self._values_left -= 1
        if depth > MAX_DEPTH or self._values_left < 0:
            raise self._mistake(node, "is nested too deeply, or repeats too much through aliases")
        if not str(node.tag).startswith(_TAG):
            raise self._mistake(node, "a `!` begins a YAML tag; put the text in quotes")
        if isinstance(node, MappingNode):
            return self._mapping(node, depth)
        if isinstance(node, SequenceNode):
            items = _Sequence(self.value(item, depth + 1) for item in node.value)
            items.lines = {index: _line(item) for index, item in enumerate(node.value)}
            return items
        return self._scalar(node)

    def _scalar(self, node: Node) -> Any:
        written = self._text(node)
        match str(node.tag).removeprefix(_TAG):
            case "null":
                return None
            case "bool" if written.lower() in ("true", "false"):
                return written.lower() == "true"
            case "int" if _INTEGER.fullmatch(written) and -(2**63) <= int(written) < 2**64:
                return int(written)
            case "float" if _FRACTION.fullmatch(written):
                return self._fraction(written)
        return written

    def _text(self, node: Node) -> str:
        if not isinstance(node, ScalarNode):
            raise self._mistake(node, "a name must be plain text; quote text that begins with `{`")
        try:
            # JSON writes a character beyond U+FFFF as two escapes, which YAML leaves apart.
            return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            raise self._mistake(node, "has half of a surrogate pair; remove it") from None

    def _mapping(self, node: MappingNode, depth: int) -> _Mapping:
        mapping = _Mapping()
        mapping.lines = {}
        for key, value in node.value:
            name = self._text(key)
            if key.tag == f"{_TAG}merge":
                mapping.update({k: v for k, v in self._merged(value, depth) if k not in mapping})
                continue
            if _NO_BREAK_SPACE in name and not key.style:
                raise self._mistake(key, _RETYPE_SPACES)
            if name in mapping.lines:
                first = mapping.lines[name]
                raise self._mistake(key, f"`{name}` is already given on line {first}; keep one")
            if node.flow_style and value.tag == f"{_TAG}null" and not value.value:
                # `{limit: 1,000}` would otherwise be a limit of 1.
                remedy = "inside braces a comma ends a value, and a colon needs a space after it"
                raise self._mistake(key, f"`{name}` has no value; {remedy}")
            mapping[name], mapping.lines[name] = self.value(value, depth + 1), _line(key)
        return mapping

    def _merged(self, node: Node, depth: int) -> Iterator[tuple[str, Any]]:
        """Last first, since the first mapping that has a name gives its value."""
        merged = self.value(node, depth + 1)
        for mapping in reversed(merged) if isinstance(merged, list) else [merged]:
            if not isinstance(mapping, dict):
                raise self._mistake(node, "`<<` merges `name: value` lines and nothing else")
            yield from mapping.items()

    def _mistake(self, node: Node, problem: str) -> GateError:
        return GateError([Mistake(self._file, _line(node), problem)])


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1


def plain(document: Any) -> Any:
    """Built-in types only."""
    return orjson.loads(orjson.dumps(document))


def fit(model: type[Model], file: str, document: Any) -> Model:
    try:
        return model.model_validate(plain(document))
    except ValidationError as error:
        problems = explain(error, model.model_json_schema())
        raise GateError([Mistake(file, line_of(document, at), p) for at, p in problems]) from None


def line_of(document: Any, location: Location) -> int:
    """The line of the deepest part of `location` that the document has."""
    line, node = 1, document
    for step in location:
        if isinstance(node, _Sequence) and isinstance(step, str) and step in node:
            step = node.index(step)
        if step in getattr(node, "lines", ()):
            line, node = node.lines[step], node[step]
    return line
