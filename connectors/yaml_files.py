"""YAML that people write, with each mistake traced to its line."""

from pathlib import Path
from typing import Any, TypeVar

import orjson
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.constructor import RoundTripConstructor, SafeConstructor
from ruamel.yaml.error import YAMLError

from holdgate.rules.gate_checks import Location
from holdgate.schemas.errors import GateError, Mistake

Model = TypeVar("Model", bound=BaseModel)


class _JsonValues(RoundTripConstructor):
    """Builds only what JSON has. A date stays the text that was written."""


_JsonValues.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)
_JsonValues.add_constructor("tag:yaml.org,2002:float", SafeConstructor.construct_yaml_float)
_JsonValues.add_constructor("tag:yaml.org,2002:bool", SafeConstructor.construct_yaml_bool)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise GateError([Mistake(path.name, line, "not UTF-8; save it as UTF-8")]) from None
    except OSError as error:
        raise GateError([Mistake(path.name, 1, f"cannot be read: {error.strerror}")]) from None


def parse_yaml(file: str, text: str) -> Any:
    yaml = YAML()
    yaml.Constructor = _JsonValues
    try:
        return yaml.load(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error)
        raise GateError([Mistake(file, mark.line + 1 if mark else 1, problem)]) from None


def plain(document: Any) -> Any:
    """Built-in types only, with every key a string, as in JSON."""
    return orjson.loads(orjson.dumps(document, option=orjson.OPT_NON_STR_KEYS, default=_plain))


def _plain(value: Any) -> Any:
    return dict(value) if isinstance(value, CommentedMap) else str(value)


def fit(model: type[Model], file: str, document: Any) -> Model:
    try:
        return model.model_validate(plain(document))
    except ValidationError as error:
        mistakes = [Mistake(file, line_of(document, e["loc"]), _explain(e)) for e in error.errors()]
        raise GateError(mistakes) from None


def _explain(error: ErrorDetails) -> str:
    where = ".".join(str(step) for step in error["loc"] if "[" not in str(step)) or "the file"
    match error["type"]:
        case "extra_forbidden":
            return f"{where} is not a setting; check its spelling and its indentation"
        case "missing":
            return f"{where} is missing; add it"
        case "tuple_type":
            return f"{where} must be a list, as in [a, b]"
        case "model_type" | "dict_type":
            return f"{where} must hold `name: value` lines"
    return f"{where}: {error['msg'].removeprefix('Value error, ')}"


def line_of(document: Any, location: Location) -> int:
    """The line of the deepest part of `location` that the document has."""
    line, node = 0, document
    for step in location:
        places = node.lc.data or {} if isinstance(node, CommentedMap | CommentedSeq) else {}
        if isinstance(node, CommentedSeq) and isinstance(step, str) and step in node:
            step = node.index(step)
        if step in places:
            line, node = places[step][0], node[step]
    return line + 1
