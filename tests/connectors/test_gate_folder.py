import logging

import pytest

from holdgate.connectors import gate_folder
from holdgate.connectors.gate_folder import GateWatcher, expand, load_function, load_gate
from holdgate.schemas.errors import SetupError
from tests.support.gate_files import Folder

RUN = ("    normalize:", "    run: {python: tools.py:send}\n    normalize:")


@pytest.fixture
def folder(tmp_path):
    return Folder.starter(tmp_path)


def poll(watcher, times=2):
    for _ in range(times):
        watcher.poll()
    return watcher.current()


def policy(condition):
    return lambda f: f.write(
        "x.cedar", f"forbid (principal, action, resource) when {{{condition}}};"
    )


BREAKAGES = {
    "no config": lambda f: (f.path / "gate.yaml").unlink(),
    "empty": lambda f: f.write("gate.yaml", ""),
    "not UTF-8": lambda f: (f.path / "policy.cedar").write_bytes(b"\xff"),
    "a folder": lambda f: (f.path / "x.cedar").mkdir(),
    "dangling link": lambda f: (f.path / "x.cedar").symlink_to("nowhere"),
    "no policy": lambda f: (f.path / "policy.cedar").unlink(),
    "bad schema": lambda f: f.edit("gate.yaml", "{type: string}", "{$ref: '#/nowhere'}"),
    "no function": lambda f: f.edit("gate.yaml", *RUN),
    "deep brackets": policy("(" * 5000 + "true" + ")" * 5000),
    "long index": policy("context" + '["a"]' * 50_000),
    "long chain": policy(" || ".join(["true"] * 200)),
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_a_broken_gate_leaves_the_old_one_and_is_logged_once(folder, caplog, breakage):
    watcher = GateWatcher(folder.path)
    old = watcher.current()
    BREAKAGES[breakage](folder)
    assert poll(watcher, 6) is old
    assert [record.levelno for record in caplog.records] == [logging.ERROR]


def test_a_fault_in_the_loader_itself_does_not_reach_the_stage(folder, caplog, monkeypatch):
    watcher = GateWatcher(folder.path)
    monkeypatch.setattr(gate_folder, "gate_from", lambda _: 1 / 0)
    folder.edit("gate.yaml", "helpdesk", "desk")
    assert poll(watcher, 6).config.name == "helpdesk"
    assert ["ZeroDivisionError" in record.mistakes for record in caplog.records] == [True]


def test_a_change_loads_only_once_two_polls_agree(folder):
    watcher = GateWatcher(folder.path)
    folder.edit("gate.yaml", "helpdesk", "desk")
    assert [poll(watcher, 1).config.name for _ in range(2)] == ["helpdesk", "desk"]


def test_a_gate_loads_once_its_function_is_mended(folder):
    watcher = GateWatcher(folder.path)
    folder.edit("gate.yaml", *RUN)
    assert poll(watcher).config.tools["ticket.reply"].run is None
    folder.write("tools.py", "def send(): ...")
    assert poll(watcher).config.tools["ticket.reply"].run


def test_the_version_covers_policies_but_not_facts_line_ends_or_editors_files(folder):
    version = load_gate(folder.path).version
    folder.edit("people.yaml", "alice", "alex")
    folder.write(".#policy.cedar", "half a pol")
    config = folder.path / "gate.yaml"
    config.write_bytes(config.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_gate(folder.path).version == version
    (folder.path / "policies" / "more").mkdir(parents=True)
    folder.write("policies/more/X.CEDAR", "forbid (principal, action, resource);")
    assert load_gate(folder.path).version != version


def test_only_braced_variables_are_expanded_and_only_once(monkeypatch):
    monkeypatch.setenv("BASE", "${OTHER}")
    assert expand("${BASE}/{id}?$select=a") == "${OTHER}/{id}?$select=a"
    with pytest.raises(SetupError, match="NOT_SET_ANYWHERE"):
        expand("${NOT_SET_ANYWHERE}")


@pytest.mark.parametrize("code", ["raise SystemExit", "import not_installed", "send = 1"])
def test_a_function_that_cannot_load_is_a_setup_error(folder, code):
    folder.write("tools.py", code)
    with pytest.raises(SetupError, match=r"cannot load tools\.py:send"):
        load_function(folder.path, "tools.py:send")
