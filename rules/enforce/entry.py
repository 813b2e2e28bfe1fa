"""What the ledger remembers of an action.

This is a stored format. A field may be added with a default; any other change needs a new
`Page.format` and a migration.
"""

from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from holdgate.rules.enforce.turn import Row, Turn
from holdgate.schemas.actions import Key, Resource
from holdgate.schemas.base import JsonObject
from holdgate.schemas.canonical import fingerprint
from holdgate.schemas.evidence import Hold
from holdgate.schemas.states import MAY_HAVE_RUN, UNSETTLED, Reason, State

ACTION = "action:"


@dataclass(slots=True)
class Entry:
    """Each turn reads a copy of its own, so changing one changes nothing until it is saved."""

    key: Key
    position: str
    proposed_at_ms: int
    fingerprint: str
    tool: str
    conversation: str = ""
    traceparent: str = ""

    state: State | None = None
    reasons: tuple[str, ...] = ()
    change: int = -1
    revision: int = 0
    digest: str | None = None
    resources: tuple[Resource, ...] = ()
    # Dropped once nothing can resume the action, since they are most of an entry's size.
    arguments: JsonObject | None = None
    sealed: str = ""

    holds: tuple[Hold, ...] = ()
    approvals: dict[str, tuple[str, ...]] = field(default_factory=dict)
    owner: str = ""
    overdue: bool = False
    needed_a_person: bool = False

    expires_at_ms: int | None = None
    escalate_at_ms: int | None = None
    retry_at_ms: int | None = None
    retries: int = 0

    executor: str = ""
    consequential: bool = True
    grant_id: str = ""
    grant: str = ""
    claim: str = ""
    """The nonce of the one claim that got a go-ahead."""
    effect: str = ""
    """Its row among the possible duplicates."""
    spends: tuple[str, ...] = ()
    """Its rows in budgets."""

    hints: tuple[str, ...] = ()
    labels: dict[str, str] = field(default_factory=dict)
    agreed: dict[str, bool] = field(default_factory=dict)
    note: str = ""
    suggested_arguments: JsonObject | None = None
    result: Any = None

    @property
    def is_settled(self) -> bool:
        is_allowed_read = self.state is State.ALLOWED and not self.consequential
        return self.state not in UNSETTLED or is_allowed_read

    @property
    def may_have_run(self) -> bool:
        """A lookup can be too early for a request that is still on its way."""
        return self.state in MAY_HAVE_RUN or Reason.NOT_FOUND_BY_LOOKUP in self.reasons

    @property
    def due_at_ms(self) -> int | None:
        timers = (self.expires_at_ms, self.escalate_at_ms, self.retry_at_ms)
        return min((at for at in timers if at is not None), default=None)

    def open_holds(self, turn: Turn) -> list[Hold]:
        return [
            hold
            for hold in self.holds
            if len(self.approvals.get(hold.code, ())) < turn.gate.quorum(hold.role)
        ]


_ENTRY = TypeAdapter(Entry)


def row_name(key: Key) -> str:
    return ACTION + fingerprint(key.tenant, key.principal, key.id)


def load(turn: Turn, name: str) -> Entry | None:
    row = turn.read(name)
    return _ENTRY.validate_json(row.body) if row else None


def save(turn: Turn, entry: Entry) -> None:
    body = _ENTRY.serializer.to_json(entry, exclude_defaults=True).decode()
    keep_until_ms = turn.remembered_until_ms if entry.is_settled else None
    turn.writes[row_name(entry.key)] = Row(body, keep_until_ms, entry.due_at_ms)
