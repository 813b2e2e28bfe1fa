"""The canonical form of a call, and the digest that binds everything to it (promise 3)."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any

import orjson
import rfc8785

from holdgate.schemas.actions import Key, Resource
from holdgate.schemas.base import JsonObject


def canonical(value: Any) -> bytes:
    """RFC 8785, which an executor in any language can reproduce."""
    if _is_plain(value):
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    return rfc8785.dumps(value)


def _is_plain(value: Any) -> bool:
    """Whether orjson, ten times quicker, is sure to write the same bytes.

    It differs in how it orders keys beyond ASCII, and in how it writes floats.
    """
    kind = type(value)
    if kind is dict:
        return "".join(value).isascii() and all(map(_is_plain, value.values()))
    if kind is list:
        return all(map(_is_plain, value))
    return kind is str or kind is bool or value is None or (kind is int and abs(value) < 2**53)


def digest_of(key: Key, tool: str, arguments: JsonObject, resources: Iterable[Resource]) -> str:
    call = {
        "tenant": key.tenant,
        "principal": key.principal,
        "tool": tool,
        "arguments": arguments,
        "resources": [{"source": r.source, "id": r.id, "version": r.version} for r in resources],
    }
    return sha256(canonical(call)).hexdigest()


def fingerprint(*parts: Any) -> str:
    """A quick 128-bit hash for telling values apart inside Holdgate. Not part of the contract."""
    return sha256(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]
