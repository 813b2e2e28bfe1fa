"""Reads a gate from its folder, and reads it again when the folder changes."""

import importlib
import importlib.util
import logging
import os
import symtable
import sys
from collections.abc import Callable, Iterator
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from holdgate.connectors.yaml_files import fit, line_of, parse_yaml, read_text
from holdgate.rules.gate import CONFIG_FILE, Gate
from holdgate.rules.gate_checks import VARIABLE
from holdgate.rules.remedies import Location, suggestion
from holdgate.schemas.canonical import fingerprint
from holdgate.schemas.errors import GateError, Mistake, SetupError
from holdgate.schemas.gate import GateConfig

log = logging.getLogger(__name__)

_CEDAR = "*.[cC][eE][dD][aA][rR]"


def read_files(folder: Path) -> dict[str, str]:
    """What a gate's version covers. Files of facts are left out: they change on their own."""
    if not (folder / CONFIG_FILE).is_file():
        raise SetupError(f"{folder} has no {CONFIG_FILE}; `holdgate init {folder}` writes one")
    paths = [folder / CONFIG_FILE, *folder.glob(_CEDAR), *folder.glob(f"policies/**/{_CEDAR}")]
    names = {path: path.relative_to(folder).as_posix() for path in sorted(paths)}
    # Editors leave lock and backup files that begin with a dot.
    return {name: read_text(path, name) for path, name in names.items() if path.name[0] != "."}


def gate_from(files: dict[str, str]) -> Gate:
    document = parse_yaml(CONFIG_FILE, files[CONFIG_FILE])
    cedar_files = {name: text for name, text in files.items() if name != CONFIG_FILE}
    config = fit(GateConfig, CONFIG_FILE, document)
    if not cedar_files:
        problem = "the gate has no .cedar file beside it or under policies/, so it permits nothing"
        raise GateError([Mistake(CONFIG_FILE, 1, problem)])
    return Gate(config, cedar_files, version=_version_of(files), line_of=partial(line_of, document))


def _version_of(files: dict[str, str]) -> str:
    return fingerprint(files)[:16]


def load_gate(folder: Path) -> Gate:
    return gate_from(read_files(folder))


class GateWatcher:
    """The newest version of a gate that loaded."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        files = read_files(folder)
        self._gate = gate_from(files)
        self._seen: dict[str, str] | str = files
        self._tried: object = None

    def current(self) -> Gate:
        return self._gate

    def poll(self) -> None:
        """Loads a change once two polls agree on it, so half a save or checkout never runs.

        It never raises, and tells of each broken version once.
        """
        previous = self._seen
        try:
            self._seen = read_files(self._folder)
            # Mending a function's file is a reason to try the same gate again.
            code = [path.stat().st_mtime_ns for path in sorted(self._folder.glob("*.py"))]
        except (SetupError, OSError) as error:
            self._seen, code = str(error), []
        if self._seen != previous or (self._seen, code) == self._tried:
            return
        self._tried = (self._seen, code)
        try:
            self._load(self._seen)
        except Exception as error:
            mistakes = str(error) if isinstance(error, SetupError) else repr(error)
            log.error("gate not loaded; the old one stays", extra={"mistakes": mistakes})

    def _load(self, files: dict[str, str] | str) -> None:
        if isinstance(files, str):
            raise SetupError(files)
        if _version_of(files) == self._gate.version:
            return
        gate = gate_from(files)
        for _, reference in functions_of(gate.config):
            find_function(self._folder, reference)
        self._gate = gate
        log.info("gate loaded", extra={"version": gate.version})


def expand(text: str) -> str:
    try:
        return VARIABLE.sub(lambda variable: os.environ[variable[1]], text)
    except KeyError as error:
        raise SetupError(f"the gate needs the environment variable {error}") from None


def functions_of(config: GateConfig) -> Iterator[tuple[Location, str]]:
    named: dict[Location, str | None] = {("local_services",): config.local_services}
    named |= {("sources", name, "python"): source.python for name, source in config.sources.items()}
    for name, tool in config.tools.items():
        if tool.run:
            named["tools", name, "run", "python"] = tool.run.python
            named["tools", name, "run", "lookup"] = tool.run.lookup
    return ((at, reference) for at, reference in named.items() if reference)


def find_function(folder: Path, reference: str) -> None:
    """Runs no code, so every stage comes to the same result, whatever it has installed."""
    location, _, name = reference.partition(":")
    if not location.endswith(".py"):
        return
    try:
        code = importlib.util.decode_source((folder / location).read_bytes())
        names = symtable.symtable(code, location, "exec").get_identifiers()
    except OSError as error:
        remedy = suggestion(location, [path.name for path in folder.glob("*.py")])
        raise SetupError(f"cannot read {location}: {error.strerror}; {remedy}") from None
    except (SyntaxError, ValueError) as error:
        raise SetupError(f"{location} is not valid Python: {error}") from None
    if name not in names and "import *" not in code:
        raise SetupError(f"{location} has no `{name}`; {suggestion(name, list(names))}")


def load_function(folder: Path, reference: str) -> Callable[..., Any]:
    location, _, name = reference.partition(":")
    try:
        if location.endswith(".py"):
            module = _import_file((folder / location).resolve())
        else:
            module = importlib.import_module(location)
        function: Callable[..., Any] = getattr(module, name)
    except (Exception, SystemExit) as error:
        raise SetupError(f"cannot load {reference}: {error!r}") from error
    if not callable(function):
        raise SetupError(f"cannot load {reference}: it is not a function")
    return function


def _import_file(path: Path) -> Any:
    """Once for each content, so that the functions of one file share its state."""
    name = f"holdgate_gate_{sha256(bytes(path) + path.read_bytes()).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec, "a .py file always has a spec"
        assert spec.loader, "and that spec has a loader"
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
