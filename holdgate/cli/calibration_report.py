"""A calibration, for a terminal or for a program."""

import math
from collections.abc import Iterator

import click
import orjson

from holdgate.rules.calibration import MIN_ROWS_PER_CLASS, Calibration, LabelledScores
from holdgate.rules.statistics import Estimate, totals

_BANDS = 20
_BAR_WIDTH = 22


def report_json(rows: LabelledScores, result: Calibration) -> str:
    at = result.performance
    recall, precision = (at.recall, at.precision) if at else (None, None)
    report = {
        "threshold": at and at.threshold,
        "recall": recall and recall.value,
        "precision": precision and precision.value,
        "recall_interval": recall and [recall.low, recall.high],
        "precision_interval": precision and [precision.low, precision.high],
        "proposed_threshold": result.proposed,
        "overlap": result.overlaps,
        "thin": result.is_thin,
        "findings": list(_findings(rows, result)),
        "gap": result.gap and {**vars(result.gap), "width": result.gap.width},
        "positives": result.positives,
        "negatives": result.negatives,
        "skipped": rows.skipped,
        "confusion": at and at.confusion,
        "kappa": at and at.kappa,
        "brier": result.brier,
        "ece": result.ece,
        "reliability": result.reliability,
    }
    return orjson.dumps(report).decode()


def report_text(rows: LabelledScores, result: Calibration) -> str:
    parts = _chart(rows, result), _findings(rows, result), _figures(result)
    return "\n\n".join(filter(None, map("\n".join, parts)))


def _findings(rows: LabelledScores, result: Calibration) -> Iterator[str]:
    if gap := result.gap:
        ends = (
            f"negatives reach {gap.highest_negative:g} "
            f"and positives start at {gap.lowest_positive:g}"
        )
        if not result.overlaps:
            yield f"The classes are separated by a gap of {gap.width:g}: {ends}."
        else:
            yield f"The classes overlap: {ends}, so every threshold makes mistakes."
        if result.proposed is None:
            yield "No threshold beats chance. If a low score means yes, swap with --positive."
    if result.is_thin:
        yield (
            f"The data is too thin to trust: {result.positives:,} positive and "
            f"{result.negatives:,} negative, where each class needs {MIN_ROWS_PER_CLASS} rows."
        )
    if rows.skipped:
        yield f"Rows skipped for lack of a score or a label: {rows.skipped:,}."


def _figures(result: Calibration) -> Iterator[str]:
    if at := result.performance:
        origin = "proposed" if at.threshold == result.proposed else "given"
        if result.proposed not in (None, at.threshold):
            origin += f"; {result.proposed} is proposed"
        counts = at.confusion
        yield click.style(f"threshold  {at.threshold} ({origin})", bold=True)
        yield f"recall     {_estimate(at.recall)}"
        yield f"precision  {_estimate(at.precision)}"
        yield (
            f"positives  {counts.true_positives:,.0f} caught, {counts.false_negatives:,.0f} missed"
        )
        yield (
            f"negatives  {counts.true_negatives:,.0f} passed, {counts.false_positives:,.0f} flagged"
        )
    others = {"kappa": at.kappa if at else None, "Brier": result.brier, "ECE": result.ece}
    yield from (f"{name:<11}{value:.3f}" for name, value in others.items() if value is not None)


def _estimate(estimate: Estimate | None) -> str:
    if estimate is None:
        return "undefined"
    return f"{estimate.value:.3f} (95% interval {estimate.low:.3f} to {estimate.high:.3f})"


def _chart(rows: LabelledScores, result: Calibration) -> Iterator[str]:
    """Back-to-back histograms, each to its own scale so that a rare class still shows."""
    if not rows.scores:
        return
    low, high = min(0.0, min(rows.scores)), max(1.0, max(rows.scores))
    step = high / _BANDS - low / _BANDS

    def band(score: float) -> int:
        return min(math.floor(score / step - low / step + 1e-9), _BANDS - 1)

    def histogram(label: bool) -> list[float]:
        by_score = rows.weight_by_score(label)
        by_band = totals(map(band, by_score), by_score.values())
        return [by_band[index] for index in range(_BANDS)]

    negative, positive = histogram(False), histogram(True)
    threshold = result.performance.threshold if result.performance else math.nan

    yield f"{'negative':>{_BAR_WIDTH + 10}}    score    positive"
    for index in range(_BANDS):
        left = click.style(_bar(negative[index], max(negative)).rjust(_BAR_WIDTH), fg="blue")
        right = click.style(_bar(positive[index], max(positive)), fg="yellow")
        line = (
            f"{_count(negative[index]):>9} {left} | {low + index * step:^7.2f} | "
            f"{right} {_count(positive[index])}"
        )
        is_marked = low <= threshold <= high and band(threshold) == index
        yield f"{line}  <- threshold {threshold:g}" if is_marked else line


def _bar(weight: float, largest: float) -> str:
    return "#" * math.ceil(_BAR_WIDTH * weight / largest) if weight else ""


def _count(weight: float) -> str:
    return f"{weight:,.0f}" if weight else ""
