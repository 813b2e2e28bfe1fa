"""Addresses, links and paths: one spelling for each, and finding them in text."""

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import idna

# No quotes, `%` or `!` in the local part: mail servers route on those, past the domain shown.
# Nor `?`, with which mail libraries decode it into something else.
_EMAIL = re.compile(r"([a-z0-9#$&'*+/=^_`{|}~.-]{1,64})@([^\s@]{1,253})", re.ASCII | re.IGNORECASE)
_HOST = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_URL = re.compile(r"(https?://)?([^/?#:@\\\s]+)(:\d{1,5})?([/?#][^\\\s]*)?", re.IGNORECASE)


def _host(written: str) -> str:
    """In ASCII, so that a look-alike letter can never equal the real one."""
    host = written.lower() if written.isascii() else idna.encode(written, uts46=True).decode()
    if not _HOST.fullmatch(host):
        raise ValueError("has no valid domain")
    return host


def normalize_email(written: str) -> str:
    if not (match := _EMAIL.fullmatch(written.strip())):
        raise ValueError("must be exactly one address, with no display name")
    return f"{match[1].lower()}@{_host(match[2])}"


def normalize_url(written: str) -> str:
    if not (match := _URL.fullmatch(written.strip())):
        raise ValueError("must be one http or https address, with no user name or backslash")
    scheme, host, port, rest = match.groups("")
    return f"{scheme.lower()}{_host(host)}{port}{rest}"


def normalize_path(written: str) -> str:
    path = posixpath.normpath(re.sub("^/+", "/", written))
    if "\0" in written or "\\" in written or path.partition("/")[0] == "..":
        raise ValueError("must be a path with forward slashes that stays under its root")
    return path


NORMALIZERS: dict[str, Callable[[str], str]] = {
    "email": normalize_email,
    "url": normalize_url,
    "path": normalize_path,
    "lowercase": str.lower,
    "uppercase": str.upper,
    "trim": str.strip,
}


class Link(NamedTuple):
    value: str
    """As it is compared and looked up: no `https://` or final slash, and a lower-case host."""
    domain: str


def email_link(address: str) -> Link:
    address = address.lower()
    return Link(address, address.rpartition("@")[2])


_URL_PARTS = re.compile(r"(?:https?://|([a-z][a-z0-9+.-]*://))?([^/?#\\]*)(.*)", re.I | re.DOTALL)


def url_link(url: str) -> Link:
    parts = _URL_PARTS.match(url)
    assert parts, "every part of the pattern is optional"
    scheme, authority, rest = parts.groups("")
    domain = authority.rpartition("@")[2].partition(":")[0].lower()
    return Link(f"{scheme}{authority}".lower() + rest.rstrip("/"), domain)


# Possessive, and anchored at the start of a word, so that the time is linear in the text.
_IN_TEXT = re.compile(
    r"""
      (?P<url>   [a-z][a-z0-9+]{0,15}:// [^<>"'()\[\]]++ )
    | (?<![\w.+-]) (?P<email> [\w.+-]++ @ [\w-]++ (?:\.[\w-]++)++ )
    | (?<![\w-]) (?P<host> [\w-]++ (?:\.[\w-]++)++ )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_AFTER_HOST = re.compile(r"""(?::\d++)?(?:[/?#][^<>"'()\[\]]*+)?""")
_PUNCTUATION = ".,;:!?"
_IP_ADDRESS = re.compile(r"\d{1,3}(\.\d{1,3}){3}")
_TOP_LEVEL_DOMAIN = re.compile(r"[^\W\d_]{2,}|xn--[\w-]+")
# None of these is a top-level domain. `.zip`, `.md` and `.py` are, so such names count as links.
_FILE_ENDING = re.compile(
    r"pdf|docx?|xlsx?|pptx?|od[tsp]|txt|csv|tsv|rtf|png|jpe?g|gif|svg|json|xml|ya?ml|html?|log|js"
)


def links_in(text: str) -> Iterator[Link]:
    """Errs towards finding: mail and chat programs make a link of a bare `name.com` too."""
    for word in _words_with_a_dot_or_scheme(text):
        at = 0
        while match := _IN_TEXT.search(word, at):
            at = match.end()
            if match["email"]:
                yield email_link(match["email"].lstrip("."))
            elif match["url"]:
                yield url_link(match[0].rstrip(_PUNCTUATION))
            # Only a host takes what follows it, or `v1.2/name.com` would hide a link.
            elif _is_host((host := match["host"].strip("_-")).lower()):
                rest = _AFTER_HOST.match(word, at)
                at = rest.end() if rest else at
                yield url_link(host + word[match.end() : at].rstrip(_PUNCTUATION))


def _words_with_a_dot_or_scheme(text: str) -> list[str]:
    """Sentence by sentence, since most have neither but for their full stop."""
    return [
        word
        for sentence in text.rstrip(".").split(". ")
        if "." in sentence or "://" in sentence
        for word in sentence.split()
        if "." in word or "://" in word
    ]


def _is_host(name: str) -> bool:
    ending = name.rpartition(".")[2]
    if _TOP_LEVEL_DOMAIN.fullmatch(ending):
        return not _FILE_ENDING.fullmatch(ending)
    return bool(_IP_ADDRESS.fullmatch(name))
