"""Runs the samples in the manual as they stand, while a reviewer approves what they hold."""

import ast
import asyncio
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import mcp
import pytest

from holdgate import Guard
from holdgate.schemas.events import Held
from holdgate.schemas.topics import Topic
from tests.support.scripted_chat import scripted
from tests.support.stack import eventually, unique

DOCS = Path(__file__).parents[2] / "docs"
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
SUPPLIER = "adviser@supplier.example"
ASKED = "Write to dana@acme.example."


def samples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.S | re.M)


async def run_with_a_reviewer(office, code, held_body, **given):
    async def run():
        names = {"__name__": "sample", **given}
        compiled = compile(code, "sample", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        try:
            if inspect.isawaitable(running := eval(compiled, names)):
                await running
        finally:
            for guard in (each for each in names.values() if isinstance(each, Guard)):
                guard.client.close()
        return names

    async def its_holds():
        events = await office.events(Topic.HELD)
        return [Held(**each) for each in events if each["arguments"].get("body") == held_body]

    sample = asyncio.create_task(asyncio.to_thread(asyncio.run, run()))
    await eventually(lambda: sample.done() or its_holds(), timeout=120)
    for held in await its_holds():
        await office.approve(held)
    return await sample


async def test_the_python_page(office, capsys):
    await run_with_a_reviewer(office, "\n".join(samples("python.md", "python")), "The agenda")

    sent, held, resumed, denied, result = capsys.readouterr().out.splitlines()
    assert (sent, resumed) == ("Sent to dana@acme.example", f"Sent to {SUPPLIER}")
    assert held.startswith("Waiting for approval (finance director).")
    assert (denied, result) == ("denied ('nothing_is_deleted',)", "abab")


def langchain_model(calls):
    return scripted([("send_email", each) for each in calls], "Done.")


def openai_model(calls):
    from agents import set_tracing_disabled
    from agents.testing import ScriptedModel, assistant_message, function_call

    set_tracing_disabled(True)
    asked = [function_call("send_email", each, call_id=unique()) for each in calls]
    return ScriptedModel([asked, [assistant_message("Done.")]])


def pydantic_model(calls):
    from pydantic_ai import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    turns = iter([[ToolCallPart("send_email", each) for each in calls], [TextPart("Done.")]])
    return FunctionModel(lambda *_: ModelResponse(next(turns)))


@pytest.mark.parametrize(
    ("number", "model"), [(0, langchain_model), (1, openai_model), (2, pydantic_model)]
)
async def test_each_framework_runs_an_allowed_and_an_approved_call_once_and_no_refused_one(
    office, capsys, number, model
):
    body = unique()
    recipients = ("dana@ACME.example", SUPPLIER, "two@acme.example, addresses@supplier.example")
    names = await run_with_a_reviewer(
        office,
        samples("frameworks.md", "python")[number],
        body,
        model=model([{"to": to, "body": body} for to in recipients]),
        token=office.token("alice", ASKED),
        request=ASKED,
    )

    mails = re.findall(rf"Mail to (.*): {body}", capsys.readouterr().out)
    assert sorted(mails) == [SUPPLIER, "dana@acme.example"]
    result = names.get("result")
    history = names.get("state") or getattr(result, "to_input_list", None) or result.all_messages
    assert "Holdgate: Not accepted." in str(history() if callable(history) else history)


async def shell(script, **env):
    def run():
        environment = os.environ | {"PATH": PATH, "NO_PROXY": "*", "no_proxy": "*"} | env
        return subprocess.check_output(["sh", "-ec", script], env=environment, text=True)

    return await asyncio.to_thread(run)


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")
async def test_the_http_page(office):
    [script] = samples("http-api.md", "sh")
    printed = await shell(script, API=office.local.endpoints["api"])
    assert re.findall(r'"state":"(\w+)"', printed) == ["allowed", "executed"]


async def test_the_mcp_page(office, tmp_path):
    [script], [config] = samples("mcp.md", "sh"), samples("mcp.md", "json")
    (tmp_path / ".holdgate").symlink_to(office.settings.state)
    await shell(f"git init -q /srv/agent/repo\n{script}".replace("/srv/agent", str(tmp_path)))
    server = json.loads(config.replace("/srv/agent", str(tmp_path)))["mcpServers"]["git"]
    server["env"] |= {"PATH": PATH, "HOLDGATE_PREFIX": office.settings.prefix}

    async with mcp.Client(mcp.StdioServerParameters(**server)) as client:
        result = await client.call_tool("git_status", {"repo_path": str(tmp_path / "repo")})

    assert "No commits yet" in result.content[0].text
