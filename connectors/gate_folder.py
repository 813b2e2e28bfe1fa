"""Reads a gate from its folder, and reads it again when the folder changes."""

import importlib
import importlib.util
import logging
import os
import sys
from collections.abc import Callable
from functools import partial
from hashlib import sha256
from pathlib import Path
from string import Template
from typing import Any

from holdgate.connectors.yaml_files import fit, line_of, parse_yaml, read_text
from holdgate.rules.gate import CONFIG_FILE, Gate
from holdgate.schemas.canonical import fingerprint
from holdgate.schemas.errors import GateError, Mistake, SetupError
from holdgate.schemas.gate import GateConfig

log = logging.getLogger(__name__)


def read_files(folder: Path) -> dict[str, str]:
    """What a gate's version covers. Files of facts are left out: they change on their own."""
    if not (folder / CONFIG_FILE).is_file():
        raise SetupError(f"{folder} has no {CONFIG_FILE}; `holdgate init {folder}` writes one")
    paths = [folder / CONFIG_FILE, *folder.glob("*.cedar"), *folder.glob("policies/**/*.cedar")]
    return {
        path.relative_to(folder).as_posix(): read_text(path)
        for path in sorted(paths)
        # Editors leave lock and backup files that begin with a dot.
        if not path.name.startswith(".")
    }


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


class GateWatcher:
    """The newest version of a gate that loaded."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._tried = self._seen = read_files(folder)
        self._gate = gate_from(self._tried)

    def current(self) -> Gate:
        return self._gate

    def poll(self) -> None:
        """Loads a change once two polls agree on it, so half a save or checkout never runs."""
        try:
            previous, self._seen = self._seen, read_files(self._folder)
            if self._seen != previous or self._seen == self._tried:
                return
            self._tried = self._seen
            self._gate = gate_from(self._seen)
            log.info("gate loaded", extra={"version": self._gate.version})
        except SetupError as error:
            log.error("gate not loaded; the old one stays", extra={"mistakes": str(error)})


def expand(text: str) -> str:
    try:
        return Template(text).substitute(os.environ) if "${" in text else text
    except (KeyError, ValueError) as error:
        raise SetupError(f"the gate needs the environment variable {error}") from None


def load_function(folder: Path, reference: str) -> Callable[..., Any]:
    location, _, name = reference.partition(":")
    try:
        if location.endswith(".py"):
            module = _import_file((folder / location).resolve())
        else:
            module = importlib.import_module(location)
        function: Callable[..., Any] = getattr(module, name)
    except Exception as error:
        raise SetupError(f"cannot load {reference}: {error!r}") from error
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
