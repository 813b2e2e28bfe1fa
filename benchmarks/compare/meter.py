"""The steady part of a run: what was done in it, and what each process spent."""

import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import psutil

Figures = dict[str, Any]


class BenchError(Exception):
    """A row did not do the work that it is meant to measure."""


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
            self._readings.append(_Reading(time.perf_counter(), done, cpu_s))
            self._due = time.perf_counter() + self._window.measure_s
        return len(self._readings) < 2 and not is_last

    def figures(self) -> Figures:
        if len(self._readings) < 2 or self._readings[0].done == self._readings[1].done:
            raise BenchError("nothing was counted in the measured window")
        first, last = self._readings
        done = last.done - first.done
        return {
            "per_s": done / (last.at - first.at),
            "counted": done,
            "cpu_ms": {
                name: 1000 * (spent - first.cpu_s[name]) / done
                for name, spent in last.cpu_s.items()
            },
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
    rates = [(await measure(settings, trial))["per_s"] for settings in candidates]
    best = candidates[rates.index(max(rates))]
    trials = [s | {"per_s": round(rate)} for s, rate in zip(candidates, rates, strict=True)]
    return await measure(best, window) | {"settings": best, "trials": trials}
