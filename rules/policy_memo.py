"""Remembers whether each policy applied, by the exact values that it read.

Cedar takes longer to parse its inputs than any other step of a decision takes, and most policies
meet the same few values again and again. Facts are still read afresh: they are the key.
"""

from collections.abc import Hashable, Iterator, Sequence
from hashlib import sha256
from operator import itemgetter
from typing import Any, Literal, get_args

import orjson

from holdgate.rules.policy_files import Policy
from holdgate.rules.selectors import strings_in

_MAX_REMEMBERED = 4096
_LONGEST_VALUE = 64

Input = Literal["principal", "resource", "context", "entities"]
Values = tuple[Hashable, ...]
Applied = tuple[bool, ...]
"""For each policy in turn, whether it applies to one request."""


class PolicyMemo:
    """For one tool, so the action never varies."""

    def __init__(self, policies: Sequence[Policy], record_types: set[str]) -> None:
        reads = [set(_reads(policy, record_types)) for policy in policies]
        self._paths = {
            name: sorted({path[1:] for paths in reads for path in paths if path[0] == name})
            for name in get_args(Input)
        }
        order = [(name, *path) for name, paths in self._paths.items() for path in paths]
        self._memos: list[tuple[itemgetter[Any], dict[Any, bool]]] = [
            (itemgetter(*map(order.index, paths)), {}) for paths in reads
        ]

    def values(self, name: Input, as_cedar_gets_it: Any) -> Values:
        """What the policies read of one input. A request's are all four, in `Input`'s order."""
        return tuple([_value_at(path, as_cedar_gets_it) for path in self._paths[name]])

    def recall(self, values: Values) -> Applied | None:
        try:
            return tuple([known[key(values)] for key, known in self._memos])
        except KeyError:
            return None

    def remember(self, values: Values, applied: Applied) -> None:
        for (key, known), applies in zip(self._memos, applied, strict=True):
            if len(known) >= _MAX_REMEMBERED:
                known.clear()
            known[key(values)] = applies


def _value_at(path: tuple[str, ...], value: Any) -> Hashable:
    for step in path:
        if type(value) is not dict or step not in value:
            return ("lacks", step)
        value = value[step]
    written = orjson.dumps(value)
    # Decoded, because orjson's own bytes keep their whole buffer of several kilobytes.
    return written.decode() if len(written) <= _LONGEST_VALUE else sha256(written).digest()


def _reads(policy: Policy, record_types: set[str]) -> Iterator[tuple[str, ...]]:
    """Paths into the inputs that cover all that the policy's answer can depend on."""
    yield ("resource", "uid", "type")  # All that `is` needs. The principal's type never varies.
    for name in ("principal", "resource"):
        scope = policy.tree[name]
        if scope["op"] != "All" and (scope["op"] != "is" or "in" in scope):
            yield (name,)
    for name, *path in policy.paths_read():
        if name == "context":
            yield (name, *path)
            if path[:1] in ([], ["resources"]):  # These refer to records, and so reach into them.
                yield ("entities",)
        elif name != "action":
            yield (name, "attrs", path[0]) if path else (name,)
    # A record can also be reached by its name, as in `Ticket::"7".closed`.
    if any(text in record_types for _, text in strings_in(policy.tree["conditions"])):
        yield ("entities",)
