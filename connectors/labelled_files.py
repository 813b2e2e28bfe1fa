"""Reads scores and labels from JSON Lines, or from CSV as a spreadsheet saves it."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path

import charset_normalizer
import clevercsv
import orjson

from holdgate.rules.calibration import LabelledScores
from holdgate.schemas.errors import HoldgateError

# Spreadsheets write booleans in the language of their menus.
_YES = (
    "1 true t yes y wahr ja vrai oui verdadero sí si vero sì verdadeiro sim waar sant sand sann "
    "tosi prawda pravda igaz doğru истина"
)
_NO = (
    "0 false f no n falsch nein faux non falso não onwaar nee falskt falsk usann "
    "epätosi fałsz nepravda hamis yanliş ложь"
)
_TRUTH = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")
_GROUPED_OR_DECIMAL = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_HEADER_WITHIN_LINES = 50
_DIALECT_SAMPLE_CHARS = 2**16

_Row = tuple[int, object, object]
"""A line number, then the score and the label as written. None or a blank is an empty cell."""


class LabelledFileError(HoldgateError):
    pass


def read_labelled_file(
    path: Path, *, score: str, label: str, positive: Collection[str] = ()
) -> LabelledScores:
    """Read two columns. Labels are yes or no, unless `positive` lists the ones that mean yes.

    A row with no score or no label is skipped and counted. One that cannot be read is an error.
    """
    try:
        text = _read_text(path)
        is_json = path.suffix.lower() in _JSON_SUFFIXES or re.match(r'\s*\{\s*"', text)
        read_rows = _json_rows if is_json else _csv_rows
        return _collect(read_rows(text, score, label), {_word(each) for each in positive})
    except LabelledFileError as error:
        raise LabelledFileError(f"{path}: {error}") from None


def _read_text(path: Path) -> str:
    try:
        decoded = charset_normalizer.from_bytes(path.read_bytes()).best()
    except OSError as error:
        raise LabelledFileError(error.strerror) from error
    if decoded is None:
        raise LabelledFileError("this is not a text file: save it as CSV or JSON Lines")
    return str(decoded)


def _collect(rows: Iterable[_Row], positive: set[str]) -> LabelledScores:
    scores, labels, skipped = [], [], 0
    words: set[str] = set()
    for line, score, label in rows:
        word = "" if label is None else _word(str(label))
        if not word or score is None or (isinstance(score, str) and not score.strip()):
            skipped += 1
            continue
        if not positive and word not in _TRUTH:
            raise LabelledFileError(
                f"line {line}: the label {label!r:.60} is neither yes nor no: "
                "name each label that means yes with --positive"
            )
        words.add(word)
        labels.append(word in positive if positive else _TRUTH[word])
        scores.append(_number(score, line))
    # A misspelt --positive would turn a whole class negative without a sign.
    if len(words) > 1 and (unused := positive - words):
        raise LabelledFileError(
            f"no row has the label {min(unused)!r}; the labels are {_listed(sorted(words))}"
        )
    return LabelledScores(scores, labels, skipped=skipped)


@lru_cache(maxsize=1024)
def _word(label: str) -> str:
    word = label.strip().lower()
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(word)) else word


def _number(written: object, line: int) -> float:
    if type(written) is float:
        return written
    text = str(written).strip()
    if "," in text and _GROUPED_OR_DECIMAL.fullmatch(text):
        raise LabelledFileError(
            f"line {line}: the comma in {text!r} could mark decimals or thousands: "
            "write the score with a decimal point"
        )
    text = text.replace(",", ".")
    try:
        number = float(f"{text[:-1].rstrip()}e-2" if text.endswith("%") else text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise LabelledFileError(f"line {line}: the score {written!r:.60} is not a number")
    return number


def _json_rows(text: str, score: str, label: str) -> Iterator[_Row]:
    unseen, first = {score, label}, None
    for line, written in enumerate(io.StringIO(text, newline=None), start=1):
        if written.isspace():
            continue
        try:
            record = orjson.loads(written)
        except orjson.JSONDecodeError:
            record = None
        if not isinstance(record, dict):
            raise LabelledFileError(f"line {line}: expected one whole JSON object on each line")
        if unseen:
            first = first or record
            unseen = {column for column in unseen if _look_up(record, column) is None}
        yield line, _look_up(record, score), _look_up(record, label)
    if first is None:
        raise LabelledFileError("the file is empty")
    if unseen:
        raise LabelledFileError(
            f"no row has a value for {min(unseen)!r}; the first has {_listed(_paths(first))}"
        )


def _look_up(record: object, column: str) -> object:
    """Follow a dotted column into nested objects. Keys may have dots of their own."""
    if not isinstance(record, dict):
        return None
    if column in record:
        return record[column]
    for key, inner in record.items():
        if isinstance(inner, dict) and column.startswith(f"{key}."):
            return _look_up(inner, column[len(key) + 1 :])
    return None


def _paths(record: object, prefix: str = "") -> Iterator[str]:
    if isinstance(record, dict):
        for key, inner in record.items():
            yield from _paths(inner, f"{prefix}{key}.")
    else:
        yield prefix.removesuffix(".")


def _csv_rows(text: str, score: str, label: str) -> Iterator[_Row]:
    lines = io.StringIO(text, newline=None)
    sample = "".join(islice(lines, _HEADER_WITHIN_LINES))[:_DIALECT_SAMPLE_CHARS]
    sample = sample.replace("\0", "")  # The detector refuses what the reader takes.
    dialect = clevercsv.Detector().detect(sample, delimiters=",;\t|") if sample.strip() else None
    lines.seek(0)
    csv.field_size_limit(max(len(text), csv.field_size_limit()))  # A cell may hold a document.
    delimiter = (dialect and dialect.delimiter) or ","
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        header = _find_header(reader, score, label)
        score_at, label_at = header.index(_word(score)), header.index(_word(label))
        for cells in reader:
            if not any(cells):
                continue
            # An unquoted decimal comma splits a cell, and so moves every later one.
            if any(cells[len(header) :]):
                raise csv.Error(f"{len(cells)} cells under a header of {len(header)}")
            cells += [""] * (len(header) - len(cells))
            yield reader.line_num, cells[score_at], cells[label_at]
    except csv.Error as error:
        raise LabelledFileError(f"line {reader.line_num}: {error}") from error


def _find_header(rows: Iterator[list[str]], *columns: str) -> list[str]:
    """The first row that names the columns. Titles and notes above it are passed over."""
    widest: list[str] = []
    for cells in islice(rows, _HEADER_WITHIN_LINES):
        header = [_word(cell) for cell in cells]
        counts = [header.count(_word(column)) for column in columns]
        if min(counts) == 0:
            widest = max(widest, list(filter(None, cells)), key=len)
        elif max(counts) > 1:
            raise csv.Error(f"two columns are named {columns[counts.index(max(counts))]!r}")
        else:
            return header
    found = f"the columns are {_listed(widest)}" if widest else "the file is empty"
    raise LabelledFileError(f"no header names both {' and '.join(map(repr, columns))}; {found}")


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"{name!r:.60}" for name in islice(names, 30))
