"""What can be checked of the container files without a Docker engine."""

import json
import os
import shutil
import subprocess

import pytest

from holdgate.infra.access import ACCESS
from holdgate.infra.stage_names import STAGES
from tests.support.stack import PROCUREMENT


def run(tool, *arguments, **options):
    if shutil.which(tool) is None:
        pytest.skip(f"{tool} is not installed")
    done = subprocess.run([tool, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_dockerfile_passes_hadolint(pytestconfig):
    assert run("hadolint", pytestconfig.rootpath / "infra" / "Dockerfile") == ""


def test_compose_runs_every_stage_with_its_own_keys(pytestconfig):
    file = pytestconfig.rootpath / "infra" / "compose.yaml"
    env = os.environ | {"GATE": str(PROCUREMENT), "CLICKHOUSE_PASSWORD": "x"}
    config = run("docker-compose", "-f", file, "config", "--format", "json", env=env)
    services = json.loads(config)["services"]
    for stage in STAGES:
        assert stage in ACCESS
        assert services[stage]["command"] == ["run", stage, "/gate"]
        assert services[stage]["volumes"][1]["volume"] == {"subpath": stage}
        assert f" {stage} " in services["setup"]["command"][0]


def test_the_image_checks_a_gate():
    if not (image := os.environ.get("HOLDGATE_TEST_IMAGE")):
        pytest.skip("Set HOLDGATE_TEST_IMAGE to an image built from infra/Dockerfile.")
    mount = f"{PROCUREMENT}:/gate:ro"
    assert run("docker", "run", "--rm", "--network=none", "-v", mount, image, "check", "/gate")
