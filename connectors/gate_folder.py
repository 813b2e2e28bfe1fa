"""Reads a gate from its folder, with the functions and the variables that it names."""

import importlib
import importlib.util
import os
import symtable
import sys
from collections.abc import Callable, Iterator
from functools import partial
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any

from holdgate.connectors.yaml_files import fit, line_of, parse_yaml, read_text
from holdgate.rules.gate import CONFIG_FILE, Gate
from holdgate.rules.gate_checks import VARIABLE
from holdgate.rules.remedies import Location, suggestion
from holdgate.schemas.canonical import fingerprint
from holdgate.schemas.errors import GateError, Mistake, SetupError
from holdgate.schemas.gate import GateConfig

_CEDAR = "*.[cC][eE][dD][aA][rR]"


def read_files(folder: Path) -> dict[str, str]:
    """What a gate's version covers. Facts are left out, and so is the code that looks them up."""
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
    version = fingerprint(files)[:16]
    return Gate(config, cedar_files, version=version, line_of=partial(line_of, document))


def load_gate(folder: Path) -> Gate:
    return gate_from(read_files(folder))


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
    """Raises SetupError unless the file compiles and has the name.

    It runs no code, so every stage comes to the same result, whatever it has installed.
    """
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


def _import_file(path: Path) -> ModuleType:
    """Once for each content, so that the functions of one file share its state."""
    source = path.read_bytes()
    name = f"holdgate_gate_{sha256(bytes(path) + source).hexdigest()[:16]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            # Not by importlib, whose bytecode cache misses an edit of equal size within a second.
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
