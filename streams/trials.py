"""Turns a gate's labelled cases into the very requests that Enrich would send for them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from holdgate.connectors.yaml_files import fit, line_of, parse_yaml, read_text
from holdgate.rules.evaluation import Trial
from holdgate.rules.facts import fact_from
from holdgate.rules.gate import Gate
from holdgate.rules.remedies import suggestion
from holdgate.rules.second_opinion import labels_of
from holdgate.schemas.actions import Action, Key
from holdgate.schemas.base import JsonObject
from holdgate.schemas.envelope import StageSecret
from holdgate.schemas.errors import GateError, Mistake, RefusedError
from holdgate.schemas.evaluation import EVAL_FILE, EvalFile, LabelledCase, Limits
from holdgate.schemas.evidence import Fact
from holdgate.streams.assessor import Assessor, Model

_TITLE_LENGTH = 70


class _UnfitCaseError(Exception):
    pass


@dataclass(frozen=True)
class _WrittenFacts:
    gate: Gate
    file: EvalFile
    case: LabelledCase

    async def fetch(
        self, key: Key, wanted: list[tuple[str, str]]
    ) -> Mapping[tuple[str, str], Fact]:
        sources = self.gate.config.sources
        return {(s, id): fact_from(s, sources[s], id, self._record(s, id)) for s, id in wanted}

    def _record(self, source: str, id: str) -> JsonObject | None:
        return self.case.facts.get(source, {}).get(id, self.file.facts.get(source, {}).get(id))


async def read_trials(folder: Path, gate: Gate, model: Model) -> tuple[Limits, list[Trial]]:
    """Raises GateError with every mistake in the file. It asks the model nothing."""
    document = parse_yaml(EVAL_FILE, read_text(folder / EVAL_FILE))
    file = fit(EvalFile, EVAL_FILE, document)
    trials, mistakes = [], []
    for number, case in enumerate(file.cases):
        line = line_of(document, ("cases", number))
        facts = _WrittenFacts(gate, file, case)
        # Examining seals nothing and has no deadline, so it needs no key and no clock.
        assessor = Assessor(gate, facts, model, lambda: StageSecret({}, ""), lambda: 0)
        try:
            trials.append(await _trial(assessor, _action(gate, file, case), case, line))
        except (_UnfitCaseError, RefusedError) as error:
            mistakes.append(Mistake(EVAL_FILE, line, str(error)))
    if mistakes:
        raise GateError(mistakes)
    return file.limits, trials


def _action(gate: Gate, file: EvalFile, case: LabelledCase) -> Action:
    tool, who = case.tool or file.tool, case.who or file.who
    if not tool or not who:
        raise _UnfitCaseError("give `tool` and `who`, in the case or at the top of the file")
    if tool not in gate.tools:
        raise _UnfitCaseError(f"unknown tool `{tool}`; {suggestion(tool, gate.tools)}")
    tenants = gate.config.tenants
    tenant = case.tenant or file.tenant or ("any" if tenants == "any" else tenants[0])
    return Action(
        key=Key(tenant=tenant, principal=who, id="eval"),
        position="eval",
        request=case.request,
        tool=tool,
        arguments=case.arguments,
        retrieved=case.retrieved,
    )


async def _trial(assessor: Assessor, action: Action, case: LabelledCase, line: int) -> Trial:
    examined = await assessor.examine(action)
    if (ruling := examined.ruling).effect != "permit":
        why = " ".join([*ruling.reasons, ruling.detail]).strip()
        raise _UnfitCaseError(f"policy stops this case before the model ({why}); check its facts")
    if (prompt := examined.prompt) is None:
        raise _UnfitCaseError(f"{action.tool} has no questions")
    for name, label in case.expect.items():
        if name not in prompt.questions:
            raise _UnfitCaseError(f"`{name}` is not asked; {suggestion(name, prompt.questions)}")
        if label not in (labels := labels_of(prompt.questions[name])):
            raise _UnfitCaseError(f"`{label}` does not answer {name}; {suggestion(label, labels)}")
    first_listed = next(iter(prompt.state["proposed_call"]["arguments"].values()), action.tool)
    name = case.name or case.request or str(first_listed)
    title = f"{EVAL_FILE}:{line} {' '.join(name.split())[:_TITLE_LENGTH]}"
    return Trial(title, case, assessor.gate.tools[action.tool].questions, prompt)
