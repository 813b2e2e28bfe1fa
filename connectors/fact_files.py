"""A system of record that is a JSON or YAML file of records by id."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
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


class Records:
    """A file's records as they were at one moment."""

    def __init__(self, name: str, source: Source, records: dict[str, Any], problem: str = ""):
        self._name = name
        self._source = source
        self._records = records
        self._problem = problem
        self._facts: dict[str, Fact] = {}

    def get(self, id: str) -> Fact:
        if known := self._facts.get(id):
            return known
        if self._problem:
            return unavailable(self._name, id, self._problem)
        if id not in self._records:
            return fact_from(self._name, self._source, id, None)
        fact = self._facts[id] = _fact(self._name, self._source, id, self._records[id])
        return fact


class FactFiles:
    """One source's file, or its file for each tenant."""

    def __init__(self, name: str, source: Source, path: Path) -> None:
        self._records = partial(Records, name, source)
        self._path = str(path)
        self._read: dict[str, tuple[object, Records]] = {}

    def get(self, tenant: str, id: str) -> Fact:
        return self.current(tenant).get(id)

    def current(self, tenant: str) -> Records:
        """Reads the file again if it has changed."""
        path = self._path
        if "{tenant}" in path:
            if not tenant.strip("."):
                return self._records({})
            path = path_for(path, tenant)
        try:
            status = Path(path).stat()
        except OSError as error:
            return self._records({}, f"cannot read its file: {error.strerror}")

        # The change time catches a copy that kept the old file's size and modification time.
        stamp = (status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size)
        if path not in self._read or self._read[path][0] != stamp:
            self._read[path] = (stamp, self._load(Path(path)))
        return self._read[path][1]

    def _load(self, path: Path) -> Records:
        try:
            return self._records(read_records(path, path.name))
        except GateError as error:
            # The mistake may quote the file, and this is stored with the decision.
            where = f"{path.name} cannot be read at line {error.mistakes[0].line}"
            return self._records({}, f"{where}; `holdgate check` says why")


def path_for(template: str, tenant: str) -> str:
    return template.replace("{tenant}", quote(tenant, safe=""))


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
