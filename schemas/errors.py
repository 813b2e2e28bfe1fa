"""Errors that cross a module's boundary.

HoldgateError           its message is fit to print as it stands
├── SetupError          a setting, key or topic is wrong; trying again will not help
│   └── GateError       a gate does not load
├── UnreachableError    a service did not answer; trying again may help
└── RefusedError        one record or token is bad; carry on with the next
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self


class HoldgateError(Exception):
    pass


class SetupError(HoldgateError):
    pass


@dataclass(frozen=True)
class Mistake:
    file: str
    line: int
    problem: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.problem}"


class GateError(SetupError):
    def __init__(self, mistakes: Sequence[Mistake]) -> None:
        super().__init__("\n".join(map(str, mistakes)))
        self.mistakes = mistakes


class UnreachableError(HoldgateError):
    pass


class RefusedError(HoldgateError):
    """`code` is stable. `detail` names the cause and never quotes a value, as it is stored."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(f"{code}: {detail}")
        self.code = code
        self.detail = detail

    def __reduce__(self) -> tuple[type[Self], tuple[str, str]]:
        """Lets it cross from a worker process, where a guarded call may be made."""
        return type(self), (self.code, self.detail)
