"""Plays a gate's cases through the real Enrich and Enforce logic, with no broker or network."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from holdgate.connectors.fact_files import FactFiles
from holdgate.rules import strict_json
from holdgate.rules.facts import fact_from, unavailable
from holdgate.rules.gate import Gate
from holdgate.schemas.actions import Action, Key
from holdgate.schemas.base import JsonObject
from holdgate.schemas.cases import UNAVAILABLE, Case, GivenFacts
from holdgate.schemas.decisions import Decision
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.events import Held, Status
from holdgate.schemas.evidence import Fact
from holdgate.schemas.updates import Approve, Command, Sender
from holdgate.schemas.verdicts import Prompt, Silence, Verdict
from holdgate.streams.rehearsal import Outputs, Rehearsal, scripted_answer

T = TypeVar("T")


class _Facts:
    def __init__(self, gate: Gate, given: Sequence[GivenFacts], files: Mapping[str, FactFiles]):
        self.not_given: dict[tuple[str, str], None] = {}
        self._sources = gate.config.sources
        self._given = given
        self._files = files

    async def fetch(self, key: Key, wanted: list[tuple[str, str]]) -> dict[tuple[str, str], Fact]:
        return {(name, id): self.get(key.tenant, name, id) for name, id in wanted}

    def get(self, tenant: str, name: str, id: str) -> Fact:
        for facts in self._given:
            if id in (records := facts.get(name, {})):
                if records[id] == UNAVAILABLE:
                    return unavailable(name, id, "as the case says")
                return fact_from(name, self._sources[name], id, records[id])
        if name in self._files:
            return self._files[name].get(tenant, id)
        # Taking it to be missing would let a misspelt id pass a case that expects a denial.
        self.not_given[name, id] = None
        return unavailable(name, id, "not given")


@dataclass
class _Model:
    case: Case

    async def ask(self, prompt: Prompt, *, within_s: float, tenant: str = "") -> Verdict:
        given = self.case.answers
        script = given if isinstance(given, dict) else dict.fromkeys(prompt.questions)
        silent = {name for name in prompt.questions if name in script and script[name] is None}
        answers = {
            name: scripted_answer(asked, script.get(name))
            for name, asked in prompt.questions.items()
            if name not in silent
        }
        unanswered = dict.fromkeys(silent, Silence.TIMEOUT)
        return Verdict(answers=answers, unanswered=unanswered, model="scripted")


async def play(
    gate: Gate, case: Case, shared: GivenFacts, files: Mapping[str, FactFiles]
) -> list[str]:
    """How the outcome differs from what the case expects. Each case has a ledger of its own."""
    tenants = gate.config.tenants
    tenant = case.tenant or ("example" if tenants == "any" else tenants[0])
    facts = _Facts(gate, (case.facts, shared), files)
    rehearsal = Rehearsal(gate, facts, _Model(case))

    async def propose(id: str, tool: str, arguments: JsonObject) -> Outputs:
        strict_json.check_values(arguments)
        action = Action(
            key=Key(tenant=tenant, principal=case.who, id=id),
            position=id,
            request=case.request,
            tool=tool,
            arguments=arguments,
            retrieved=case.retrieved,
        )
        return rehearsal.enforce(await rehearsal.enrich_proposal(action))

    try:
        for number, call in enumerate(case.after):
            await propose(f"earlier-{number}", call.tool or case.tool, call.arguments)
        outputs = await propose("case", case.tool, case.arguments)
    except RefusedError as error:
        return [f"these arguments would not get past intake: {error.detail}"]
    for name in case.approved_by:
        if not _all(Held, outputs):
            return [f"it was {_last(Status, outputs).state}, so {name} had nothing to approve"]
        reviewer = facts.get(tenant, gate.config.principal, name)
        outputs += await _approve(rehearsal, _last(Held, outputs), reviewer)

    if facts.not_given:
        remedy = "give it under `facts`, as null if it does not exist"
        return [f"it needs the {name} `{id}`; {remedy}" for name, id in facts.not_given]
    return list(_differences(case, outputs))


async def _approve(rehearsal: Rehearsal, held: Held, reviewer: Fact) -> Outputs:
    roles = reviewer.attributes.get("roles", ())
    command = Command(
        at_ms=rehearsal.now_ms,
        key=held.key,
        sender=Sender(kind="reviewer", name=reviewer.id, roles=roles),
        update=Approve(
            position=held.position,
            revision=held.revision,
            digest=held.digest or "none",
            reasons=held.reasons,
        ),
    )
    return rehearsal.enforce(await rehearsal.enrich_update(command, held.sealed))


def _differences(case: Case, outputs: Outputs) -> Iterator[str]:
    expected, status = case.expect, _last(Status, outputs)
    if (status.state, set(status.reasons)) != (expected.state, set(expected.reasons)):
        causes = [_last(Decision, outputs).detail, status.reply and status.reply.refused]
        yield (
            f"expected {expected.state} {_listed(expected.reasons)} "
            f"but got {status.state} {_listed(status.reasons)}"
            + "".join(f" ({cause})" for cause in causes if cause)
        )
    elif expected.owner not in (None, status.owner):
        yield f"expected the owner {expected.owner} but got {status.owner or 'none'}"
    if expected.hints is not None and set(expected.hints) != set(status.hints):
        yield f"expected the hints {_listed(expected.hints)} but got {_listed(status.hints)}"


def _listed(names: Sequence[str]) -> str:
    return f"[{', '.join(names)}]"


def _all(kind: type[T], outputs: Outputs) -> list[T]:
    return [event for _, event in outputs if isinstance(event, kind)]


def _last(kind: type[T], outputs: Outputs) -> T:
    return _all(kind, outputs)[-1]
