import asyncio
import os
import signal
import sys

import psutil
import pytest

from holdgate.infra.processes import Child, free_port
from holdgate.schemas.errors import SetupError
from tests.support.stack import eventually

WITH_GRANDCHILD = "sleep 300 & echo $$ $!; wait"
PARENT = f"""
import asyncio, pathlib, signal, sys
from holdgate.infra.processes import Child

# A shell leaves it ignored in whatever it starts in the background.
signal.signal(signal.SIGINT, signal.default_int_handler)

async def main():
    child = Child("inner", ["sh", "-c", {WITH_GRANDCHILD!r}], log=pathlib.Path(sys.argv[1]))
    await child.start()
    await child.wait()

asyncio.run(main())
"""


def ended(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
async def shell(tmp_path):
    children = []

    async def start(script, **options):
        child = Child("shell", ["sh", "-c", script], log=tmp_path / "logs/shell.log", **options)
        children.append(child)
        await child.start()
        await eventually(child.log_tail)
        return child

    yield start
    for child in children:
        await child.kill()


async def test_both_streams_reach_the_log_and_env_adds_to_the_parents(shell, monkeypatch):
    monkeypatch.setenv("INHERITED", "one")
    child = await shell("echo $INHERITED; echo $ADDED >&2; exit 3", env={"ADDED": "two"})
    assert await child.wait() == 3
    assert child.log_tail() == "one\ntwo"


async def test_a_child_is_outside_the_group_that_ctrl_c_reaches(shell):
    child = await shell(WITH_GRANDCHILD)
    assert os.getpgid(child.pid) != os.getpgrp()


async def test_stopping_a_child_ends_what_it_started(shell):
    child = await shell(WITH_GRANDCHILD)
    pid, grandchild = child.log_tail().split()
    await child.stop()
    assert (child.pid, await child.wait()) == (int(pid), -signal.SIGTERM)
    await eventually(lambda: ended(grandchild))


async def test_a_child_that_ignores_sigterm_is_killed(shell):
    child = await shell(f"trap '' TERM; {WITH_GRANDCHILD}")
    await child.stop(grace_s=0.05)
    assert await child.wait() == -signal.SIGKILL


async def test_a_frozen_child_still_stops_cleanly(shell):
    child = await shell(f"trap 'exit 7' TERM; {WITH_GRANDCHILD}")
    os.kill(child.pid, signal.SIGSTOP)
    await child.stop()
    assert await child.wait() == 7


async def test_a_killed_child_starts_again_and_its_tail_leaves_out_the_last_run(shell):
    child = await shell("echo $$; exec sleep 300")
    first = child.pid
    await child.kill()
    await child.start()
    assert await eventually(child.log_tail) == str(child.pid)
    assert child.log.read_text().split() == [str(first), str(child.pid)]


async def test_giving_up_on_a_wait_leaves_the_child_running(shell):
    child = await shell(WITH_GRANDCHILD)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(child.wait(), 0.01)
    await child.stop()
    assert await child.wait() == -signal.SIGTERM


@pytest.mark.parametrize("fate", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
async def test_nothing_outlives_the_parent(tmp_path, fate):
    log = tmp_path / "inner.log"
    log.touch()
    parent = await asyncio.create_subprocess_exec(sys.executable, "-c", PARENT, log)
    await eventually(log.read_text)
    family = [process.pid for process in psutil.Process(parent.pid).children(recursive=True)]
    assert len(family) == 3  # The guard, the child and the grandchild.
    parent.send_signal(fate)
    await parent.wait()
    await eventually(lambda: all(map(ended, family)))


async def test_a_missing_program_is_named_and_leaves_no_guard(tmp_path):
    before = set(psutil.Process().children())
    with pytest.raises(SetupError, match=r"Could not start ghost.*absent"):
        await Child("ghost", [tmp_path / "absent"], log=tmp_path / "log").start()
    assert set(psutil.Process().children()) <= before


def test_no_port_is_given_twice():
    assert len({free_port() for _ in range(300)}) == 300
