"""How long and how large each kind of measurement is."""

from dataclasses import dataclass

from benchmarks.compare.meter import Window


@dataclass(frozen=True)
class Plan:
    window: Window
    """Of a row at saturation."""
    trial: Window
    """Of each try at finding a peer's best settings."""
    prepared: int
    """The most actions that one row can send."""
    delay_samples: int
    warm_actions: int
    warm_transactions: int
    starts: int


FULL = Plan(
    window=Window(settle_s=3, measure_s=10),
    trial=Window(settle_s=2, measure_s=3),
    prepared=120_000,
    delay_samples=2000,
    warm_actions=40_000,
    warm_transactions=2000,
    starts=3,
)
QUICK = Plan(
    window=Window(settle_s=2, measure_s=4),
    trial=Window(settle_s=1, measure_s=1.5),
    prepared=50_000,
    delay_samples=500,
    warm_actions=12_000,
    warm_transactions=600,
    starts=1,
)
