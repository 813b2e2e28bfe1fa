"""A gate that has answered other calls rules exactly as one that has answered none."""

import random

import pytest

from holdgate.rules import policy, policy_memo
from holdgate.rules.facts import fact_from
from holdgate.schemas.actions import Key
from holdgate.schemas.evidence import Evidence, Provenance
from tests.support.world import bank_gate

SOURCES = {
    "user": {"attributes": {"active": "boolean", "level": "integer?", "groups": "strings"}},
    "account": {"attributes": {"owners": "strings", "level": "integer", "groups": "strings"}},
}
PAY = {
    "arguments": {"properties": {"also": {"type": "string"}, "payee": {"type": "string"}}},
    "resources": {"also": "account", "payee": "user"},
}
PAYING = 'action == Action::"pay"'
ANY = f"(principal, {PAYING}, resource is Account)"
WAYS_TO_READ = [
    f"{ANY} when {{ principal.active }}",
    f"{ANY} when {{ principal has level }}",
    f"{ANY} when {{ principal has level && principal.level < resource.level }}",
    f"{ANY} when {{ resource.owners.contains(principal.id) }}",
    f'{ANY} when {{ principal in Group::"night" }}',
    f'{ANY} when {{ resource == Account::"main" }}',
    f"{ANY} when {{ (if principal.active then resource else resource).level > 1 }}",
    f"{ANY} when {{ {{record: resource}}.record.level > 1 }}",
    f"{ANY} when {{ context.resources.account.level > resource.level }}",
    f"{ANY} when {{ (if true then context else context).resources.account.level > 1 }}",
    f'{ANY} when {{ Account::"spare".level > 1 }}',
    f'{ANY} when {{ Account::"spare" in Group::"night" }}',
    f'{ANY} when {{ context.arguments.amount.greaterThan(decimal("1.5")) }}',
    f"{ANY} when {{ context.arguments has also }}",
    f"{ANY} when {{ context has resources.payee.level && context.resources.payee.level > 1 }}",
    f'{ANY} when {{ [principal].contains(User::"bob") }}',
    f'{ANY} when {{ User::"bob" has level }}',
    f"(principal, {PAYING}, resource) when {{ resource in principal }}",
    f'{ANY} when {{ context.tenant == "acme" }}',
    f'{ANY} when {{ context.request like "*now" }}',
    f'{ANY} when {{ context.provenance.resources.values.contains("spare") }}',
    f"{ANY} when {{ resource.level * 9223372036854775807 > 0 }}",
    f"(principal, {PAYING}, resource is User)",
    f'(principal == User::"alice", {PAYING}, resource)',
    f'(principal in Group::"night", {PAYING}, resource)',
    f'(principal, {PAYING}, resource == Account::"spare")',
    f'(principal, {PAYING}, resource is Account in Group::"night")',
]


def gate_forbidding(what):
    text = f"permit (principal, action, resource);\nforbid {what};"
    return bank_gate(text, sources=SOURCES, tools={"pay": PAY})


def random_call(draw, sources):
    def fact(source, id, **record):
        record["groups"] = draw.choice(([], ["night"]))
        return fact_from(source, sources[source], id, record)

    user, account = draw.choice(("alice", "bob")), draw.choice(("main", "spare"))
    arguments = {"account": account, "amount": draw.choice((1, 2))}
    arguments |= draw.choice(({}, {"also": "spare"}, {"payee": user}))
    named = [(name, id) for name, id in arguments.items() if name != "amount"]
    accounts = [
        fact("account", id, version=1, level=draw.choice((1, 2)), owners=draw.choice(([], ["bob"])))
        for id in sorted({id for _, id in named} - {user})
    ]
    principal = fact("user", user, active=draw.random() < 0.5, level=draw.choice((None, 1, 2)))
    evidence = Evidence(
        request="Pay the bill that came on Monday, and the one that came the day after, "
        + draw.choice(("now", "never")),
        arguments=arguments,
        facts=(principal, *accounts),
        provenance=[Provenance(argument=name, role="resource", value=id) for name, id in named],
    )
    return Key(tenant=draw.choice(("acme", "other")), principal=user, id="a"), evidence


def rulings(gate, count=300):
    draw = random.Random(0)
    calls = (random_call(draw, gate.config.sources) for _ in range(count))
    return [gate.tools["pay"].policy.rule_on(*call) for call in calls]


@pytest.mark.parametrize("what", WAYS_TO_READ)
def test_a_remembered_answer_is_the_one_cedar_would_give(what, monkeypatch):
    remembering = rulings(gate_forbidding(what))
    monkeypatch.setattr(policy_memo.PolicyMemo, "recall", lambda *_: None)
    assert remembering == rulings(gate_forbidding(what))
    assert len({ruling.effect for ruling in remembering}) > 1


def test_cedar_is_asked_once_for_each_value_that_a_policy_meets(monkeypatch):
    asked, ask = [], policy.Policies.ask
    monkeypatch.setattr(policy.Policies, "ask", lambda *call: asked.append(1) or ask(*call))
    rulings(gate_forbidding(WAYS_TO_READ[0]))
    assert 2 <= len(asked) <= 4  # Active or not, for two types of resource.
