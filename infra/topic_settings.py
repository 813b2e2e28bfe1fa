"""The settings that each topic needs, and what goes wrong without them."""

from collections.abc import Iterator, Mapping

from holdgate.schemas.base import DAY_MS
from holdgate.schemas.topics import MAX_RECORD_BYTES, Topic

LONG_RETENTION_DAYS = 35
"""For what must outlast the longest hold, which is 30 days."""

_KEPT_LONG = (Topic.HELD, Topic.REVIEWS, Topic.DECISIONS, Topic.OBSERVATIONS, Topic.CHECKPOINTS)
_UNLIMITED = -1
_RETENTION_MS = {
    **dict.fromkeys(Topic, 7 * DAY_MS),
    **dict.fromkeys(_KEPT_LONG, LONG_RETENTION_DAYS * DAY_MS),
    Topic.LEDGER: _UNLIMITED,  # Enforce trims it, once it has copied the live entries forward.
}


def replication_for(brokers: int) -> tuple[int, int]:
    """How many replicas a partition gets, and how many of them must acknowledge a write."""
    return min(brokers, 3), min(brokers, 2)


def topic_config(topic: Topic, in_sync: int) -> dict[str, str]:
    """Each setting is given, so that none is left to the cluster's defaults."""
    return {
        "cleanup.policy": "delete",
        # On the proposed topic too, so that an oversized proposal gets a recorded refusal.
        "max.message.bytes": str(MAX_RECORD_BYTES),
        "message.timestamp.type": "LogAppendTime",
        "min.insync.replicas": str(in_sync),
        "retention.bytes": str(_UNLIMITED),
        "retention.ms": str(_RETENTION_MS[topic]),
        "unclean.leader.election.enable": "false",
    }


def unsafe_settings(topic: Topic, config: Mapping[str, str], replicas: int) -> Iterator[str]:
    """A sentence and a remedy for each setting in `config` that would break a promise."""
    _, in_sync = replication_for(replicas)
    wanted = topic_config(topic, in_sync)

    def differs(name: str) -> bool:
        return config[name] != wanted[name]

    def too_low(name: str) -> bool:
        return _amount(config[name]) < _amount(wanted[name])

    loss = (
        "lets Kafka forget that an action ran (promise 5)"
        if topic is Topic.LEDGER
        else "may delete records that are still needed (promise 7)"
    )
    checks = (
        ("cleanup.policy", differs, "lets any writer erase a record (promise 7)"),
        ("max.message.bytes", too_low, "leaves no room for the largest record (promise 7)"),
        ("message.timestamp.type", differs, "lets a writer backdate an expired token (promise 2)"),
        ("min.insync.replicas", too_low, "acknowledges writes that one broker holds (promise 5)"),
        ("retention.bytes", too_low, loss),
        ("retention.ms", too_low, loss),
        ("unclean.leader.election.enable", differs, "can undo acknowledged writes (promise 5)"),
    )
    for name, is_unsafe, harm in checks:
        if is_unsafe(name):
            yield f"{name}={config[name]} {harm}. Set it to {wanted[name]}."


def _amount(value: str) -> float:
    return float("inf") if int(value) < 0 else int(value)
