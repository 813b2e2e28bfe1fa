"""The least that each part of a deployment needs: its Kafka permissions and its keys."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from holdgate.connectors.keys import CONSOLE, EXECUTOR_PREFIX, GRANT, SESSION, STAGE
from holdgate.infra.stage_names import STAGES
from holdgate.schemas.topics import Topic


@dataclass(frozen=True)
class Access:
    reads: tuple[Topic, ...] = ()
    writes: tuple[Topic, ...] = ()
    group: str | None = None
    """What the names of its consumer groups begin with, after the prefix."""
    private_keys: tuple[str, ...] = ()
    """Every part may have all the public ones."""


_CALLER = Access(reads=(Topic.STATUS,), writes=(Topic.PROPOSED, Topic.UPDATES))

ACCESS = {
    "agent": _CALLER,
    "sign-in": Access(private_keys=(SESSION,)),
    "api": _CALLER,
    "enrich": Access((Topic.PROPOSED, Topic.UPDATES), (Topic.ENRICHED,), "enrich", (STAGE,)),
    "enforce": Access(
        (Topic.ENRICHED, Topic.LEDGER),
        tuple(t for t in Topic if t not in (Topic.PROPOSED, Topic.ENRICHED, Topic.OBSERVATIONS)),
        "enforce",
        (STAGE, GRANT),
    ),
    "record": Access(
        (Topic.DECISIONS, Topic.CHECKPOINTS, Topic.OBSERVATIONS), (), "record", (STAGE,)
    ),
    "execute": Access(
        (Topic.ALLOWED, Topic.STATUS), (Topic.UPDATES,), "executor.", (f"{EXECUTOR_PREFIX}*",)
    ),
    "console": Access(
        (Topic.REVIEWS, Topic.STATUS), (Topic.UPDATES, Topic.OBSERVATIONS), None, (STAGE, CONSOLE)
    ),
    "notify": Access((Topic.REVIEWS,), (), "notify", (STAGE,)),
    "judge": Access((Topic.DECISIONS,), (Topic.OBSERVATIONS,), "judge", (STAGE,)),
    "operator": Access(
        (Topic.DECISIONS, Topic.REVIEWS, Topic.CHECKPOINTS),
        (Topic.UPDATES,),
        None,
        (STAGE, CONSOLE),
    ),
}


class Acl(NamedTuple):
    operation: str
    resource: str
    name: str
    pattern: str = "literal"


def acls_for(part: str, prefix: str) -> Iterator[Acl]:
    access = ACCESS[part]
    yield from (Acl("Read", "topic", topic.under(prefix)) for topic in access.reads)
    yield from (Acl("Write", "topic", topic.under(prefix)) for topic in access.writes)
    if access.group:
        yield Acl("Read", "group", f"{prefix}.{access.group}", "prefixed")
    if part in STAGES or part == "operator":
        # Each checks the topics' settings before it starts.
        yield Acl("DescribeConfigs", "topic", f"{prefix}.", "prefixed")
        yield Acl("Describe", "topic", f"{prefix}.", "prefixed")
    if part == "enforce":
        yield Acl("Write", "transactional-id", f"{prefix}.enforce-", "prefixed")
        yield Acl("Delete", "topic", Topic.LEDGER.under(prefix))
    if part == "operator":
        yield Acl("Describe", "group", f"{prefix}.", "prefixed")
