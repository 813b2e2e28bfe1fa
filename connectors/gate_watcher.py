"""Loads a gate again when its folder changes."""

import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from holdgate.connectors.gate_folder import find_function, functions_of, gate_from, read_files
from holdgate.rules.gate import CONFIG_FILE, Gate
from holdgate.schemas.errors import SetupError

log = logging.getLogger(__name__)

# Looked for in the config's text, since mending such a file may be what lets that config load.
_PYTHON_FILE = re.compile(r"(?<![\w./-])([\w./-]+\.py):")


class _Reading(NamedTuple):
    files: dict[str, str]
    code: dict[str, bytes]
    """The Python files that the config names. The gate's version does not cover them."""
    problem: str = ""
    """Why the folder could not be read."""


class GateWatcher:
    """Has the newest gate that loaded.

    An edit to a Python file gives a new `Gate` of the same version, on which Enrich sets up its
    sources again.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._seen = self._tried = _read(folder)
        self._gate = gate_from(self._seen.files)

    def current(self) -> Gate:
        return self._gate

    def poll(self) -> None:
        """Loads a change once two polls agree on it, so half a save or checkout never runs.

        It never raises, and logs each broken version once.
        """
        try:
            reading = _read(self._folder)
        except (SetupError, OSError) as error:
            reading = _Reading({}, {}, str(error))
        previous, self._seen = self._seen, reading
        if reading != previous or reading == self._tried:
            return
        self._tried = reading
        try:
            self._load(reading)
        except Exception as error:
            mistakes = str(error) if isinstance(error, SetupError) else repr(error)
            log.error("gate not loaded; the old one stays", extra={"mistakes": mistakes})

    def _load(self, reading: _Reading) -> None:
        if reading.problem:
            raise SetupError(reading.problem)
        gate = gate_from(reading.files)
        for _, reference in functions_of(gate.config):
            find_function(self._folder, reference)
        self._gate = gate
        log.info("gate loaded", extra={"version": gate.version})


def _read(folder: Path) -> _Reading:
    files, code = read_files(folder), {}
    for name in set(_PYTHON_FILE.findall(files[CONFIG_FILE])):
        with suppress(OSError):  # `find_function` says what is wrong, if the gate needs the file.
            code[name] = (folder / name).read_bytes()
    return _Reading(files, code)
