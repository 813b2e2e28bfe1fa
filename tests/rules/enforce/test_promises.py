"""Promises 1, 3, 4 and 5 under events that are duplicated, reordered and late."""

from collections import Counter

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from holdgate.schemas.actions import Resource
from holdgate.schemas.canonical import digest_of
from holdgate.schemas.topics import Topic
from holdgate.schemas.updates import Cancel, Report, Sender
from tests.support.world import PAYER, World, bank_gate, now, payload, reviewer

GATE = bank_gate()
FRESH_MS = GATE.config.timing.fresh_ms
REVIEWERS = [
    reviewer("mia", "manager", "security", "reviewer"),
    reviewer("sam", "security"),
    reviewer("alice", "manager", "security", "reviewer"),
]
recent = st.integers(0, 3)
# Mostly at once, so that actions get far. Any event may also come again at any later step.
delivery = st.sampled_from(["at once", "at once", "at once", "late", "not yet"])


def pick(items, back):
    return items[-1 - back % len(items)]


class Pipeline(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = World(GATE)
        self.enriched = []
        """Each event beside what was true when it was enriched, noted apart from the code."""
        self.approved = set()
        self.go_aheads = Counter()

    def enrich(self, enriched, deliver):
        world = self.world
        truth = {
            "at_ms": world.core.now_ms,
            "version": str(world.account["version"]),
            "permitted": "alice" in world.account["owners"] and not world.down,
        }
        self.enriched.append((enriched, truth))
        if deliver == "late":
            self.pass_time(11)
        if deliver != "not yet":
            self.deliver(0)

    @initialize()
    def start_with_one_allowed_and_one_held(self):
        self.propose("a", 10, deliver="at once")
        self.propose("b", 500, deliver="at once")

    @rule(id=st.sampled_from("abc"), amount=st.sampled_from([10, 11, 500]), deliver=delivery)
    def propose(self, id, amount, deliver):
        self.enrich(self.world.proposal(id, amount), deliver)

    @rule(back=recent, who=st.sampled_from(REVIEWERS), deliver=delivery)
    def approve(self, back, who, deliver):
        held = pick(self.world.on(Topic.HELD), back)
        if who.name != "alice" and "manager" in who.roles:
            self.approved.update((held.position, held.digest, reason) for reason in held.reasons)
        self.enrich(self.world.approval(held, who), deliver)

    @rule(back=recent, deliver=delivery)
    def claim(self, back, deliver):
        self.enrich(self.world.claiming(pick(self.world.on(Topic.ALLOWED), back)), deliver)

    @precondition(lambda self: self.go_aheads)
    @rule(back=recent, outcome=st.sampled_from(["executed", "failed", "unknown"]), deliver=delivery)
    def report(self, back, outcome, deliver):
        status = pick(
            [s for s in self.world.on(Topic.STATUS) if s.reply and s.reply.go_ahead], back
        )
        grant_id = payload(status.reply.go_ahead)["grant_id"]
        report = Report(grant_id=grant_id, claim=status.reply.nonce, outcome=outcome)
        self.enrich(self.world.update(self.world.allowed(status.id), PAYER, report), deliver)

    @rule(back=recent)
    def cancel_later(self, back):
        allowed = pick(self.world.on(Topic.ALLOWED), back)
        self.enrich(
            self.world.update(allowed, Sender(kind="requester"), Cancel()), deliver="not yet"
        )

    @precondition(lambda self: self.world.on(Topic.UPDATES))
    @rule(back=recent, deliver=delivery)
    def enrich_what_was_sent_back(self, back, deliver):
        again = pick(self.world.on(Topic.UPDATES), back)
        self.enrich(now(self.world.core.enrich_update(again.command, again.sealed)), deliver)

    @rule(
        change=st.sampled_from(["version", "revoke", "outage", "risky", "silent", "heal", "heal"])
    )
    def change_the_world(self, change):
        world = self.world
        world.account["version"] += change == "version"
        world.account["owners"] = [] if change == "revoke" else ["alice"]
        world.down = {"account"} if change == "outage" else set()
        world.risk = {"risky": 0.9, "silent": None}.get(change, 0.0)

    @rule(seconds=st.sampled_from([1, 3, 11, 61, 301, 3601]))
    def pass_time(self, seconds):
        outputs = self.world.core.advance(seconds * 1000)
        self.world.outputs += outputs
        assert not [topic for topic, _ in outputs if topic is Topic.ALLOWED]

    @rule(back=st.integers(0, 20))
    def deliver(self, back):
        enriched, truth = pick(self.enriched, back)
        outputs = self.world.core.enforce(enriched)
        self.world.outputs += outputs
        for topic, message in outputs:
            if topic is Topic.ALLOWED:
                self.check_permission(message, payload(message.grant), truth)
            elif topic is Topic.STATUS and message.reply and message.reply.go_ahead:
                go_ahead = payload(message.reply.go_ahead)
                allowed = self.world.allowed(message.id)
                assert go_ahead["grant_id"] == payload(allowed.grant)["jti"]
                assert go_ahead["nonce"] == enriched.command.update.nonce
                self.check_permission(allowed, go_ahead, truth)
                self.go_aheads[message.position] += 1

    def check_permission(self, allowed, token, truth):
        position = payload(allowed.grant)["jti"].partition("/")[0]
        # Promise 1: whatever Jev said, policy permitted, with the approval that it asks for.
        assert truth["permitted"]
        if allowed.arguments["amount"] > 100:
            assert (position, token["digest"], "large") in self.approved
        # Promise 3: it is bound to these arguments and to the version that was read.
        resources = [Resource(source="account", id="main", version=truth["version"])]
        assert token["digest"] == digest_of(allowed.key, "pay", allowed.arguments, resources)
        # Promise 4: that reading was a moment ago.
        assert self.world.core.now_ms - truth["at_ms"] <= FRESH_MS

    @invariant()
    def nothing_goes_ahead_twice(self):
        assert set(self.go_aheads.values()) <= {1}

    @invariant()
    def decisions_are_numbered_once_and_an_end_is_final(self):
        last = {}
        for decision in self.world.on(Topic.DECISIONS):
            before = last.get(decision.position)
            assert decision.change == (before.change + 1 if before else 0)
            assert not before or before.state in (
                "pending_review",
                "unavailable",
                "allowed",
                "executing",
                "outcome_unknown",
            )
            last[decision.position] = decision


TestPromises = Pipeline.TestCase
TestPromises.settings = settings(
    max_examples=300,
    stateful_step_count=60,
    deadline=None,
    derandomize=True,
    suppress_health_check=list(HealthCheck),
)
