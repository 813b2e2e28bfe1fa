"""Facts, then Cedar, then Jev: all that Enforce needs to know about an action."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from holdgate.connectors import metrics
from holdgate.rules import prompt, provenance, redaction
from holdgate.rules.gate import Gate, GatedTool
from holdgate.schemas.actions import Action, Key, Resource
from holdgate.schemas.canonical import digest_of, fingerprint
from holdgate.schemas.envelope import StageSecret
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.evidence import Assessment, Evidence, Fact, Hold, Ruling, Sealed
from holdgate.schemas.states import Reason
from holdgate.schemas.topics import MAX_RECORD_BYTES
from holdgate.schemas.updates import Command
from holdgate.schemas.verdicts import Prompt, Silence, Verdict

MAX_EVIDENCE_BYTES = MAX_RECORD_BYTES // 4
"""Escaping can double it, and the call and its sealed copy travel beside it."""


class Facts(Protocol):
    async def fetch(
        self, key: Key, wanted: list[tuple[str, str]]
    ) -> Mapping[tuple[str, str], Fact]: ...


class Model(Protocol):
    async def ask(self, prompt: Prompt, *, within_s: float, tenant: str = "") -> Verdict: ...


@dataclass(slots=True)
class Examined:
    """An action once facts and policy have had their say."""

    action: Action
    read_at_ms: int
    ruling: Ruling
    resources: tuple[Resource, ...] = ()
    digest: str | None = None
    evidence: str = ""
    verdict_key: str = ""
    prompt: Prompt | None = None
    """Set if policy permits and the tool has questions."""


def _in_step() -> Awaitable[None]:
    """Lets the other actions of a batch catch up, so that all take the next step together.

    Each step's code then stays in the processor's cache, which saves about a tenth of the CPU.
    """
    return asyncio.sleep(0)


class Assessor:
    def __init__(
        self,
        gate: Gate,
        facts: Facts,
        model: Model,
        secret: Callable[[], StageSecret],
        now_ms: Callable[[], int],
    ) -> None:
        self.gate = gate
        self._facts = facts
        self._model = model
        self._secret = secret
        self._now_ms = now_ms

    async def examine(self, action: Action) -> Examined:
        """Raises RefusedError if the tool or the arguments are not the gate's."""
        gate, read_at_ms = self.gate, self._now_ms()
        if (tool := gate.tools.get(action.tool)) is None:
            raise RefusedError(Reason.UNKNOWN_TOOL, "the gate lists no tool of exactly that name")
        await _in_step()
        arguments = tool.arguments.normalized(action.arguments)
        if arguments != action.arguments:
            action = action.model_copy(update={"arguments": arguments})
        values = provenance.named_values(tool.config, arguments)
        if not gate.serves(action.key.tenant):
            ruling = Ruling(effect="deny", reasons=(Reason.UNKNOWN_PRINCIPAL,), detail="tenant")
            return Examined(action, read_at_ms, ruling)

        wanted = [(gate.config.principal, action.key.principal)]
        wanted += [(named.source, named.value) for named in values if named.source]
        facts = await self._facts.fetch(action.key, wanted)
        evidence = Evidence(
            request=action.request,
            arguments=arguments,
            facts=tuple(facts.values()),
            provenance=provenance.trace(action, values, facts, gate.config.sources),
        )
        await _in_step()
        ruling = tool.policy.rule_on(action.key, evidence)
        await _in_step()
        if ruling.effect == "permit" and redaction.repeats_a_secret(tool.config, arguments):
            hold = Hold(code=Reason.SENSITIVE_VALUE_REPEATED, role=gate.config.review.role)
            ruling = Ruling(effect="permit", holds=(*ruling.holds, hold))
        examined = Examined(action, read_at_ms, ruling)

        named = sorted({(v.source or "", v.value) for v in values if v.role == "resource"})
        if all(facts[name].status == "found" for name in named):
            examined.resources = tuple(
                Resource(source=source, id=id, version=facts[source, id].version)
                for source, id in named
            )
            examined.digest = digest_of(action.key, action.tool, arguments, examined.resources)
        self._add_evidence(examined, tool, evidence)
        return examined

    def _add_evidence(self, examined: Examined, tool: GatedTool, evidence: Evidence) -> None:
        config = self.gate.config
        kept, secrets = redaction.redacted(tool.config, config.sources, evidence)
        if tool.questions and examined.ruling.effect == "permit":
            state = prompt.state_for(tool.config, examined.action, kept, secrets)
            questions = prompt.with_options(tool.asked, tool.questions, kept.arguments)
            examined.prompt = Prompt(model=config.model.name, state=state, questions=questions)
            examined.verdict_key = fingerprint(
                examined.digest, evidence.request, tool.question_versions, config.model.name
            )
            kept = kept.model_copy(update={"sent": state})
        if len(as_json := kept.to_bytes()) > MAX_EVIDENCE_BYTES:
            raise RefusedError(Reason.TOO_LARGE, "with the records that it names, it is too large")
        examined.evidence = as_json.decode()

    async def reexamine(self, earlier: Sealed) -> Examined:
        try:
            return await self.examine(earlier.action)
        except RefusedError as error:
            # The gate has changed under an action that was once valid.
            ruling = Ruling(effect="deny", reasons=(error.code,), detail=error.detail)
            return Examined(earlier.action, self._now_ms(), ruling)

    async def assess(
        self, examined: Examined, command: Command, earlier: Sealed | None = None
    ) -> Assessment:
        action = examined.action
        verdict = await self._verdict(examined, command, earlier) if examined.prompt else None
        if verdict is None and earlier:
            sealed = Sealed(action=action, verdict_key=earlier.verdict_key, verdict=earlier.verdict)
        else:
            sealed = Sealed(action=action, verdict_key=examined.verdict_key, verdict=verdict)
        return Assessment(
            gate_version=self.gate.version,
            read_at_ms=examined.read_at_ms,
            position=action.position,
            tool=action.tool,
            arguments=action.arguments,
            resources=examined.resources,
            digest=examined.digest,
            ruling=examined.ruling,
            verdict_key=examined.verdict_key,
            verdict=verdict,
            evidence=examined.evidence,
            sealed=self._secret().seal(sealed),
        )

    async def _verdict(
        self, examined: Examined, command: Command, earlier: Sealed | None
    ) -> Verdict | None:
        assert examined.prompt
        known = earlier.verdict if earlier and earlier.verdict_key == examined.verdict_key else None
        tool = self.gate.tools[examined.action.tool]
        questions = tool.questions
        is_complete = known and not any(questions[name].is_needed for name in known.unanswered)
        if known and command.update.kind == "propose":
            return known  # It was sent back, so this call has not been counted yet.
        if is_complete or command.update.kind == "claim":
            return known and known.model_copy(update={"input_tokens": 0, "latency_ms": 0})
        if not examined.prompt.questions:
            return Verdict()
        if prompt.lacks_text(tool.config, examined.action):
            return Verdict(unanswered=dict.fromkeys(examined.prompt.questions, Silence.TOO_LONG))

        await _in_step()
        left_ms = command.at_ms + self.gate.config.model.deadline_ms - self._now_ms()
        verdict = await self._model.ask(
            examined.prompt, within_s=left_ms / 1000, tenant=command.key.tenant
        )
        for cause in set(verdict.unanswered.values()):
            metrics.UNANSWERED.labels(cause).inc()
        return verdict.with_answers(known.answers) if known else verdict
