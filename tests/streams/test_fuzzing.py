"""No record makes intake fail in a way that it has no name for."""

import asyncio
import json
import time
from functools import reduce

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from holdgate import SessionSigner, Settings
from holdgate.connectors.gate_folder import load_gate
from holdgate.connectors.keys import Keys, names_for
from holdgate.connectors.runtime import Runtime
from holdgate.schemas.enriched import Enriched
from holdgate.schemas.jws import b64encode
from holdgate.schemas.topics import MAX_RECORD_BYTES, Topic
from holdgate.streams.enricher import Enricher
from holdgate.streams.intake import Record
from tests.support.world import World

GATE = """
name: fuzz
tenants: [acme]
principal: user
sources:
  user: {file: records.json}
tools:
  send:
    arguments:
      properties:
        to: {type: array, items: {type: string}}
        url: {type: string}
        path: {type: string}
        amount: {type: number}
        count: {type: integer}
        user: {type: [string, integer]}
        secret: {}
        anything: {}
        notes: {}
    normalize: {to: email, url: url, path: path}
    destinations: {to: user, url: null}
    resources: {user: user}
    traced: [anything]
    sensitive: [secret]
    questions: [beyond_request]
    model_sees: {arguments: [to, anything], retrieved: ["*"]}
budgets:
  spending: {tools: [send], sum: amount, limit: 100, window: 1h}
"""
POLICY = """
permit (principal, action, resource) when { context.arguments == context.arguments };
@review("r") forbid (principal, action, resource) unless { context.provenance.links.trusted };
"""
ENRICHED = TypeAdapter(Enriched)
ARGUMENTS = ["to", "url", "path", "amount", "count", "user", "secret", "anything"]
text = st.text() | st.sampled_from(
    ["alice", "a@b.example", "https://\u0430.example/..", "\ud800", "a@."]
)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3),
    max_leaves=6,
)
fuzz = settings(max_examples=400, deadline=None, suppress_health_check=list(HealthCheck))


@pytest.fixture(scope="module")
def intake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate")
    for name, content in (
        ("gate.yaml", GATE),
        ("p.cedar", POLICY),
        ("records.json", '{"alice": {}}'),
    ):
        (folder / name).write_text(content)
    gate, keys = load_gate(folder), Keys(folder)
    for name in names_for(gate.config):
        keys.ensure(name)
    world = World(gate)
    world.core.now_ms = at_ms = round(time.time() * 1000)
    enricher = Enricher(
        gate, Runtime(Settings(), keys, folder, lambda: gate, 1), None, world, lambda: at_ms
    )
    session = SessionSigner(folder).sign(user="alice", tenant="acme", request="Mail a@b.example.")

    def take(read, value):
        result = runner.run(read(enricher, Record("topic", 0, 0, at_ms, value), lambda: None))
        world.core.ledger.clear()
        assert not result or len(result.value) < MAX_RECORD_BYTES
        outputs = result and world.core.enforce(ENRICHED.validate_json(result.value))
        return [(topic, json.loads(message.to_bytes())) for topic, message in outputs or ()]

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        yield take, {"id": "a", "session": session, "request": "Mail a@b.example.", "tool": "send"}


def check_is_decided(take, value):
    (decision,) = [m for topic, m in take(Enricher.proposal, value) if topic is Topic.DECISIONS]
    assert not {"internal_error", "policy_error"} & set(decision["reasons"]), decision
    return decision


@fuzz
@given(arguments=st.dictionaries(st.sampled_from(ARGUMENTS), values, max_size=2), retrieved=text)
def test_any_arguments_get_a_decision(intake, arguments, retrieved):
    take, proposal = intake
    proposal = proposal | {
        "arguments": arguments,
        "retrieved": [{"source": retrieved, "text": retrieved}],
    }
    check_is_decided(take, json.dumps(proposal).encode())


@fuzz
@given(
    changes=st.dictionaries(
        st.sampled_from(["id", "session", "request", "tool", "retrieved"]) | text, values
    )
)
def test_any_fields_get_a_decision(intake, changes):
    take, proposal = intake
    check_is_decided(take, json.dumps(proposal | {"arguments": {}} | changes).encode())


@fuzz
@given(at=st.integers(0, 700), cut=st.integers(0, 8), spliced=st.binary(max_size=8))
def test_any_bytes_get_a_decision(intake, at, cut, spliced):
    take, proposal = intake
    value = json.dumps(proposal | {"arguments": {"to": ["a@b.example"], "amount": 1.5}}).encode()
    check_is_decided(take, value[:at] + spliced + value[at + cut :])


@fuzz
@given(
    kind=st.sampled_from(["cancel", "claim", "report", "approve", "propose", "retry"]),
    fields=st.dictionaries(st.sampled_from(["grant_id", "outcome", "result", "nonce"]), values),
    outer=st.dictionaries(
        st.sampled_from(["signed", "sealed", "session", "id"]), values, max_size=1
    ),
)
def test_no_update_changes_anything_or_raises(intake, caplog, kind, fields, outer):
    take, proposal = intake
    update = {"session": proposal["session"], "id": "a", "update": {"kind": kind, **fields}}
    for value in (update | outer, outer):
        outputs = take(Enricher.update, json.dumps(value).encode())
        assert {topic for topic, _ in outputs} <= {Topic.STATUS}
    assert not [record for record in caplog.records if record.exc_info]


@fuzz
@given(
    header=st.dictionaries(st.sampled_from(["alg", "kid", "crit", "b64"]), values),
    claims=st.dictionaries(st.sampled_from(["sub", "tenant"]), values),
)
@example(header={"crit": ["\ud800"]}, claims={})
@example(header={}, claims={"sub": "\ud800", "tenant": "acme"})
def test_any_token_gets_a_decision(intake, header, claims):
    take, proposal = intake
    parts = [b64encode(json.dumps(part).encode()) for part in ({"alg": "EdDSA"} | header, claims)]
    value = json.dumps(proposal | {"arguments": {}, "session": ".".join([*parts, "AAAA"])})
    assert check_is_decided(take, value.encode())["reasons"] == ["bad_session"]


LINKS = " ".join(f"https://{number}.example" for number in range(495))


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"notes": {"k" * 8000: LINKS}}, "too_large"),
        (
            {"notes": reduce(lambda inner, _: {"\U0001f600" * 256: inner}, range(25), LINKS)},
            "too_large",
        ),
        ({"secret": [f"secret-{number}" for number in range(101)]}, "too_many_values"),
    ],
    ids=["a long key", "a long path", "many secrets"],
)
def test_a_small_proposal_that_would_cost_too_much_is_refused(intake, arguments, reason):
    take, proposal = intake
    value = json.dumps(proposal | {"arguments": arguments}).encode()
    assert check_is_decided(take, value)["reasons"] == [reason]
