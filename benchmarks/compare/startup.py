"""How long the command takes to be of use."""

import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.compare.meter import BenchError, Figures
from benchmarks.compare.rig import Rig, started
from holdgate.infra.processes import Child

_HOLDGATE = Path(sys.executable).with_name("holdgate")
_HELPS_PER_START = 3


async def up(rig: Rig) -> Figures:
    """Until `endpoints.json` appears. The first start makes the state folder, and is left out."""
    gate, state = rig.write_gate(verdict=True), rig.new_folder("up")
    env = rig.jev_env | {"HOLDGATE_STATE": str(state)}
    command = Child("holdgate up", [_HOLDGATE, "up", gate], log=state / "up.log", env=env)
    times_s = []
    for _ in range(1 + rig.plan.starts):
        began = time.perf_counter()
        async with started(command, (state / "endpoints.json").exists):
            times_s.append(time.perf_counter() - began)
    return {"seconds": median(times_s[1:])}


async def help_text(rig: Rig) -> Figures:
    command = Child("holdgate --help", [_HOLDGATE, "--help"], log=rig.folder / "help.log")
    times_s = []
    for _ in range(_HELPS_PER_START * rig.plan.starts):
        began = time.perf_counter()
        await command.start()
        if await command.wait():
            raise BenchError(f"holdgate --help failed:\n{command.log_tail()}")
        times_s.append(time.perf_counter() - began)
    return {"seconds": median(times_s)}
