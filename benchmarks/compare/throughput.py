"""Holdgate at saturation."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import AsyncExitStack
from statistics import fmean

from benchmarks.compare.load import Saturated, saturate, state_of
from benchmarks.compare.meter import BenchError, Figures
from benchmarks.compare.rig import DECIDED, DECIDING, Rig
from holdgate import Settings
from holdgate.connectors.clickhouse.reader import open_reader

_TENFOLD_SENTENCES = 117
_REBALANCE_S = 4
_KEEPING_UP_S = 3
"""The record stage's own wait between inserts, and a second for the last one."""
_GIVE_UP_S = 60
_STORED = """
    SELECT countIf(change = 0) AS decided,
           countIf(change = 0 AND state IN ('allowed', 'pending_review') AND model != ''
                   AND empty(unanswered)) AS judged,
           countIf(state = 'executed') AS executed
    FROM decisions
"""


async def measure(
    rig: Rig,
    *,
    verdict: bool = False,
    execute: bool = False,
    large: bool = False,
    policy_copies: int = 1,
    workers: int = 1,
) -> Saturated:
    """With a verdict, denied actions are load but do not count: they never reach Jev."""
    if large:
        proposals = rig.proposals(rig.plan.prepared // 4, sentences=_TENFOLD_SENTENCES)
    else:
        proposals = rig.proposals(rig.plan.prepared)
    counted: Sequence[bytes] = (b"allowed", b"pending_review") if verdict else DECIDED
    gate = rig.write_gate(verdict=verdict, policy_copies=policy_copies)

    async with AsyncExitStack() as running:
        stages = (*DECIDING, "execute") if execute else DECIDING
        stack = await running.enter_async_context(rig.stack(gate, stages))
        pids = {name: child.pid for name, child in stack.processes.items()}
        for worker in range(2, workers + 1):
            settings = stack.settings.model_copy(update={"state": rig.new_folder("worker")})
            more = rig.stack(gate, ("enrich", "enforce"), settings)
            await running.enter_async_context(more)
            pids |= {f"{name} {worker}": child.pid for name, child in more.processes.items()}
            await asyncio.sleep(_REBALANCE_S)
        run = await saturate(
            stack.settings,
            proposals,
            rig.plan.window,
            pids | rig.bystanders,
            counted=(b"executed",) if execute else counted,
            passing=(b"allowed", b"executing") if execute else (),
        )
        states = Counter(state_of(status).decode() for status in run.answers.values())
        _check_states(rig, states)
        lag_s = await _wait_for_clickhouse(stack.settings, states, verdict=verdict)

    if lag_s > _KEEPING_UP_S:
        rig.warnings.append(f"ClickHouse did not keep up: it needed {lag_s:.1f} s more")
    more_figures: Figures = {
        "total_cpu_ms": sum(run.figures["cpu_ms"][name] for name in pids),
        "states": dict(states),
        "proposal_bytes": fmean(map(len, proposals)),
        "clickhouse_lag_s": lag_s,
    }
    return Saturated(run.figures | more_figures, run.answers)


def _check_states(rig: Rig, states: Counter[str]) -> None:
    if states.keys() - {"allowed", "pending_review", "denied", "executed", "unavailable"}:
        raise BenchError(f"some actions went wrong: {dict(states)}")
    if missed := states["unavailable"]:
        rig.warnings.append(f"{missed} of {states.total()} actions were unavailable, and uncounted")


async def _wait_for_clickhouse(settings: Settings, states: Counter[str], *, verdict: bool) -> float:
    """How long after the last answer ClickHouse held every decision, and its verdict."""
    permitted = states["allowed"] + states["pending_review"] + states["executed"]
    started = time.perf_counter()
    with open_reader(settings) as reader:
        while (lag_s := time.perf_counter() - started) < _GIVE_UP_S:
            [stored] = await asyncio.to_thread(reader.rows, _STORED)
            # An unavailable action may since have been retried and run, hence not equality.
            if (
                stored["decided"] == states.total()
                and stored["executed"] >= states["executed"]
                and (stored["judged"] >= permitted if verdict else stored["judged"] == 0)
            ):
                return lag_s
            await asyncio.sleep(0.25)
    raise BenchError(f"ClickHouse holds {stored}, but the answers were {dict(states)}")
