"""What facts and Cedar say about a call."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import cedarpy
import orjson

from holdgate.rules import cedar_inputs, cedar_schema
from holdgate.rules.policy_files import Policy
from holdgate.rules.policy_memo import Applied, PolicyMemo, Values
from holdgate.rules.selectors import strings_in
from holdgate.rules.shapes import Shape
from holdgate.schemas.actions import Key
from holdgate.schemas.base import JsonObject
from holdgate.schemas.evidence import Evidence, Fact, Hold, Ruling
from holdgate.schemas.gate import GateConfig
from holdgate.schemas.states import Reason


class Policies:
    """A set of policies, read the way Holdgate reads them: no error is ever skipped."""

    def __init__(self, policies: Sequence[Policy]) -> None:
        self._by_id = {f"policy{number}": policy for number, policy in enumerate(policies)}
        # Cedar names only the policies that decided. As permits, all that apply are named, which
        # shows whether a permit stands behind a forbid that a review can lift.
        trees = {
            id: policy.tree | {"effect": "permit", "annotations": {}}
            for id, policy in self._by_id.items()
        }
        document = {"staticPolicies": trees, "templates": {}, "templateLinks": []}
        self._as_permits = cedarpy.PolicySet.from_json_str(orjson.dumps(document).decode())
        self.ruling = lru_cache(maxsize=1024)(self._ruling)

    def ask(self, requests: list[JsonObject], entities: cedarpy.Entities) -> list[Applied] | Ruling:
        """Which policies apply to each request, or the ruling if any of them fails."""
        results = cedarpy.is_authorized_batch(requests, self._as_permits, entities)
        if any(r.diagnostics.errors or r.decision is cedarpy.Decision.NoDecision for r in results):
            return self._error(results)
        named = [set(result.diagnostics.reasons) for result in results]
        return [tuple([id in ids for id in self._by_id]) for ids in named]

    def _ruling(self, *requests: Applied) -> Ruling:
        """Every request needs a permit, and a forbid on any of them counts."""
        policies = self._by_id.values()
        on_any = compress(policies, map(any, zip(*requests, strict=True)))
        forbids = [policy for policy in on_any if not _permits(policy)]
        if final := {policy.code: None for policy in forbids if not policy.review}:
            return Ruling(effect="deny", reasons=tuple(final))
        if not all(any(map(_permits, compress(policies, applied))) for applied in requests):
            return Ruling(effect="deny", reasons=(Reason.NOT_PERMITTED,))
        holds = {Hold(code=policy.code, role=policy.review or ""): None for policy in forbids}
        return Ruling(effect="permit", holds=tuple(holds))

    def _error(self, results: list[cedarpy.AuthzResult]) -> Ruling:
        # Cedar's messages quote values, so only the policies are named.
        messages = " ".join(error for result in results for error in result.diagnostics.errors)
        failed = [policy.code for id, policy in self._by_id.items() if f"`{id}`" in messages]
        detail = f"error in {', '.join(failed) or 'the inputs'}"
        return Ruling(effect="unavailable", reasons=(Reason.POLICY_ERROR,), detail=detail)


def _permits(policy: Policy) -> bool:
    return bool(policy.tree["effect"] == "permit")


class _Entity(NamedTuple):
    fact: Fact | None
    form: JsonObject
    as_principal: Values
    as_resource: Values


class ToolPolicy:
    """Cedar is asked once for each resource that a call names, or once if it names none."""

    def __init__(self, config: GateConfig, name: str, shape: Shape, all_policies: list[Policy]):
        tool = config.tools[name]
        group = cedar_schema.action_group(tool)
        policies = [policy for policy in all_policies if policy.covers(name, group)]
        paths = {path for policy in policies for path in policy.paths_read()}
        self._config = config
        self._sources = tool.resources
        self._policies = Policies(policies)
        self._memo = PolicyMemo(policies, set(map(cedar_schema.entity_type, config.sources)))
        self._context = cedar_inputs.ContextBuilder(tool, shape, paths)
        self._action = {"type": "Action", "id": name}
        # Cedar spends longer parsing than deciding, so it gets nothing that no policy names.
        self._named = {text for policy in policies for _, text in strings_in(policy.tree)}
        action = {"uid": self._action, "attrs": {}, "parents": [{"type": "Action", "id": group}]}
        self._action_entities = [action] if group in self._named else []
        itself = {"uid": {"type": cedar_schema.TOOL, "id": name}}
        self._no_resource = _Entity(None, itself, (), self._memo.values("resource", itself))
        self._entities: dict[tuple[str, str], _Entity] = {}

    @property
    def arguments_read(self) -> set[str]:
        return set(self._context.arguments.properties)

    def rule_on(self, key: Key, evidence: Evidence) -> Ruling:
        principal = (self._config.principal, key.principal)
        resources = {
            (self._sources[found.argument], found.value): None
            for found in evidence.provenance
            if found.role == "resource"
        }
        facts = {(fact.source, fact.id): fact for fact in evidence.facts}
        if obstacle := _obstacle(facts, principal, resources):
            return obstacle

        context = self._context.context(key.tenant, evidence)
        entities = {name: self._entity(facts[name]) for name in (principal, *resources)}
        targets = [entities[name] for name in resources] or [self._no_resource]
        forms = [entity.form for entity in entities.values()]
        return self._rule(entities[principal], targets, context, forms)

    def _rule(
        self,
        principal: _Entity,
        resources: list[_Entity],
        context: JsonObject,
        entities: list[JsonObject],
    ) -> Ruling:
        memo = self._memo
        shared = memo.values("context", context) + memo.values("entities", entities)
        values = [principal.as_principal + each.as_resource + shared for each in resources]
        if None not in (recalled := tuple(map(memo.recall, values))):
            return self._policies.ruling(*recalled)

        request = {
            "principal": principal.form["uid"],
            "action": self._action,
            "context": orjson.dumps(context).decode(),
        }
        answer = self._policies.ask(
            [request | {"resource": each.form["uid"]} for each in resources],
            cedarpy.Entities.from_json_str(orjson.dumps(entities + self._action_entities).decode()),
        )
        if isinstance(answer, Ruling):
            return answer
        for read, applied in zip(values, answer, strict=True):
            memo.remember(read, applied)
        return self._policies.ruling(*answer)

    def _entity(self, fact: Fact) -> _Entity:
        name = (fact.source, fact.id)
        if (known := self._entities.get(name)) and known.fact is fact:
            return known
        source, values = self._config.sources[fact.source], self._memo.values
        form = cedar_inputs.entity(fact, source, self._named)
        entity = _Entity(fact, form, values("principal", form), values("resource", form))
        # A file's facts stay the same objects until the file changes. Others never come again.
        if source.file:
            self._entities[name] = entity
        return entity


def _obstacle(
    facts: dict[tuple[str, str], Fact],
    principal: tuple[str, str],
    resources: Iterable[tuple[str, str]],
) -> Ruling | None:
    if all(fact.status == "found" for fact in facts.values()):
        return None
    if facts[principal].status == "missing":
        return Ruling(effect="deny", reasons=(Reason.UNKNOWN_PRINCIPAL,))
    if missing := {name[0] for name in resources if facts[name].status == "missing"}:
        detail = f"no such {', '.join(sorted(missing))}"
        return Ruling(effect="deny", reasons=(Reason.RESOURCE_NOT_FOUND,), detail=detail)
    if causes := {f"{f.source}: {f.detail}" for f in facts.values() if f.status == "unavailable"}:
        detail = "; ".join(sorted(causes))
        return Ruling(effect="unavailable", reasons=(Reason.FACT_UNAVAILABLE,), detail=detail)
    return None
