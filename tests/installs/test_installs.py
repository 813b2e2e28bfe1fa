"""Installs as users make them, each in a new environment. `make test-installs` runs these."""

import subprocess
import sys
from pathlib import Path

import pytest

UV = Path(sys.executable).with_name("uv")

pytestmark = [pytest.mark.installs, pytest.mark.timeout(900)]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(requirement, folder):
    """With no pins, so that the ranges in pyproject.toml are what is tried."""
    run(UV, "venv", "--python", sys.executable, "venv", cwd=folder)
    run(UV, "pip", "install", "--python", "venv", requirement, cwd=folder)
    return folder / "venv" / "bin"


@pytest.fixture(scope="module")
def wheel(pytestconfig, tmp_path_factory):
    """Built from the source archive, which must therefore be whole too."""
    folder = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--out-dir", folder, pytestconfig.rootpath, cwd=folder)
    return next(folder.glob("*.whl")).as_uri()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_demo_init_and_check_from_an_empty_folder(
    source, wheel, pytestconfig, tmp_path
):
    url = wheel if source == "wheel" else f"git+{pytestconfig.rootpath.as_uri()}"
    holdgate = install(f"holdgate[local] @ {url}", tmp_path) / "holdgate"
    (empty := tmp_path / "empty").mkdir()
    assert "Mails sent: 1" in run(holdgate, "demo", cwd=empty)
    run(holdgate, "init", "gate", cwd=empty)
    run(holdgate, "check", "gate", cwd=empty)


def test_the_base_install_has_the_whole_client_and_no_server(wheel, tmp_path):
    bin_folder = install(f"holdgate @ {wheel}", tmp_path)
    run(bin_folder / "python", "-c", "from holdgate import *; Guard, Executor", cwd=tmp_path)
    installed = run(UV, "pip", "list", "--python", "venv", cwd=tmp_path)
    assert not [name for name in ("faust", "cedarpy", "clickhouse", "jdk") if name in installed]
    assert "demo" in run(bin_folder / "holdgate", "--help", cwd=tmp_path)
    refusal = subprocess.run([bin_folder / "holdgate", "demo"], cwd=tmp_path, capture_output=True)
    assert b"needs an extra" in refusal.stderr
