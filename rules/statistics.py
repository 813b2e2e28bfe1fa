"""How well scores and predictions agree with labels.

Every function takes parallel sequences, one item a row. A row that was labelled at a sampling
rate of `r` stands for `1 / r` rows, which is its weight. A figure with no rows under it is None.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TypeVar

Weights = Sequence[float] | None
Key = TypeVar("Key", bound=Hashable)

_Z_95 = 1.959963984540054
_BINS = 10


@dataclass(frozen=True)
class Estimate:
    """A proportion and its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Confusion:
    true_positives: float
    false_positives: float
    false_negatives: float
    true_negatives: float


@dataclass(frozen=True)
class ReliabilityBin:
    """The rows whose score is above `low` and at most `high`. The first bin also takes 0."""

    low: float
    high: float
    weight: float
    mean_score: float
    positive_share: float


def confusion(
    labels: Sequence[bool], flagged: Sequence[bool], weights: Weights = None
) -> Confusion:
    cells = totals(zip(labels, flagged, strict=True), _or_ones(weights, labels))
    return Confusion(cells[True, True], cells[False, True], cells[True, False], cells[False, False])


def recall(
    labels: Sequence[bool], flagged: Sequence[bool], weights: Weights = None
) -> Estimate | None:
    return _share(flagged, among=labels, weights=weights)


def precision(
    labels: Sequence[bool], flagged: Sequence[bool], weights: Weights = None
) -> Estimate | None:
    return _share(labels, among=flagged, weights=weights)


def cohen_kappa(
    first: Sequence[Hashable], second: Sequence[Hashable], weights: Weights = None
) -> float | None:
    """Agreement beyond chance. None when both sides always give one and the same label."""
    cells = totals(zip(first, second, strict=True), _or_ones(weights, first))
    by_first = totals((label for label, _ in cells), cells.values())
    by_second = totals((label for _, label in cells), cells.values())
    if len(by_first.keys() | by_second.keys()) < 2:
        return None
    total = sum(cells.values())
    observed = sum(cells[label, label] for label in by_first) / total
    by_chance = sum(weight * by_second[label] for label, weight in by_first.items()) / total**2
    return (observed - by_chance) / (1 - by_chance)


def brier_score(
    labels: Sequence[bool], scores: Sequence[float], weights: Weights = None
) -> float | None:
    weights = _or_ones(weights, labels)
    rows = zip(labels, scores, weights, strict=True)
    error = sum(weight * (score - label) ** 2 for label, score, weight in rows)
    return error / sum(weights) if labels else None


def reliability_bins(
    labels: Sequence[bool], scores: Sequence[float], weights: Weights = None
) -> list[ReliabilityBin]:
    """Split probabilities into bins of equal width, and leave out the empty ones."""
    sums = [[0.0, 0.0, 0.0] for _ in range(_BINS)]
    for label, score, weight in zip(labels, scores, _or_ones(weights, labels), strict=True):
        # The nudge keeps a score on an edge in the lower bin, however the product rounds.
        cell = sums[int(score * _BINS - 1e-9)]
        cell[0] += weight
        cell[1] += weight * score
        cell[2] += weight * label
    return [
        ReliabilityBin(at / _BINS, (at + 1) / _BINS, weight, score / weight, positive / weight)
        for at, (weight, score, positive) in enumerate(sums)
        if weight
    ]


def expected_calibration_error(bins: Sequence[ReliabilityBin]) -> float | None:
    error = sum(each.weight * abs(each.mean_score - each.positive_share) for each in bins)
    return error / sum(each.weight for each in bins) if bins else None


def totals(keys: Iterable[Key], weights: Iterable[float]) -> defaultdict[Key, float]:
    """The sum of the weights under each key."""
    sums: defaultdict[Key, float] = defaultdict(int)
    for key, weight in zip(keys, weights, strict=True):
        sums[key] += weight
    return sums


def _share(hits: Sequence[bool], *, among: Sequence[bool], weights: Weights) -> Estimate | None:
    """Wilson's interval, at Kish's effective sample size: a heavy row is still one observation."""
    kept = list(compress(_or_ones(weights, among), among))
    total = sum(kept)
    if not total:
        return None
    share = sum(compress(kept, compress(hits, among))) / total
    size = total**2 / sum(weight * weight for weight in kept)
    pull = _Z_95**2 / size
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    low = 0.0 if share == 0 else centre - reach
    high = 1.0 if share == 1 else centre + reach
    return Estimate(share, low, high)


def _or_ones(weights: Weights, rows: Sequence[object]) -> Sequence[float]:
    return [1] * len(rows) if weights is None else weights
