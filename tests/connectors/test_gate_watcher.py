import logging

import pytest

from holdgate.connectors import gate_watcher
from holdgate.connectors.gate_watcher import GateWatcher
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
    monkeypatch.setattr(gate_watcher, "gate_from", lambda _: 1 / 0)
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


def test_an_edit_to_a_sources_code_gives_a_new_gate_of_the_same_version(folder):
    (folder.path / "lookups").mkdir()
    folder.write("lookups/crm.py", "def find(**query): return {}")
    folder.edit("gate.yaml", "file: tickets.yaml", "python: lookups/crm.py:find")
    watcher = GateWatcher(folder.path)
    old = watcher.current()
    folder.edit("agent.py", "It ships today.", "It has shipped.")
    assert poll(watcher) is old

    folder.edit("lookups/crm.py", "{}", "{")
    assert poll(watcher) is old
    folder.edit("lookups/crm.py", "{", "None")
    assert poll(watcher) is not old
    assert watcher.current().version == old.version


def test_an_editors_lock_file_does_not_stop_a_change(folder):
    watcher = GateWatcher(folder.path)
    (folder.path / ".#agent.py").symlink_to("nowhere")
    folder.edit("gate.yaml", "helpdesk", "desk")
    assert poll(watcher).config.name == "desk"
