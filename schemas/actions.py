"""A proposal as an agent writes it, and the action it becomes once authenticated."""

import zlib
from typing import Annotated

from pydantic import Field

from holdgate.schemas.base import Frozen, JsonObject, Strict

MAX_IDENTIFIER_LENGTH = 256

Identifier = Annotated[
    str, Field(min_length=1, max_length=MAX_IDENTIFIER_LENGTH, pattern=r"^[^\x00-\x1f\x7f]*$")
]


class Retrieved(Strict):
    """Text that someone other than the signed-in user wrote. Always untrusted."""

    source: str = Field(max_length=2048)
    version: str | int | None = None
    text: str
    omitted: bool = False
    """Its text did not fit. If Jev should have seen it, the state counts as too long."""


class Proposal(Strict):
    """One value on the proposed topic."""

    id: Identifier
    session: str = Field(max_length=16384, repr=False)
    request: str = ""
    """The signed-in user's own turns so far."""
    tool: Identifier
    arguments: JsonObject
    retrieved: tuple[Retrieved, ...] | None = None


class Key(Frozen):
    tenant: str
    principal: str
    id: str

    def partition(self, partitions: int) -> int:
        """One principal's actions share a partition, so duplicates and budgets are local."""
        return zlib.crc32(f"{self.tenant}\0{self.principal}".encode()) % partitions


class Resource(Frozen):
    source: str
    id: str
    version: str


class Action(Frozen):
    """An authenticated proposal, without its token and with its arguments normalized."""

    key: Key
    position: str
    request: str | None
    """None unless the session token vouched for it."""
    tool: str
    arguments: JsonObject
    retrieved: tuple[Retrieved, ...] = ()


def position_of(partition: int, offset: int, appended_ms: int) -> str:
    """Names one record on the proposed topic. The time keeps it unique if the topic is remade."""
    return f"{partition}-{offset}-{appended_ms}"
