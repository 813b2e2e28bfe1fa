"""What facts and Cedar say about a call."""

from collections.abc import Sequence

import cedarpy
import orjson

from holdgate.rules import cedar_inputs, cedar_schema
from holdgate.rules.policy_files import Policy
from holdgate.rules.selectors import strings_in
from holdgate.rules.shapes import Shape
from holdgate.schemas.actions import Key
from holdgate.schemas.base import JsonObject
from holdgate.schemas.evidence import Evidence, Fact, Hold, Ruling
from holdgate.schemas.gate import GateConfig
from holdgate.schemas.states import Reason

_PERMIT = Ruling(effect="permit")


class Policies:
    """A set of policies, read the way Holdgate reads them: no error is ever skipped."""

    def __init__(self, policies: Sequence[Policy]) -> None:
        self._by_id = {f"policy{number}": policy for number, policy in enumerate(policies)}
        self._all = _policy_set(self._by_id)
        self._without_reviews = _policy_set({i: p for i, p in self._by_id.items() if not p.review})

    def evaluate(self, requests: list[JsonObject], entities: cedarpy.Entities) -> Ruling:
        """Every request must be allowed."""
        results = cedarpy.is_authorized_batch(requests, self._all, entities)
        if any(r.diagnostics.errors or r.decision is cedarpy.Decision.NoDecision for r in results):
            return self._error(results)
        if all(result.allowed for result in results):
            return _PERMIT

        ids = {id for result in results if not result.allowed for id in result.diagnostics.reasons}
        forbids = [policy for id, policy in self._by_id.items() if id in ids]
        if final := {policy.code: None for policy in forbids if not policy.review}:
            return Ruling(effect="deny", reasons=tuple(final))
        # Cedar names only the forbids. Whether anything permits the call is a second question.
        results = cedarpy.is_authorized_batch(requests, self._without_reviews, entities)
        if not all(result.allowed for result in results):
            return Ruling(effect="deny", reasons=(Reason.NOT_PERMITTED,))
        holds = {Hold(code=policy.code, role=policy.review or ""): None for policy in forbids}
        return Ruling(effect="permit", holds=tuple(holds))

    def _error(self, results: list[cedarpy.AuthzResult]) -> Ruling:
        # Cedar's messages quote values, so only the policies are named.
        messages = " ".join(error for result in results for error in result.diagnostics.errors)
        failed = [policy.code for id, policy in self._by_id.items() if f"`{id}`" in messages]
        detail = f"error in {', '.join(failed) or 'the inputs'}"
        return Ruling(effect="unavailable", reasons=(Reason.POLICY_ERROR,), detail=detail)


def _policy_set(policies: dict[str, Policy]) -> cedarpy.PolicySet:
    trees = {id: policy.tree for id, policy in policies.items()}
    document = {"staticPolicies": trees, "templates": {}, "templateLinks": []}
    return cedarpy.PolicySet.from_json_str(orjson.dumps(document).decode())


class ToolPolicy:
    """Cedar is asked once for each resource that a call names, or once if it names none."""

    def __init__(self, config: GateConfig, name: str, shape: Shape, all_policies: list[Policy]):
        tool = config.tools[name]
        group = cedar_schema.action_group(tool)
        policies = [policy for policy in all_policies if policy.covers(name, group)]
        paths = {path for policy in policies for path in policy.paths_read()}
        self._config = config
        self._name = name
        self._policies = Policies(policies)
        self._context = cedar_inputs.ContextBuilder(tool, shape, paths)
        self._action = {"type": "Action", "id": name}
        # Cedar spends longer parsing than deciding, so it gets nothing that no policy names.
        self._named = {text for policy in policies for _, text in strings_in(policy.tree)}
        self._takes_whole_context = ("context",) in paths
        action = {"uid": self._action, "attrs": {}, "parents": [{"type": "Action", "id": group}]}
        self._action_entities = [orjson.dumps(action)] if group in self._named else []
        self._entities: dict[tuple[str, str], tuple[Fact, bytes]] = {}

    @property
    def arguments_read(self) -> set[str]:
        return set(self._context.arguments.properties)

    def rule_on(self, key: Key, evidence: Evidence) -> Ruling:
        config = self._config
        sources = config.tools[self._name].resources
        resources = tuple(
            {
                (sources[p.argument], p.value): None
                for p in evidence.provenance
                if p.role == "resource"
            }
        )
        principal = (config.principal, key.principal)
        facts = {(fact.source, fact.id): fact for fact in evidence.facts}
        if obstacle := _obstacle(facts, principal, resources):
            return obstacle

        context = self._context.context(key.tenant, evidence)
        if not self._takes_whole_context:
            context = {name: value for name, value in context.items() if name in self._named}
        request = {
            "principal": cedar_inputs.uid(*principal),
            "action": self._action,
            "context": orjson.dumps(context).decode(),
        }
        requests = [request | {"resource": cedar_inputs.uid(*resource)} for resource in resources]
        if not requests:
            requests = [request | {"resource": {"type": cedar_schema.TOOL, "id": self._name}}]
        entities = [self._entity(facts[name]) for name in {principal, *resources}]
        as_json = b"[%s]" % b",".join(entities + self._action_entities)
        return self._policies.evaluate(requests, cedarpy.Entities.from_json_str(as_json.decode()))

    def _entity(self, fact: Fact) -> bytes:
        name = (fact.source, fact.id)
        if (known := self._entities.get(name)) and known[0] is fact:
            return known[1]
        entity = cedar_inputs.entity(fact, self._config.sources[fact.source])
        entity["attrs"] = {a: value for a, value in entity["attrs"].items() if a in self._named}
        entity["parents"] = [group for group in entity["parents"] if group["id"] in self._named]
        as_json = orjson.dumps(entity)
        # A file's facts stay the same objects until the file changes. Others never come again.
        if self._config.sources[fact.source].file:
            self._entities[name] = (fact, as_json)
        return as_json


def _obstacle(
    facts: dict[tuple[str, str], Fact],
    principal: tuple[str, str],
    resources: Sequence[tuple[str, str]],
) -> Ruling | None:
    if facts[principal].status == "missing":
        return Ruling(effect="deny", reasons=(Reason.UNKNOWN_PRINCIPAL,))
    if missing := {name[0] for name in resources if facts[name].status == "missing"}:
        detail = f"no such {', '.join(sorted(missing))}"
        return Ruling(effect="deny", reasons=(Reason.RESOURCE_NOT_FOUND,), detail=detail)
    if causes := {f"{f.source}: {f.detail}" for f in facts.values() if f.status == "unavailable"}:
        detail = "; ".join(sorted(causes))
        return Ruling(effect="unavailable", reasons=(Reason.FACT_UNAVAILABLE,), detail=detail)
    return None
