"""The steady part of a run: what was done in it, and what each process spent."""

import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psutil

Figures = dict[str, Any]


class BenchError(Exception):
    """A row did not do the work that it is meant to measure."""


class NothingCountedError(BenchError):
    """No action ended in the measured window."""


@dataclass(frozen=True)
class Window:
    """How long to run before counting, and how long to count."""

    settle_s: float
    measure_s: float


@dataclass(frozen=True)
class _Reading:
    at: float
    done: int
    cpu_s: dict[str, float]
    machine_cpu_s: float


class Meter:
    """Give it the running count after each piece of work, until it says to stop."""

    def __init__(self, window: Window, pids: Mapping[str, int]) -> None:
        self._window = window
        self._processes = {name: psutil.Process(pid) for name, pid in pids.items()}
        self._due = time.perf_counter() + window.settle_s
        self._readings: list[_Reading] = []

    def keep_going(self, done: int, *, is_last: bool = False) -> bool:
        """`is_last` ends the window early, for when the prepared work has run out."""
        if len(self._readings) < 2 and (is_last or time.perf_counter() >= self._due):
            cpu_s = {name: sum(p.cpu_times()[:2]) for name, p in self._processes.items()}
            machine_cpu_s = sum(psutil.cpu_times()[:3])  # User, nice and system.
            self._readings.append(_Reading(time.perf_counter(), done, cpu_s, machine_cpu_s))
            self._due = time.perf_counter() + self._window.measure_s
        return len(self._readings) < 2 and not is_last

    def figures(self) -> Figures:
        if len(self._readings) < 2 or self._readings[0].done == self._readings[1].done:
            raise NothingCountedError("nothing was counted in the measured window")
        first, last = self._readings
        done, seconds = last.done - first.done, last.at - first.at
        cpu_s = {name: spent - first.cpu_s[name] for name, spent in last.cpu_s.items()}
        other_cpu_s = last.machine_cpu_s - first.machine_cpu_s - sum(cpu_s.values())
        return {
            "per_s": done / seconds,
            "counted": done,
            "cpu_ms": {name: 1000 * spent / done for name, spent in cpu_s.items()},
            "cores_used": sum(cpu_s.values()) / seconds,
            "cores_used_by_others": max(0.0, other_cpu_s / seconds),
            "memory_mb": {name: p.memory_info().rss / 1e6 for name, p in self._processes.items()},
        }


async def at_its_best(
    measure: Callable[[Figures, Window], Awaitable[Figures]],
    candidates: Sequence[Figures],
    *,
    trial: Window,
    window: Window,
) -> Figures:
    """Tries each of a peer's settings briefly, then measures the fastest afresh."""
    if len(candidates) == 1:
        return await measure(candidates[0], window) | {"settings": candidates[0]}
    rates = [0.0] * len(candidates)
    for number, settings in enumerate(candidates):
        with suppress(NothingCountedError):
            rates[number] = (await measure(settings, trial))["per_s"]
    best = candidates[rates.index(max(rates))]
    trials = [s | {"per_s": round(rate)} for s, rate in zip(candidates, rates, strict=True)]
    return await measure(best, window) | {"settings": best, "trials": trials}
