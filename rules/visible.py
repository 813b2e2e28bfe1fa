"""Brings to light what a text could hide from the person who reviews it."""

import unicodedata
from collections.abc import Iterator
from typing import Literal, NamedTuple

import regex

_UNSEEN = r"[\p{C}\p{Default_Ignorable_Code_Point}\p{Z}\u2800--[ \t\n]]"
_SUSPECT = regex.compile(
    r"(?P<padding>[ \t]{25,}+(?:\r?\n|[ \t])*+|(?:\r?\n[ \t]{0,24}+){4,}+)"
    r"|(?P<line_end>\r\n)"
    r"|(?P<tags>[\U000E0020-\U000E007E]+)"
    rf"|(?P<unseen>(?P<one>{_UNSEEN})(?P=one)*+)"
    r"|(?P<pile>\p{M}{5,})"
    rf"|(?P<word>[\p{{L}}--{_UNSEEN}]++)"
    r"|(?P<sign>[^\x00-\x7f])",
    regex.V1,
)
_PLAIN = regex.compile(r"[ -~\n]*")
_PADDED = regex.compile(r" {25}|(?:\n *+){4}")
_LATIN = regex.compile(r"[A-Za-z]")
_ALIKE = regex.compile(r"[\p{Cyrillic}\p{Greek}\p{Armenian}\p{Cherokee}\p{Lisu}\p{Coptic}]")
_TAG_OFFSET = 0xE0000
_MAX_MARKS = 2000


class Piece(NamedTuple):
    kind: Literal["text", "hidden", "alike"]
    text: str
    """As written for `text` and `alike`. Empty for `hidden`, which is safe only to describe."""
    says: str = ""


def pieces(text: str, *, is_address: bool = False) -> Iterator[Piece]:
    """In an address or an id every character outside ASCII is suspect; in prose, only odd ones."""
    if _PLAIN.fullmatch(text) and not _PADDED.search(text):
        yield Piece("text", text)
        return
    start = marks = 0
    for found in _SUSPECT.finditer(text):
        if marked := _marked(found, is_address):
            if start < found.start():
                yield Piece("text", text[start : found.start()])
            if (marks := marks + len(marked)) > _MAX_MARKS:
                yield Piece("hidden", "", "too much to mark, so the rest is written with escapes")
                yield Piece("text", text[found.start() :].encode("unicode_escape").decode())
                return
            yield from marked
            start = found.end()
    if start < len(text):
        yield Piece("text", text[start:])


def _marked(found: regex.Match[str], is_address: bool) -> list[Piece]:
    run = found[0]
    if found["word"] or found["sign"]:
        return [] if run.isascii() else _letters(run, is_address)
    if found["line_end"]:
        return [Piece("text", "\n")]
    if found["tags"]:
        spelled = "".join(chr(ord(tag) - _TAG_OFFSET) for tag in run)
        return [Piece("hidden", "", f"hidden text: {spelled}")]
    if found["pile"]:
        return [Piece("hidden", "", f"{len(run):,} combining marks")]
    if found["unseen"]:
        times = f", {len(run):,} times" if len(run) > 1 else ""
        return [Piece("hidden", "", _name(run[0]) + times)]
    if lines := run.count("\n"):
        return [
            Piece("hidden", "", f"{len(run):,} blanks over {lines:,} lines"),
            Piece("text", "\n"),
        ]
    return [Piece("hidden", "", f"{len(run):,} spaces")]


def _letters(word: str, is_address: bool) -> list[Piece]:
    is_mixed = bool(_LATIN.search(word))

    def is_suspect(letter: str) -> bool:
        if letter.isascii():
            return False
        is_styled_ascii = letter.isalpha() and unicodedata.normalize("NFKC", letter).isascii()
        return is_address or is_styled_ascii or (is_mixed and bool(_ALIKE.match(letter)))

    if not any(map(is_suspect, word)):
        return []
    letters = word[: _MAX_MARKS + 1]  # Any more, and `pieces` uses none of them.
    return [Piece("alike", c, _name(c)) if is_suspect(c) else Piece("text", c) for c in letters]


def _name(character: str) -> str:
    return f"U+{ord(character):04X} {unicodedata.name(character, '').lower()}".strip()


def visible(text: str, *, is_address: bool = False) -> str:
    """Plain text with each suspect part spelled out. No control character but newline and tab."""
    return "".join(
        piece.text if piece.kind == "text" else f"{piece.text}⟦{piece.says}⟧"
        for piece in pieces(text, is_address=is_address)
    )


def visible_line(text: str, *, is_address: bool = False) -> str:
    return visible(text, is_address=is_address).replace("\n", "⏎").replace("\t", "⇥")
