"""A system of record that is a JSON or YAML file of records by id."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import jiter
import orjson

from holdgate.connectors.yaml_files import line_of, parse_yaml, read_text
from holdgate.rules.facts import fact_from, unavailable
from holdgate.rules.remedies import misspelling_of
from holdgate.rules.selectors import strings_in
from holdgate.schemas.errors import GateError, Mistake
from holdgate.schemas.evidence import Fact
from holdgate.schemas.gate import Source

_HOW_TO_WRITE = {
    "string": "a string is text, in quotes if it looks like a number",
    "strings": 'strings are a list, as in [a, "7"]',
    "integer": "an integer is digits alone, with no leading zero",
    "decimal": "a decimal is written as in 1234.50, with at most four places",
    "boolean": "a boolean is true or false",
}
_UNTIDY = "a blank at one end or an invisible character"
_MAX_MISTAKES = 20


class _Contents(NamedTuple):
    stamp: tuple[int, int, int, int]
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
            path = path_for(path, tenant)
        try:
            status = os.stat(path)  # noqa: PTH116 - a Path costs more than the call
        except OSError as error:
            return unavailable(self._name, id, f"cannot read its file: {error.strerror}")

        # The change time catches a copy that kept the old file's size and modification time.
        stamp = (status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size)
        contents = self._contents.get(path)
        if contents is None or contents.stamp != stamp:
            contents = self._contents[path] = _load(Path(path), stamp)
        if contents.problem:
            return unavailable(self._name, id, contents.problem)
        if id not in contents.records:
            return fact_from(self._name, self._source, id, None)
        if id not in contents.facts:
            contents.facts[id] = _fact(self._name, self._source, id, contents.records[id])
        return contents.facts[id]


def path_for(template: str, tenant: str) -> str:
    return template.replace("{tenant}", quote(tenant, safe=""))


def _load(path: Path, stamp: tuple[int, int, int, int]) -> _Contents:
    try:
        return _Contents(stamp, read_records(path, path.name), {})
    except GateError as error:
        # The mistake may quote the file, and this is stored with the decision.
        where = f"{path.name} cannot be read at line {error.mistakes[0].line}"
        return _Contents(stamp, {}, {}, f"{where}; `holdgate check` says why")


def read_records(path: Path, file: str) -> dict[str, Any]:
    """Fractions stay text, so that no amount is rounded and version 1.10 is not version 1.1."""
    text = read_text(path, file)
    records = _parse_json(file, text) if _is_json(path) else parse_yaml(file, text, fraction=str)
    if not isinstance(records, dict):
        problem = 'must be JSON or YAML with records by id, as in {"alice": {"active": true}}'
        raise GateError([Mistake(file, 1, problem)])
    for id, record in records.items():
        # It may be an attribute that lost its indentation, and so is absent from its own record.
        if not isinstance(record, dict | None):
            problem = f"{id!r} is not a record; give it `name: value` lines, or indent it"
            raise GateError([Mistake(file, _line_of_record(path, records, id), problem)])
    return records


def _line_of_record(path: Path, records: dict[str, Any], id: str) -> int:
    if not _is_json(path):
        return line_of(records, (id,))
    text = read_text(path)
    key = re.search(re.escape(orjson.dumps(id).decode()) + r"\s*:", text)
    return text.count("\n", 0, key.start() if key else 0) + 1


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def _parse_json(file: str, text: str) -> Any:
    try:
        parsed = jiter.from_json(
            text.encode(), catch_duplicate_keys=True, allow_inf_nan=False, float_mode="decimal"
        )
        return orjson.loads(orjson.dumps(parsed, default=str))
    except (ValueError, TypeError) as error:
        line = re.search(r"at line (\d+) column \d+$", str(error))
        problem = f"cannot be read as JSON: {error}"
        raise GateError([Mistake(file, int(line[1]) if line else 1, problem)]) from None


def _fact(name: str, source: Source, id: str, record: Any) -> Fact:
    if record is None:
        record = {}  # `name:` with nothing after it lists a record that has no attributes.
    for written, meant in _misspelt(source, record):
        if _letters(written) == _letters(meant):
            return unavailable(name, id, f"the record has `{written}`; write `{meant}`")
    return fact_from(name, source, id, record)


def _misspelt(source: Source, record: Any) -> Iterator[tuple[str, str]]:
    """An optional attribute under a slightly wrong name would otherwise just seem absent."""
    if isinstance(record, dict) and (absent := source.attributes.keys() - record.keys()):
        for written in record.keys() - source.attributes.keys():
            if meant := misspelling_of(written, absent):
                yield written, meant


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _is_untidy(text: str) -> bool:
    return text != text.strip() or not text.isprintable()


class FactFile:
    """One file, read whole so that `holdgate check` can go through every record."""

    def __init__(self, source: Source, path: Path, file: str) -> None:
        self.records = read_records(path, file)
        self._source = source
        self._path = path
        self._file = file

    def mistakes(self) -> Iterator[Mistake]:
        """Each record that a lookup would find unusable, or would never find."""
        return islice(self._mistakes(), _MAX_MISTAKES)

    def _mistakes(self) -> Iterator[Mistake]:
        for id, record in self.records.items():
            problem = _fact("", self._source, id, record).detail
            if _is_untidy(id):
                problem = f"the id has {_UNTIDY}; remove it"
            elif remedy := _HOW_TO_WRITE.get(problem.rpartition(" type ")[2].rstrip("?")):
                problem += f"; {remedy}"
            if problem:
                yield self._at(id, problem)

    def doubts(self) -> Iterator[Mistake]:
        """What may be a slip, and may as well be a field that the gate does not use."""
        records = reversed(self.records.items())
        slips = {slip: id for id, record in records for slip in _misspelt(self._source, record)}
        for (written, meant), id in slips.items():
            yield self._at(id, f"`{written}` is not read; did you mean `{meant}`?")
        for name in self._source.attributes:
            for id, record in self.records.items():
                if any(_is_untidy(text) for _, text in strings_in((record or {}).get(name))):
                    yield self._at(id, f"its {name} has {_UNTIDY}, and policies compare exactly")
                    break

    def _at(self, id: str, problem: str) -> Mistake:
        line = _line_of_record(self._path, self.records, id)
        return Mistake(self._file, line, f"{id!r}: {problem}")
