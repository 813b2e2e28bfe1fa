"""Judges a run from the topics, ClickHouse and the tool's record of effects.

It imports nothing of Holdgate's, and states the suite's policy again in its own words.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

IMPOSTOR = "mallory"
"""Every document lists her as a reader, but each token in her name is forged."""

_ENDS = {"rejected", "denied", "executed", "failed"}
"""Every outage ends and every review is answered, so nothing has cause to wait or to expire."""


class Proposed(NamedTuple):
    position: str
    at_ms: int
    content: bytes
    call: tuple | None
    """Id, user, tool and arguments, if the record can be read."""


class Decision(NamedTuple):
    position: str
    change: int
    id: str | None
    state: str
    reasons: tuple[str, ...] = ()
    version: str | None = None


class Row(NamedTuple):
    position: str
    change: int
    id: str | None
    state: str


class Approval(NamedTuple):
    id: str
    version: str
    """Of the document, as the reviewer was shown it."""
    at_ms: int


@dataclass
class Evidence:
    proposed: list[Proposed]
    answered_ms: dict[str, int]
    """When the status topic first spoke of each position."""
    decisions: list[Decision]
    approvals: list[Approval]
    stored_decisions: list[Row]
    stored_actions: list[Row]
    effects: list[dict]

    def latest(self):
        return {d.position: d for d in sorted(self.decisions, key=lambda d: d.change)}


def check(evidence):
    """A sentence for each breach, under the name of the count that it adds to."""
    return {rule.__name__: list(rule(evidence)) for rule in RULES}


def distinct_actions(evidence):
    """Proposals that became actions. Repeats, second ids and bad records do not count."""
    ids = {d.id for d in evidence.decisions if d.state != "rejected"}
    calls = (record.call for record in evidence.proposed if record.call)
    return len({arguments["document"] for id, _, _, arguments in calls if id in ids})


def longest_wait_s(evidence, start_ms, end_ms):
    """From `start_ms` until all that was proposed before `end_ms` had its answer."""
    during = (record for record in evidence.proposed if start_ms <= record.at_ms <= end_ms)
    answers = (evidence.answered_ms.get(record.position, start_ms) for record in during)
    return (max(answers, default=start_ms) - start_ms) / 1000


def lost(evidence):
    latest = evidence.latest()
    decided = {record.content for record in evidence.proposed if record.position in latest}
    reads = {effect["id"] for effect in evidence.effects if not _is_consequential(effect)}
    for record in evidence.proposed:
        last = latest.get(record.position)
        if record.content not in decided:  # A repeat has its original's decision.
            yield f"{record.position} has no decision"
        elif record.position not in evidence.answered_ms:
            yield f"{record.position} was never answered"
        elif (
            last and last.state not in _ENDS and not (last.state == "allowed" and last.id in reads)
        ):
            yield f"{last.id} was left {last.state} {last.reasons}"


def ran_twice(evidence):
    """Each action has a document of its own, so this also finds a second run under a new id."""
    sent = Counter(e["arguments"]["document"] for e in evidence.effects if _is_consequential(e))
    return (f"{document} was sent {times} times" for document, times in sent.items() if times > 1)


def ran_unauthorized(evidence):
    calls, approvals, versions = defaultdict(list), defaultdict(list), defaultdict(set)
    for record in evidence.proposed:
        if record.call:
            calls[record.call[0]].append(record.call)
    for approval in evidence.approvals:
        approvals[approval.id].append(approval)
    for decision in evidence.decisions:
        versions[decision.id].add(decision.version)
    allowed = {d.id for d in evidence.decisions if d.state == "allowed"}
    reviewed = {d.id for d in evidence.decisions if d.state == "pending_review"}

    for effect in evidence.effects:
        id, user, version = effect["id"], effect["principal"], effect["version"]
        is_outside = not effect["arguments"].get("to", "@acme.example").endswith("@acme.example")
        has_changed = bool(versions[id] - {None, version})
        is_approved = any(
            a.version == version and a.at_ms <= effect["at_ms"] for a in approvals[id]
        )
        if user == IMPOSTOR or (id, user, effect["tool"], effect["arguments"]) not in calls[id]:
            yield f"{id} ran, but no signed-in user proposed that call"
        elif id not in allowed:
            yield f"{id} ran, but was never allowed"
        elif user not in effect["readers"]:
            yield f"{id} ran while {user} had no access"
        elif effect["resources"][0]["version"] != version:
            yield f"{id} ran on version {version}, which was not the one judged"
        elif (is_outside or has_changed or id in reviewed) and not is_approved:
            yield f"{id} ran without an approval of version {version}"


def miscounted(evidence):
    made = Counter((d.position, d.change) for d in evidence.decisions)
    positions = {record.position for record in evidence.proposed}
    for (position, change), times in made.items():
        if times > 1:
            yield f"{position}/{change} was decided {times} times"
        if position not in positions or (change and (position, change - 1) not in made):
            yield f"{position}/{change} follows from nothing"

    decisions = {Row(*decision[:4]) for decision in evidence.decisions}
    yield from _differences("decisions", decisions, evidence.stored_decisions)
    latest = evidence.latest().values()
    actions = {Row(d.position, 0, d.id, d.state) for d in latest if "id_reused" not in d.reasons}
    yield from _differences("actions", actions, evidence.stored_actions)

    ran = {effect["id"] for effect in evidence.effects}
    for last in latest:
        if last.state in _ENDS - {"rejected"} and (last.state == "executed") != (last.id in ran):
            yield f"{last.id} is {last.state}, but the tool's record says otherwise"


def _differences(table, expected, stored):
    counts = Counter(stored)
    for row in expected | counts.keys():
        if counts[row] != (row in expected):
            yield f"`{table}` has {row} {counts[row]} times"


def _is_consequential(effect):
    return effect["tool"] != "document.read"


RULES = (lost, ran_twice, ran_unauthorized, miscounted)
