"""The pages on writing a gate: their samples load, and the quick start runs as written."""

import asyncio
import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from holdgate.authoring.checking import check
from holdgate.authoring.schemas import json_schema_text
from holdgate.connectors.yaml_files import parse_yaml
from tests.support.gate_files import Folder
from tests.support.stack import EXAMPLES, eventually, unique

DOCS = EXAMPLES.parent / "docs"


def samples(page, *languages):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", (DOCS / page).read_text(), re.S | re.M)
    return [text for language, text in blocks if language in languages]


def add_samples(page, folder):
    """Each goes into the file that its first line names."""
    for sample in samples(page, "yaml", "cedar", "python"):
        name = re.match(r"(?:#|//) (\S+)\n", sample)[1]
        path = folder.path / name
        old = path.read_text() if path.exists() else ""
        if name.endswith(".yaml"):
            document = parse_yaml(name, old)
            for key, value in parse_yaml(page, sample).items():
                had = document.get(key, type(value)())
                document[key] = [*had, *value] if isinstance(value, list) else {**had, **value}
            folder.write(name, json.dumps(document, indent=1))
        else:
            folder.write(name, old + sample)


@pytest.mark.parametrize("page", ["quickstart.md", "gates.md", "policies.md", "controls.md"])
def test_every_sample_loads_and_its_cases_pass(page, tmp_path):
    if page == "controls.md":
        folder = Folder(shutil.copytree(EXAMPLES / "refunds", tmp_path / "refunds"))
    else:
        folder = Folder.starter(tmp_path)
    before = check(folder.path).gate.version
    add_samples(page, folder)
    found = check(folder.path)
    assert found.mistakes == []
    assert found.gate.version != before


def test_every_setting_is_described():
    text = "".join((DOCS / page).read_text() for page in ("gates.md", "controls.md"))
    described = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", text))))
    for kind in ("gate", "cases"):
        schema = json.loads(json_schema_text(kind))
        for part in (schema, *schema["$defs"].values()):
            if part["title"] not in ("Webhook", "Judge", "Retrieved"):  # They have their own pages.
                assert set(part.get("properties", ())) <= described


def test_all_that_policies_can_read_is_described(tmp_path):
    schema = check(Folder.starter(tmp_path).path).gate.cedar_schema[""]
    context = schema["actions"]["ticket.read"]["appliesTo"]["context"]["attributes"]
    for name in (*context, *context["provenance"]["attributes"]["links"]["attributes"]):
        assert f"| `{name}" in (DOCS / "policies.md").read_text()


class Terminal:
    def __init__(self, directory, env):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self._options = {"cwd": directory, "env": os.environ | env | {"PATH": path}}

    async def start(self, command):
        pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.STDOUT}
        return await asyncio.create_subprocess_shell(f"exec {command}", **pipes, **self._options)

    async def run(self, command):
        process = await self.start(command)
        output = (await process.communicate())[0].decode()
        assert process.returncode == 0, output
        return output


@pytest.mark.timeout(400)
async def test_the_quick_start_runs_as_written(kafka, tmp_path):
    """All but the install, and on the tests' broker."""
    _install, write, up, agent, review, recheck = samples("quickstart.md", "sh")
    terminal = Terminal(tmp_path, {"HOLDGATE_KAFKA": kafka, "HOLDGATE_PREFIX": unique("start")})
    for command in write.splitlines():
        await terminal.run(command)

    stack = await terminal.start(up)
    try:
        while b"Holdgate is up" not in (line := await stack.stdout.readline()):
            assert line, "it ended"
        output = await terminal.run(agent)
        id = re.search(r"review approve (\w+)", output)[1]
        assert [output.replace(id, "ID")] == samples("quickstart.md", "text")

        recorded = f"holdgate sql \"SELECT id FROM actions WHERE id = '{id}'\" --format TSV"
        await eventually(lambda: terminal.run(recorded), timeout=90)
        story, approved, resumed, table = [
            await terminal.run(command.replace("ID", id)) for command in review.splitlines()
        ]
        assert "archive@elsewhere.example: found in retrieved text" in story
        assert f"{id}: allowed" in approved
        assert "Sent to archive@elsewhere.example" in resumed
        assert "other_team" in table

        again = await terminal.run(agent)
        assert re.findall(r"^\w+", again, re.M) == ["allowed", "denied", "held"]
        add_samples("quickstart.md", Folder(tmp_path / "helpdesk"))
        assert "ok  a large credit is held" in await terminal.run(recheck)
    finally:
        if stack.returncode is None:
            stack.terminate()
        await stack.wait()
