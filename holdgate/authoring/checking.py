"""All that `holdgate check` finds out about a gate's folder. It opens no connection."""

import asyncio
import glob
import inspect
import os
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from holdgate.connectors import gate_folder
from holdgate.connectors.fact_files import FactFile, FactFiles, path_for
from holdgate.connectors.yaml_files import fit, line_of, parse_yaml, read_text
from holdgate.rules import case_checks
from holdgate.rules.gate import CONFIG_FILE, Gate
from holdgate.rules.gate_checks import VARIABLE, expandable, roles_asked
from holdgate.rules.remedies import Location, suggestion
from holdgate.schemas.cases import CASES_FILE, Cases
from holdgate.schemas.errors import GateError, Mistake, SetupError
from holdgate.schemas.gate import Source
from holdgate.streams.cases import play


@dataclass
class Findings:
    gate: Gate | None = None
    mistakes: list[Mistake] = field(default_factory=list)
    notes: list[Mistake] = field(default_factory=list)
    """Worth a look, but they may be right, or right elsewhere."""
    passed: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    """Names of cases. Each has a mistake that says why."""


def check(folder: Path) -> Findings:
    try:
        files = gate_folder.read_files(folder)
        gate = gate_folder.gate_from(files)
    except GateError as error:
        return Findings(mistakes=list(error.mistakes))
    return _Check(folder, gate, files).run()


class _Check:
    def __init__(self, folder: Path, gate: Gate, files: dict[str, str]) -> None:
        self._folder = folder
        self._gate = gate
        self._files = files
        self._document = parse_yaml(CONFIG_FILE, files[CONFIG_FILE])
        self._fact_files: dict[str, FactFiles] = {}
        self._found = Findings(gate)

    def run(self) -> Findings:
        self._check_variables()
        self._check_functions()
        self._check_policy_files()
        for name, source in self._gate.config.sources.items():
            if source.file is not None and not _unset(source.file):
                self._check_fact_files(name, source, gate_folder.expand(source.file))
        try:
            self._play_cases()
        except GateError as error:
            self._found.mistakes += error.mistakes
        return self._found

    def _in_config(self, at: Location, problem: str) -> Mistake:
        return Mistake(CONFIG_FILE, line_of(self._document, at), problem)

    def _check_variables(self) -> None:
        config = self._gate.config
        unset = {name: at for at, text in expandable(config) for name in _unset(text)}
        who = "local_services or the deployment" if config.local_services else "the deployment"
        for name, at in unset.items():
            self._found.notes.append(self._in_config(at, f"{name} is not set; {who} must set it"))

    def _check_functions(self) -> None:
        for at, reference in gate_folder.functions_of(self._gate.config):
            try:
                gate_folder.find_function(self._folder, reference)
                function = gate_folder.load_function(self._folder, reference)
            except SetupError as error:
                if name := _variable_missed_by(error.__cause__):
                    problem = f"{name} is not set, so {reference} could not be loaded here"
                    self._found.notes.append(self._in_config(at, problem))
                else:
                    self._found.mistakes.append(self._in_config(at, str(error)))
                continue
            if at[0] == "sources" and not _takes(function, "id", "tenant", "principal"):
                problem = f"{reference} must take the parameters id, tenant and principal"
                self._found.mistakes.append(self._in_config(at, problem))

    def _check_policy_files(self) -> None:
        """A forbid in a file that is never read forbids nothing."""
        for path in sorted([*self._folder.glob("*/*.cedar"), *self._folder.glob("*.cedar.txt")]):
            name = path.relative_to(self._folder).as_posix()
            is_another_gate = path.parent != self._folder and path.with_name(CONFIG_FILE).exists()
            is_hidden = name.startswith(".") or path.name.startswith(".")
            if not (name in self._files or is_hidden or is_another_gate):
                problem = "is not read; policies end in .cedar, beside gate.yaml or under policies/"
                self._found.notes.append(Mistake(name, 1, problem))

    def _check_fact_files(self, name: str, source: Source, template: str) -> None:
        self._fact_files[name] = FactFiles(name, source, self._folder / template)
        lists_reviewers = name == self._gate.config.principal and "roles" in source.attributes
        for file in self._files_of(template):
            path = self._folder / file
            if not path.is_file():
                beside = [other.name for other in path.parent.glob("*") if other.is_file()]
                problem = f"there is no file {file}; {suggestion(path.name, beside)}"
                self._found.mistakes.append(self._in_config(("sources", name, "file"), problem))
                continue
            try:
                facts = FactFile(source, path, file)
            except GateError as error:
                self._found.mistakes += error.mistakes
                continue
            mistakes = list(facts.mistakes())
            self._found.mistakes += mistakes
            self._found.notes += facts.doubts()
            if lists_reviewers and not mistakes:
                self._check_reviewers(facts, file)

    def _files_of(self, template: str) -> list[str]:
        tenants = self._gate.config.tenants
        if tenants == "any" and "{tenant}" in template:
            pattern = glob.escape(template).replace("{tenant}", "*")
            return sorted(glob.glob(pattern, root_dir=self._folder))  # noqa: PTH207 - may be absolute
        return sorted({path_for(template, tenant) for tenant in tenants})

    def _check_reviewers(self, people: FactFile, file: str) -> None:
        gate = self._gate
        held = [role for one in people.records.values() for role in (one or {}).get("roles") or ()]
        for role in sorted(roles_asked(gate.config, gate.questions, gate.policies)):
            if (count := held.count(role)) < (quorum := gate.quorum(role)):
                problem = f"{count} here have the role `{role}`, and its holds need {quorum}"
                self._found.notes.append(Mistake(file, 1, problem))

    def _play_cases(self) -> None:
        path = self._folder / CASES_FILE
        if not path.exists():
            self._found.notes.append(Mistake(CASES_FILE, 1, "is absent, so no decision is tested"))
            return
        document = parse_yaml(CASES_FILE, read_text(path))
        cases = fit(Cases, CASES_FILE, document)
        if problems := list(case_checks.check(self._gate, cases)):
            raise GateError([Mistake(CASES_FILE, line_of(document, at), p) for at, p in problems])
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            for number, case in enumerate(cases.cases):
                differences = runner.run(play(self._gate, case, cases.facts, self._fact_files))
                (self._found.failed if differences else self._found.passed).append(case.name)
                line = line_of(document, ("cases", number))
                self._found.mistakes += [
                    Mistake(CASES_FILE, line, f"{case.name}: {one}") for one in differences
                ]


def _takes(function: Callable[..., object], *names: str) -> bool:
    try:
        inspect.signature(function).bind(**dict.fromkeys(names))
    except (TypeError, ValueError):
        return False
    return True


def _variable_missed_by(error: BaseException | None) -> str | None:
    """The name, if the error is `os.environ[name]` failing."""
    if not isinstance(error, KeyError):
        return None
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return str(error.args[0]) if frame.f_locals.get("self") is os.environ else None


def _unset(text: str) -> list[str]:
    return [name for name in VARIABLE.findall(text) if name not in os.environ]
