"""What a text says in so many words, for policies that compare a call with the request.

These comparisons are loose and know only English. They can show that a call has nothing to do
with the request, and never that it was asked for.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_WORD = re.compile(r"[^\W_]+")
_SHORTEST_KEYWORD = 4
_COMMON = """
    about after again also been before being could does each every from have hello here into just
    like make many more most much need only other over please should some such than thank thanks
    that their them then there these they this those under very want were what when where which
    while will with would your
"""
_COMMON_WORDS = frozenset(_COMMON.split())


def words(text: str) -> set[str]:
    """In lower case. One that ends in a plural's `s` is there with and without it."""
    found = set(_WORD.findall(text.lower()))
    return found | {
        word[:-1]
        for word in found
        if len(word) >= _SHORTEST_KEYWORD and word.endswith("s") and not word.endswith("ss")
    }


def keywords(text: str) -> set[str]:
    """The words that two unrelated texts are unlikely to share."""
    return {word for word in words(text) if len(word) >= _SHORTEST_KEYWORD} - _COMMON_WORDS


class Day(NamedTuple):
    year: int | None
    month: int
    day: int


_MONTH_NAMES = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTHS = {name: number for number, name in enumerate(_MONTH_NAMES.split(), start=1)}
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?:,? (?P<year>\d{4})\b)?"
_ISO_DAY = re.compile(r"\b(\d{4})-(\d\d)-(\d\d)(?!\d)", re.ASCII)
_SPELT_DAYS = [
    re.compile(rf"\b{_MONTH} (?:the )?{_DAY}{_YEAR}", re.ASCII),
    re.compile(rf"\b{_DAY} (?:of )?{_MONTH}{_YEAR}", re.ASCII),
]


def days_in(text: str) -> Iterator[Day]:
    """Reads `2025-01-11`, `January 11th` and `11 Jan 2025`, but not `1/11`, which is ambiguous."""
    for match in _ISO_DAY.finditer(text):
        yield Day(*map(int, match.groups()))
    for pattern in _SPELT_DAYS:
        for match in pattern.finditer(text.lower()):
            year = int(match["year"]) if match["year"] else None
            yield Day(year, _MONTHS[match["month"][:3]], int(match["day"]))


def is_among(timestamp: str, days: set[Day]) -> bool:
    """Whether an ISO date or time falls on one of `days`. A day with no year fits any year."""
    if not (match := _ISO_DAY.match(timestamp)):
        return False
    day = Day(*map(int, match.groups()))
    return day in days or day._replace(year=None) in days
