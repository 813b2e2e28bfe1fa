"""`holdgate stop` says when a name is wrong, and sets its switch whatever it knows of the gate."""

import asyncio

import pytest

from tests.support.gate_files import Folder, holdgate
from tests.support.stack import running_stack

READ = ("ticket.read", {"ticket": "T-1"})


@pytest.fixture(scope="module")
async def stack(kafka, tmp_path_factory):
    root = tmp_path_factory.mktemp("stop")
    gate = Folder.starter(root / "gate").path
    async with running_stack(kafka, gate, root / "state", stages=("enrich", "enforce")) as stack:
        yield stack


@pytest.fixture
def stop(stack):
    """Runs the command beside the local stack or, if `is_remote`, as in production."""

    async def stop(*options, is_remote=False):
        env = stack.env | ({"HOLDGATE_KEYS": str(stack.keys.folder)} if is_remote else {})
        return await asyncio.to_thread(holdgate, "stop", *options, env=env)

    return stop


@pytest.mark.parametrize(
    ("scope", "meant"),
    [(("--tool", "ticket.raed"), "ticket.read"), (("--tenant", "Acme"), "acme")],
)
async def test_a_misspelt_name_is_an_error_and_its_switch_is_marked_in_the_list(stop, scope, meant):
    result = await stop(*scope)
    listed = await stop("--list")
    released = await stop(*scope, "--release")

    assert (result.exit_code, "Stopped" in result.output) == (1, False)
    assert f"`{scope[1]}`; did you mean `{meant}`?" in result.stderr
    assert (listed.exit_code, "It matches nothing" in listed.stdout) == (0, True)
    assert (released.exit_code, "Nothing is stopped" in released.stdout) == (0, True)


async def test_only_the_names_that_could_not_be_checked_are_doubted(stop):
    scope = ("--tenant", "acme", "--principal", "alcie", "--tool", "ticket.read")
    result = await stop(*scope)
    await stop(*scope, "--release")

    assert result.exit_code == 0
    [doubt] = result.stderr.splitlines()
    assert "principal was not checked" in doubt


@pytest.mark.parametrize(
    ("gate", "exit_code", "said"),
    [
        (None, 0, "no gate is at hand"),
        ("absent", 0, "does not load"),
        ("broken", 0, "does not load"),
        ("outdated", 1, "has no tool `ticket.read`"),
    ],
)
async def test_a_stop_takes_effect_whatever_gate_is_at_hand(
    stack, stop, tmp_path, gate, exit_code, said
):
    Folder.starter(tmp_path / "broken").write("gate.yaml", "tools: [")
    Folder.starter(tmp_path / "outdated").edit("gate.yaml", "ticket.read:", "ticket.fetch:")
    options = ("--gate", tmp_path / gate) if gate else ()

    result = await stop("--tool", "ticket.read", *options, is_remote=True)
    status = await stack.propose(*READ)
    await stop("--tool", "ticket.read", "--release")

    assert (result.exit_code, said in result.stderr) == (exit_code, True)
    assert status.reasons == ("stopped",)
