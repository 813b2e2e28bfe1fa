"""Where to draw a threshold, given scores and what each row turned out to be.

A row is flagged when its score is at least the threshold, as under a rule's `at_least`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, pairwise

from holdgate.rules import statistics
from holdgate.rules.statistics import Confusion, Estimate, ReliabilityBin

MIN_ROWS_PER_CLASS = 30
"""With fewer, even a perfect record leaves room for an error rate above one in nine."""


@dataclass(frozen=True)
class LabelledScores:
    scores: Sequence[float]
    labels: Sequence[bool]
    weights: Sequence[float] | None = None
    """How many rows each one stands for, when only a sample was labelled."""
    skipped: int = 0
    """Rows of the source that had no score or no label."""

    def weight_by_score(self, label: bool) -> Mapping[float, float]:
        chosen = [each == label for each in self.labels]
        weights = self.weights or [1] * len(chosen)
        return statistics.totals(compress(self.scores, chosen), compress(weights, chosen))


@dataclass(frozen=True)
class Gap:
    highest_negative: float
    lowest_positive: float

    @property
    def width(self) -> float:
        """Zero or less when the classes overlap."""
        return _tidy(self.lowest_positive - self.highest_negative)


@dataclass(frozen=True)
class Performance:
    """What one threshold does to the rows."""

    threshold: float
    confusion: Confusion
    recall: Estimate | None
    precision: Estimate | None
    kappa: float | None


@dataclass(frozen=True)
class Calibration:
    positives: int
    negatives: int
    gap: Gap | None
    """None unless both classes have rows."""
    proposed: float | None
    """None when no threshold does better than chance."""
    performance: Performance | None
    """At the threshold that was given, or else the proposed one."""
    brier: float | None
    ece: float | None
    reliability: Sequence[ReliabilityBin]
    """Empty, and the two above None, unless every score is a probability."""

    @property
    def is_thin(self) -> bool:
        return min(self.positives, self.negatives) < MIN_ROWS_PER_CLASS

    @property
    def overlaps(self) -> bool:
        return self.gap is not None and self.gap.width <= 0


def calibrate(rows: LabelledScores, *, threshold: float | None = None) -> Calibration:
    """Overlapping classes, thin data and no data at all are results like any other."""
    positive, negative = rows.weight_by_score(True), rows.weight_by_score(False)
    gap = Gap(max(negative), min(positive)) if positive and negative else None
    proposed = _best_threshold(positive, negative) if gap else None
    chosen = proposed if threshold is None else threshold

    brier, bins = None, []
    if rows.scores and min(rows.scores) >= 0 and max(rows.scores) <= 1:
        brier = statistics.brier_score(rows.labels, rows.scores, rows.weights)
        bins = statistics.reliability_bins(rows.labels, rows.scores, rows.weights)
    positives = sum(rows.labels)
    return Calibration(
        positives=positives,
        negatives=len(rows.labels) - positives,
        gap=gap,
        proposed=proposed,
        performance=None if chosen is None else _performance(rows, chosen),
        brier=brier,
        ece=statistics.expected_calibration_error(bins),
        reliability=bins,
    )


def _best_threshold(
    positive: Mapping[float, float], negative: Mapping[float, float]
) -> float | None:
    """Maximize recall less the false-positive rate (Youden's J), which is the gap if there is one.

    Unlike accuracy or F1, it does not move with how common positives happen to be in the rows.
    Of equals the lowest wins, since a needless hold costs less than a miss.
    """
    all_positive, all_negative = sum(positive.values()), sum(negative.values())
    merit = best_merit = 0.0
    best = None
    for below, above in pairwise(sorted(positive.keys() | negative.keys())):
        merit += negative.get(below, 0) / all_negative - positive.get(below, 0) / all_positive
        if merit > best_merit + 1e-12:
            best_merit, best = merit, (below, above)
    if best is None:
        return None
    # Halfway, since the model's answers wobble from call to call.
    below, above = best
    middle = _tidy(below / 2 + above / 2)
    return middle if below < middle <= above else above


def _performance(rows: LabelledScores, threshold: float) -> Performance:
    columns = rows.labels, [score >= threshold for score in rows.scores], rows.weights
    return Performance(
        threshold=threshold,
        confusion=statistics.confusion(*columns),
        recall=statistics.recall(*columns),
        precision=statistics.precision(*columns),
        kappa=statistics.cohen_kappa(*columns),
    )


def _tidy(number: float) -> float:
    """Drop the noise of binary arithmetic, so that 0.15 is not 0.15000000000000002."""
    return float(f"{number:.12g}")
