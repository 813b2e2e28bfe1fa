"""`holdgate keys` in a folder that lacks what is asked for."""

import pytest

from tests.support.gate_files import holdgate
from tests.support.stack import PROCUREMENT


def keys(folder, *arguments):
    return holdgate("keys", *arguments, env={"HOLDGATE_KEYS": str(folder)})


@pytest.mark.parametrize(("source", "lacks"), [("nowhere", "public/*"), ("enrich", "grant")])
def test_an_export_that_would_be_incomplete_copies_nothing(tmp_path, source, lacks):
    keys(tmp_path / "all", "create", PROCUREMENT)
    assert keys(tmp_path / "all", "export", "enrich", tmp_path / "enrich").exit_code == 0

    result = keys(tmp_path / source, "export", "enforce", tmp_path / "enforce")

    assert (result.exit_code, lacks in result.output) == (1, True)
    assert not (tmp_path / "enforce").exists()


def test_a_list_of_no_keys_names_the_folder(tmp_path):
    result = keys(tmp_path, "list")
    assert (result.exit_code, str(tmp_path) in result.output) == (1, True)
