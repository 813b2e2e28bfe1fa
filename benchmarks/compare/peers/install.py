"""Installs the peers, pinned, into a cache folder of their own."""

import shutil
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path

from benchmarks.compare.meter import BenchError

OPA_VERSION = "1.17.0"
_PINS = Path(__file__).with_name("requirements.txt")
_CACHE = user_cache_path("holdgate").absolute() / "bench"
_INSTALL_TIMEOUT_S = 600


def peers_python() -> Path:
    """On the same Python as Holdgate. A change of pins makes a new environment."""
    pinned = sha256(_PINS.read_bytes() + sys.version.encode()).hexdigest()[:12]
    folder = _CACHE / f"peers-{pinned}"
    python = folder / "bin" / "python"
    if not (folder / "installed").exists():
        _run(sys.executable, "-m", "venv", "--clear", folder)
        _run(python, "-m", "pip", "install", "--disable-pip-version-check", "-r", _PINS)
        (folder / "installed").touch()
    return python


def opa() -> Path:
    """The pinned build from conda-forge or, without micromamba, the one on PATH."""
    folder = _CACHE / f"opa-{OPA_VERSION}"
    program = folder / "bin" / "opa"
    if program.exists():
        return program
    if micromamba := shutil.which("micromamba"):
        source = ("--override-channels", "--channel=conda-forge", f"opa={OPA_VERSION}")
        _run(micromamba, "create", "--yes", "--prefix", folder, *source)
        return program
    if found := shutil.which("opa"):
        return Path(found)
    raise BenchError("this row needs `micromamba` or `opa` on PATH")


def _run(*argv: str | Path) -> None:
    done = subprocess.run(argv, capture_output=True, text=True, timeout=_INSTALL_TIMEOUT_S)
    if done.returncode:
        raise BenchError(f"could not install a peer: {done.stderr[-2000:]}")
