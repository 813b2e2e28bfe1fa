"""A small bank's gate with its facts and its Jev in memory, for driving the pure core."""

import copy
import itertools

import orjson

from holdgate.connectors.gate_folder import gate_from
from holdgate.rules.facts import fact_from, unavailable
from holdgate.schemas import jws
from holdgate.schemas.actions import Action, Key
from holdgate.schemas.events import Allowed, Held, Status
from holdgate.schemas.grants import Grant
from holdgate.schemas.topics import Topic
from holdgate.schemas.updates import Approve, Claim, Command, Report, Sender
from holdgate.schemas.verdicts import Answer, Silence, Verdict
from holdgate.streams.rehearsal import Rehearsal

CONFIG = {
    "name": "bank",
    "tenants": ["acme"],
    "principal": "user",
    "sources": {
        "user": {"file": "-", "attributes": {"active": "boolean"}},
        "account": {"file": "-", "attributes": {"owners": "strings"}, "version": "version"},
    },
    "tools": {
        "pay": {
            "executor": "payer",
            "arguments": {
                "properties": {"account": {"type": "string"}, "amount": {"type": "number"}},
                "required": ["account", "amount"],
            },
            "resources": {"account": "account"},
            "questions": ["risky"],
            "model_sees": {"arguments": ["amount"]},
        },
        "balance": {"consequential": False},
    },
    "questions": {
        "risky": {
            "type": "noul",
            "instructions": "Is it risky?",
            "rules": {
                "risk": {
                    "at_least": 0.7,
                    "uncertain": [0.3, 0.7],
                    "review": "security",
                    "says": ".",
                }
            },
        }
    },
}
POLICY = """
permit (principal, action, resource) when { principal.active };
@id("not_owner") forbid (principal, action, resource is Account)
unless { resource.owners.contains(principal.id) };
@id("large") @review("manager") forbid (principal, action == Action::"pay", resource)
when { context.arguments.amount.greaterThan(decimal("100.0")) };
"""
PAYER = Sender(kind="executor", name="payer")


def merged(base, changes):
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {name: merged(base.get(name), value) for name, value in changes.items()}


def bank_gate(policy=POLICY, **changes):
    config = orjson.dumps(merged(CONFIG, changes)).decode()
    return gate_from({"gate.yaml": config, "policy.cedar": policy})


def now(coroutine):
    """Nothing here really waits, so a coroutine needs no event loop."""
    try:
        while coroutine.send(None) is None:
            pass
    except StopIteration as stop:
        return stop.value
    raise AssertionError("it waited")


def reviewer(name, *roles):
    return Sender(kind="reviewer", name=name, roles=roles)


def payload(token):
    return orjson.loads(jws.b64decode(token.split(".")[1]))


class World:
    def __init__(self, gate=None):
        self.records = {
            "user": {"alice": {"active": True}, "bob": {"active": True}},
            "account": {"main": {"version": 1, "owners": ["alice"]}},
        }
        self.down = set()
        self.risk = 0.0
        """What Jev answers, or None for a timeout."""
        self.prompts = []
        self.outputs = []
        self.core = Rehearsal(gate or bank_gate(), self, self, now_ms=1_000_000)
        self._offsets = itertools.count()

    async def fetch(self, key, wanted):
        sources = self.core.gate.config.sources
        return {
            (name, id): unavailable(name, id, "down")
            if name in self.down
            else fact_from(name, sources[name], id, copy.deepcopy(self.records[name].get(id)))
            for name, id in wanted
        }

    async def ask(self, prompt, **_):
        self.prompts.append(prompt)
        if self.risk is None:
            return Verdict(unanswered=dict.fromkeys(prompt.questions, Silence.TIMEOUT))
        answer = Answer(type="noul", probabilities={"true": self.risk})
        return Verdict(answers=dict.fromkeys(prompt.questions, answer), input_tokens=400)

    @property
    def account(self):
        return self.records["account"]["main"]

    def proposal(self, id="a", amount=10, *, user="alice", tool="pay", conversation=""):
        action = Action(
            key=Key(tenant="acme", principal=user, id=id),
            position=f"0-{next(self._offsets)}-0",
            request="Pay the bill.",
            tool=tool,
            arguments={"account": "main", "amount": amount} if tool == "pay" else {},
        )
        return now(self.core.enrich_proposal(action, conversation=conversation))

    def update(self, event, sender, update):
        """About the action of a held or allowed event."""
        command = Command(at_ms=self.core.now_ms, key=event.key, sender=sender, update=update)
        return now(self.core.enrich_update(command, event.sealed))

    def approval(self, held, sender):
        approve = Approve(
            position=held.position,
            revision=held.revision,
            digest=held.digest or "none",
            reasons=held.reasons,
        )
        return self.update(held, sender, approve)

    def claiming(self, allowed, sender=PAYER):
        return self.update(allowed, sender, Claim(grant_id=Grant(**payload(allowed.grant)).jti))

    def deliver(self, event):
        """Enforces an event and all that it sends back. Returns the last status."""
        return self._follow(self.core.enforce(event))

    def wait(self, seconds):
        return self._follow(self.core.advance(round(seconds * 1000)))

    def _follow(self, outputs):
        self.outputs += outputs
        status = next((m for _, m in reversed(outputs) if isinstance(m, Status)), None)
        for topic, again in outputs:
            if topic is Topic.UPDATES:
                event = now(self.core.enrich_update(again.command, again.sealed))
                status = self.deliver(event) or status
        return status

    def propose(self, *args, **options):
        return self.deliver(self.proposal(*args, **options))

    def approve(self, name="mia", role="manager", id="a"):
        return self.deliver(self.approval(self.held(id), reviewer(name, role)))

    def claim(self, id="a", sender=PAYER):
        return self.deliver(self.claiming(self.allowed(id), sender))

    def report(self, outcome, claim, id="a", sender=PAYER, **details):
        allowed = self.allowed(id)
        grant_id = payload(allowed.grant)["jti"]
        report = Report(grant_id=grant_id, claim=claim, outcome=outcome, **details)
        return self.deliver(self.update(allowed, sender, report))

    def run(self, id="a", outcome="executed"):
        return self.report(outcome, self.claim(id).reply.nonce, id)

    def on(self, topic):
        return [message for where, message in self.outputs if where is topic]

    def held(self, id="a") -> Held:
        return [event for event in self.on(Topic.HELD) if event.id == id][-1]

    def allowed(self, id="a") -> Allowed:
        return [event for event in self.on(Topic.ALLOWED) if event.id == id][-1]

    def states(self, id="a"):
        return [decision.state for decision in self.on(Topic.DECISIONS) if decision.id == id]
