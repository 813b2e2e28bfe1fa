"""Holdgate's reading of Cedar, against Cedar's own test cases."""

import json

import cedarpy
import pytest

from holdgate.rules.policy import Policies
from holdgate.rules.policy_files import read_policies
from holdgate.schemas.evidence import Ruling
from tests.support.world import World, bank_gate


def policies_in(path):
    mistakes = []
    policies = read_policies({path.name: path.read_text()}, mistakes)
    assert mistakes == []
    return Policies(policies)


def request_of(case):
    nobody = {"type": "Unspecified", "id": "x"}
    request = {part: case[part] or nobody for part in ("principal", "action", "resource")}
    return request | {"context": case["context"]}


def ruling_on(policies, request, entities):
    answer = policies.ask([request], entities)
    return answer if isinstance(answer, Ruling) else policies.ruling(*answer)


def effects_in(root, test_file, requests_key):
    test = json.loads(test_file.read_text())
    schema = (root / test["schema"]).read_text()
    entities = cedarpy.Entities.from_json_str((root / test["entities"]).read_text(), schema)
    policies = policies_in(root / test["policies"])
    return [(c, ruling_on(policies, request_of(c), entities).effect) for c in test[requests_key]]


def test_decisions_match_cedars_integration_tests(shared_data):
    root = shared_data / "cedar" / "v4.10.0"
    results = [
        r for file in root.glob("tests/*/*.json") for r in effects_in(root, file, "requests")
    ]
    assert len(results) == 74
    for case, effect in results:
        assert effect == {"allow": "permit", "deny": "deny"}[case["decision"].lower()], case


def test_each_request_with_an_erroring_policy_is_unavailable(shared_data):
    root = shared_data / "cedar" / "errors" / "v3.3.1"
    results = effects_in(root, root / "tests" / "multi" / "5.json", "queries")
    assert [e == "unavailable" for _, e in results] == [bool(c["errors"]) for c, _ in results]
    assert sum(bool(case["errors"]) for case, _ in results) == 2


@pytest.mark.parametrize("sample", ["sample10", "sample2"])
def test_an_error_is_unavailable_whether_cedar_allows_or_denies(shared_data, sample):
    folder = shared_data / "cedar" / "errors" / "cli" / sample
    (case,) = json.loads(next(folder.glob("tests-*.json")).read_text())
    entities = cedarpy.Entities.from_json_str(json.dumps(case["entities"]))
    ruling = ruling_on(policies_in(folder / "policy.cedar"), case["request"], entities)
    assert (ruling.effect, ruling.reasons) == ("unavailable", ("policy_error",))


@pytest.mark.parametrize(
    "condition",
    [
        'context.arguments == {account: "main", amount: decimal("10.0")}',
        '(if true then context.arguments else context.arguments).account == "main"',
        'context has arguments.account && context["arguments"]["account"] == "main"',
        'context.resources.account.owners.contains("alice")',
        'context.request like "pay the*"',
        "context.provenance.account.on_record && !context.provenance.account.in_request",
        'action in Action::"consequential" && context.tenant == "acme"',
    ],
)
def test_a_policy_sees_all_that_it_reads_however_it_reads_it(condition):
    policy = f'permit (principal, action == Action::"pay", resource) when {{ {condition} }};'
    assert World(bank_gate(policy)).propose().state == "allowed"


def test_an_id_with_cedar_syntax_in_it_stays_an_id():
    world = World()
    name = 'x", User::"alice'
    world.records["user"][name] = {"active": True}
    assert world.propose(user=name).reasons == ("not_owner",)
