import json
import shlex
import subprocess
import sys

import jsonschema_rs
import pytest

from holdgate.connectors.gate_folder import load_gate
from holdgate.connectors.yaml_files import parse_yaml, plain
from holdgate.infra.processes import free_port
from tests.support.gate_files import Folder, holdgate
from tests.support.stack import EXAMPLES

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
FUNCTION = {"name": "weather", "description": "Now.", "parameters": SCHEMA}
MCP_TOOL = {"name": "weather", "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}}
SERVER = """
import sys
from mcp.server.mcpserver import MCPServer
server = MCPServer("notes")
@server.tool()
def add_note(text: str, tags: list[str] | None = None) -> str: ...
if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
"""


@pytest.fixture
def drafted(tmp_path):
    def draft(listing, option="--from-openai"):
        (tmp_path / "tools.json").write_text(json.dumps(listing))
        result = holdgate("init", tmp_path / "gate", option, tmp_path / "tools.json")
        assert result.exit_code == 0, result.output
        checked = holdgate("check", tmp_path / "gate")
        assert checked.exit_code == 0, checked.output
        return load_gate(tmp_path / "gate").config.tools, result.output + checked.output

    return draft


def test_nothing_is_written_if_any_file_is_in_the_way(tmp_path):
    (tmp_path / "agent.py").write_text("mine")
    (tmp_path / "cases.yaml").symlink_to("nowhere")
    result = holdgate("init", tmp_path)
    assert (result.exit_code, "agent.py, cases.yaml" in result.output) == (1, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["agent.py", "cases.yaml"]
    assert (tmp_path / "agent.py").read_text() == "mine"


@pytest.mark.parametrize(
    ("option", "listing"),
    [
        ("--from-openai", [{"type": "function", "function": FUNCTION}]),
        ("--from-openai", {"tools": [{"type": "function", **FUNCTION}, {"type": "web_search"}]}),
        ("--from-mcp", {"tools": [MCP_TOOL]}),
        ("--from-mcp", {"jsonrpc": "2.0", "id": 1, "result": {"tools": [MCP_TOOL]}}),
    ],
)
def test_each_form_of_list_gives_consequential_tools_that_are_held(drafted, option, listing):
    tools, output = drafted(listing, option)
    assert {n: (t.arguments, t.consequential) for n, t in tools.items()} == {
        "weather": (SCHEMA, True)
    }
    assert "ok  weather is held" in output


def test_what_the_list_says_stays_text(drafted, tmp_path):
    texts = [
        *("x\n    consequential: false", '"); permit(principal, action, resource); //', "${HOME}"),
        *("*a", "&a", "!!python/none", "<<", "=", "007", "1.10", "null", "no", "", " #", "- a: b"),
        *("\x1b[2J", "\x85\u2028\ufeff\0", "a" * 200 + "  b", "😀 ë", "__entity", "{{x}}"),
    ]
    schema = {"type": "object", "properties": {text: {"const": text} for text in texts}}
    names = ["1.10", "true", "007"]
    tools, _ = drafted([{"name": n, "description": texts[0], "parameters": schema} for n in names])
    assert list(tools) == names
    for tool in tools.values():
        assert (tool.arguments, tool.description, tool.consequential) == (schema, texts[0], True)
    assert "007" not in (tmp_path / "gate" / "policy.cedar").read_text()


def test_what_a_gate_cannot_hold_is_left_out_and_said(drafted):
    def tool(name, argument):
        return {"name": name, "parameters": {"type": "object", "properties": {"a": argument}}}

    deep = {}
    for _ in range(190):
        deep = {"items": deep}
    tools, output = drafted(
        [
            tool('x"\x1b[2J', {}),
            tool("read_only", {}),
            tool("lookahead", {"type": "string", "pattern": "^(?!x)"}),
            tool("deep", deep),
            tool("remote", {"$ref": "file:///nowhere.json"}),
        ]
    )
    assert {name: tool.arguments["properties"]["a"] for name, tool in tools.items()} == {
        "lookahead": {"type": "string"},
        "deep": {},
        "remote": {},
    }
    assert (output.count("note: "), "\x1b" in output) == (5, False)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[{]", "is not JSON"),
        ("{}", "must hold a list"),
        ("[]", "no tool"),
        ("[1]", "tool 1 in the list has no name"),
        (json.dumps([FUNCTION, FUNCTION]), "two tools called weather"),
    ],
)
def test_a_bad_list_is_named_and_nothing_is_written(tmp_path, text, said):
    (tmp_path / "tools.json").write_text(text)
    assert said in holdgate("init", tmp_path / "g", "--from-openai", tmp_path / "tools.json").output
    assert not (tmp_path / "g").exists()


def test_a_live_mcp_server_is_drafted_by_command_and_by_url(tmp_path):
    (tmp_path / "server.py").write_text(SERVER)
    command, port = [sys.executable, str(tmp_path / "server.py")], free_port()
    with subprocess.Popen([*command, str(port)], stderr=subprocess.PIPE, text=True) as server:
        try:
            init = [sys.executable, "-m", "holdgate", "init", tmp_path / "stdio"]
            subprocess.run([*init, "--from-mcp", shlex.join(command)], check=True)
            assert any("running on" in line for line in server.stderr)
            holdgate("init", tmp_path / "url", "--from-mcp", f"http://127.0.0.1:{port}/mcp")
        finally:
            server.kill()
    for way in ("stdio", "url"):
        assert "ok  add_note is held" in holdgate("check", tmp_path / way).output
    gone = holdgate("init", tmp_path / "x", "--from-mcp", f"http://127.0.0.1:{port}/mcp")
    assert "gave no list of tools" in gone.output


@pytest.mark.parametrize("kind", ["gate", "cases"])
def test_real_files_fit_the_schema_that_init_writes_for_editors(tmp_path, kind):
    Folder.starter(tmp_path)
    written = (tmp_path / f"{kind}.schema.json").read_text()
    assert written == holdgate("schema", kind).output
    assert f"$schema={kind}.schema.json" in (tmp_path / f"{kind}.yaml").read_text()

    validator = jsonschema_rs.validator_for(json.loads(written))
    for path in (tmp_path / f"{kind}.yaml", *EXAMPLES.rglob(f"{kind}.yaml")):
        document = plain(parse_yaml(str(path), path.read_text()))
        validator.validate(document)
        assert not validator.is_valid(document | {"misspelt": 1})


def test_the_schema_takes_durations_as_people_write_them():
    grant = json.loads(holdgate("schema", "gate").output)["$defs"]["Timing"]["properties"]["grant"]
    assert grant["default"] == "5m"
    fits = [jsonschema_rs.is_valid(grant, one) for one in ("1.5s", 0, 300, "soon")]
    assert fits == [True, True, False, False]
