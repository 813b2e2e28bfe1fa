import os

import pytest

from holdgate.connectors.gate_folder import expand, load_function, load_gate
from holdgate.schemas.errors import SetupError
from tests.support.gate_files import Folder


@pytest.fixture
def folder(tmp_path):
    return Folder.starter(tmp_path)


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


def test_an_edit_that_keeps_a_files_size_and_time_is_loaded(folder, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", False)
    for limit in (1, 2):
        folder.write("crm.py", f"def limit(): return {limit}")
        os.utime(folder.path / "crm.py", (1, 1))
        assert load_function(folder.path, "crm.py:limit")() == limit
