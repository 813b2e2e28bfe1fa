"""Decisions as Enforce writes them, for tests of what comes after it."""

import time

from holdgate.connectors.keys import GRANT, STAGE, Keys
from holdgate.schemas.decisions import Checkpoint, Decision, Link, chain_hash
from holdgate.schemas.jws import TokenType

NOW_MS = int(time.time() * 1000)


def decision(number, change=0, *, proposed_at_ms=NOW_MS, **fields):
    defaults = {
        "position": f"0-{number}-{proposed_at_ms}",
        "at_ms": proposed_at_ms + 10 * (change + 1),
        "cause": "propose",
        "id": f"call-{number}",
        "tenant": "acme",
        "principal": "alice",
        "tool": "email.send",
        "state": "allowed",
        "gate_version": "g1",
    }
    return Decision(change=change, proposed_at_ms=proposed_at_ms, **defaults | fields)


def too_old(number, **fields):
    """What an offset reset far into the past makes of a proposal that was already decided."""
    late = {"state": "rejected", "reasons": ["too_old"], "at_ms": NOW_MS + 60_000}
    return decision(number, **late | fields)


def make_keys(settings):
    keys = Keys(settings.keys_folder)
    keys.ensure(STAGE)
    keys.ensure(GRANT)
    return keys


class Chain:
    def __init__(self, partition=0):
        self.partition = partition
        self.length = 0
        self.hash = ""

    def add(self, *decisions):
        records = []
        for unlinked in decisions:
            self.length += 1
            link = Link(partition=self.partition, sequence=self.length, previous=self.hash)
            records.append(unlinked.model_copy(update={"link": link}).to_bytes())
            self.hash = chain_hash(records[-1])
        return records

    def checkpoint(self, settings, keys, at_ms=NOW_MS):
        head = Checkpoint(
            iss=settings.prefix,
            partition=self.partition,
            sequence=self.length,
            hash=self.hash,
            at_ms=at_ms,
        )
        return head, keys.signer(GRANT)(TokenType.CHECKPOINT, head)
