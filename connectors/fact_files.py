"""A system of record that is a JSON or YAML file of records by id."""

import os
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import jiter

from holdgate.connectors.yaml_files import parse_yaml, plain, read_text
from holdgate.rules.facts import fact_from, unavailable
from holdgate.schemas.errors import GateError
from holdgate.schemas.evidence import Fact
from holdgate.schemas.gate import Source


class _Contents(NamedTuple):
    stamp: tuple[int, int, int]
    records: dict[str, Any]
    facts: dict[str, Fact]
    problem: str = ""


class FactFiles:
    """Checks the file at every lookup, so that an edit counts from the very next one."""

    def __init__(self, name: str, source: Source, path: Path) -> None:
        self._name = name
        self._source = source
        self._path = str(path)
        self._contents: dict[str, _Contents] = {}

    def get(self, tenant: str, id: str) -> Fact:
        path = self._path
        if "{tenant}" in path:
            if not tenant.strip("."):
                return fact_from(self._name, self._source, id, None)
            path = path.replace("{tenant}", quote(tenant, safe=""))
        try:
            status = os.stat(path)  # noqa: PTH116 - a Path costs more than the call
        except OSError as error:
            return unavailable(self._name, id, f"cannot read its file: {error.strerror}")

        stamp = (status.st_ino, status.st_mtime_ns, status.st_size)
        contents = self._contents.get(path)
        if contents is None or contents.stamp != stamp:
            contents = self._contents[path] = _read(Path(path), stamp)
        if contents.problem:
            return unavailable(self._name, id, contents.problem)
        if id not in contents.records:
            return fact_from(self._name, self._source, id, None)
        if id not in contents.facts:
            # `name:` with nothing after it lists a record that has no attributes.
            record = contents.records[id] or {}
            contents.facts[id] = fact_from(self._name, self._source, id, record)
        return contents.facts[id]


def _read(path: Path, stamp: tuple[int, int, int]) -> _Contents:
    try:
        text = read_text(path)
        if path.suffix == ".json":
            records = jiter.from_json(text.encode(), catch_duplicate_keys=True, allow_inf_nan=False)
        else:
            records = plain(parse_yaml(path.name, text))
    except GateError as error:
        line = error.mistakes[0].line
        return _Contents(stamp, {}, {}, f"{path.name} cannot be read at line {line}")
    except ValueError as error:
        return _Contents(stamp, {}, {}, f"{path.name} is not JSON: {error}")
    if not isinstance(records, dict):
        return _Contents(stamp, {}, {}, f"{path.name} must hold records by id")
    return _Contents(stamp, records, {})
