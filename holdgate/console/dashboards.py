"""Turns the rows of the analytics views into charts."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime
from typing import NamedTuple

from holdgate.console import charts, words
from holdgate.console.charts import Axis, Bar, Bars, Matrix, Plot
from holdgate.schemas.base import HOUR_MS, SECOND_MS, JsonObject
from holdgate.schemas.states import State

OPERATION_VIEWS = ("usage", "queue_age", "overturned", "latency", "unavailability")
MODEL_VIEWS = ("agreement", "calibration", "confusion", "reliability", "drift")

_COLOURS = 6
_MAX_BARS = 10
_MAX_LABELS = 8
_SOURCES = {"judge": "Second judge", "reviewer": "Reviewers", "outcome": "Outcomes"}
_AVOIDED = {
    "avoided_by_policy": "Denied by policy",
    "avoided_no_questions": "No questions",
    "avoided_by_reuse": "Verdict reused",
}
_ENDINGS = ("approved", "rejected", "revision_requested", "expired")
_STAGES = {
    "to_decision": ("Time to a decision", "From proposal to first decision."),
    "model": ("Time in the model", "One call to Jev."),
    "queue": ("Time in the queue", "From proposal until Enrich takes it up."),
    "facts_and_enforce": ("Time in facts and enforcement", "The rest of the first decision."),
    "to_review": ("Time to a review", "From proposal to the review that ended its hold."),
    "to_outcome": ("Time to an outcome", "From proposal to the tool's report."),
}

Rows = Sequence[JsonObject]
Naming = Callable[[JsonObject], str]
Views = Mapping[str, Rows]
Chart = Plot | Bars | Matrix
Sections = Mapping[str, Sequence[Chart]]


class Dashboard(NamedTuple):
    figures: dict[str, str]
    sections: Sections
    questions: Sequence[str] = ()
    question: str = ""


def operation(views: Views, days: int) -> Dashboard:
    usage, x = views["usage"], _day_axis(days)

    def total(*columns: str) -> float:
        return float(sum(row[column] for row in usage for column in columns))

    calls = {"model_calls": "Asked", **_AVOIDED}
    costs = {"cost_usd": "Jev", "judge_cost_usd": "Second judge"}
    figures = {
        "Actions": _count(total("actions")),
        "Model calls": _count(total("model_calls")),
        "Calls avoided": _count(total(*_AVOIDED)),
        "Tokens": _count(total("input_tokens", "judge_tokens")),
        "Cost": _dollars(total(*costs)),
    }
    made = {name: _daily(usage, column) for column, name in calls.items()}
    spent = {name: _daily(usage, column) for column, name in costs.items()}
    sections: Sections = {
        "Reviews": [_queue_age(views["queue_age"]), _overturned(views["overturned"])],
        "Checks": [
            charts.columns("Model calls made and avoided", "Per day.", made, x, _count),
            charts.columns("Cost", "Per day.", spent, x, _dollars, smallest_step=0.0001),
            _unavailability(views["unavailability"], x),
        ],
        "Waiting times": [_latency(stage, views["latency"], x) for stage in _STAGES],
    }
    return Dashboard(figures, sections)


def _queue_age(rows: Rows) -> Bars:
    bars = [
        Bar(
            f"{words.STATES[State(row['state'])]}: {words.plain(row['owner'])}",
            f"{row['waiting']:,} waiting, typically {words.span(row['median_age_s'] * SECOND_MS)}, "
            f"longest {words.span(row['oldest_age_s'] * SECOND_MS)}",
            (row["waiting"] - row["overdue"], row["overdue"]),
        )
        for row in rows
    ]
    return _bars("Waiting now", "By state and owner.", ("In time", "Overdue"), bars)


def _overturned(rows: Rows) -> Bars:
    bars = [
        Bar(
            f"{words.plain(row['reason']).capitalize()}: {row['tool']}",
            f"{row['held']:,} held"
            + ("" if (share := row["overturned_share"]) is None else f", {share:.0%} approved"),
            [row[ending] for ending in _ENDINGS],
        )
        for row in rows
        if any(row[ending] for ending in _ENDINGS)
    ]
    caption = "All time. A reason that is nearly always approved may be holding too much."
    return _bars("How holds ended", caption, ("Approved", "Rejected", "Sent back", "Expired"), bars)


def _bars(title: str, caption: str, legend: Sequence[str], bars: list[Bar]) -> Bars:
    if len(bars) > _MAX_BARS:
        caption += f" The {_MAX_BARS} largest of {len(bars)}."
    bars = sorted(bars, key=lambda bar: sum(bar.parts), reverse=True)[:_MAX_BARS]
    return Bars(title, caption, legend, bars, max((sum(bar.parts) for bar in bars), default=0) or 1)


def _unavailability(rows: Rows, x: Axis) -> Plot:
    causes = _largest(rows, lambda row: words.plain(row["cause"] or row["reason"]), "actions")
    series = {cause: _daily(group, "actions") for cause, group in causes.items()}
    return charts.columns("Could not be checked", "Actions per day, by cause.", series, x, _count)


def _latency(stage: str, rows: Rows, x: Axis) -> Plot:
    rows = [row for row in rows if row["stage"] == stage]
    highest_ms = max((row["p99_ms"] for row in rows), default=0)
    units = ((HOUR_MS, "h"), (60 * SECOND_MS, "min"), (SECOND_MS, "s"))
    size_ms, unit = next((it for it in units if highest_ms >= 2 * it[0]), (1, "ms"))
    percentiles = {"p50_ms": "Median", "p95_ms": "95th percentile", "p99_ms": "99th percentile"}
    series = {
        name: {_day(row): row[column] / size_ms for row in rows}
        for column, name in percentiles.items()
    }
    y = charts.from_zero(highest_ms / size_ms, lambda value: f"{round(value, 1):g} {unit}")
    return charts.lines(*_STAGES[stage], series, x, y)


def model(views: Views, days: int, asked: str) -> Dashboard:
    """For one question of one tool, since a figure over several would say nothing about any."""

    def question(row: JsonObject) -> str:
        return f"{row['tool']}: {row['question']}"

    questions = sorted({question(row) for rows in views.values() for row in rows})
    chosen = asked if asked in questions else next(iter(questions), "")
    views = {name: [r for r in rows if question(r) == chosen] for name, rows in views.items()}
    is_reworded = len({row["question_version"] for row in views["agreement"]}) > 1

    def pairing(row: JsonObject) -> str:
        wording = f", wording {row['question_version'][:6]}" if is_reworded else ""
        return f"{_SOURCES[row['source']]} and {row['model']}{wording}"

    bins, scores = _grouped(views["reliability"], pairing), _grouped(views["calibration"], pairing)
    compared: Sections = {
        name: [_reliability(bins.get(name, []), scores.get(name, [])), _confusion(rows)]
        for name, rows in _by_size(views["confusion"], pairing, "samples")
    }
    overview: list[Chart] = [
        _agreement(views["agreement"], pairing),
        *_drift(views["drift"], _day_axis(days)),
    ]
    return Dashboard({}, {"": overview, **compared}, questions, chosen)


def _agreement(rows: Rows, pairing: Naming) -> Bars:
    bars = [
        Bar(
            pairing(row),
            f"{row['agreement']:.0%} of {row['samples']:,}"
            + ("" if row["kappa"] is None else f", kappa {row['kappa']:.2f}"),
            (row["agreement"],),
        )
        for row in rows
    ]
    return Bars(
        "Agreement with Jev", "All time. A kappa of 0 is no better than chance.", (), bars, 1
    )


def _reliability(bins: Rows, calibration: Rows) -> Plot:
    points = [(row["mean_probability"], row["observed_share"], row["samples"]) for row in bins]
    scores = "".join(f" Brier {it['brier']:.3f}, ECE {it['ece']:.3f}." for it in calibration)
    caption = f"Across: Jev's probability. Up: how often it was so. Size: samples.{scores}"
    return charts.dots("Calibration", caption, points, charts.from_zero(1, _percent))


def _confusion(rows: Rows) -> Matrix:
    weights: Counter[str] = Counter()
    for row in rows:
        weights[row["jev_label"]] += row["weight"]
        weights[row["label"]] += row["weight"]
    total = sum(row["weight"] for row in rows)
    shares = {(row["jev_label"], row["label"]): row["weight"] / total for row in rows}
    labels = sorted(label for label, _ in weights.most_common(_MAX_LABELS))
    caption = f"Estimated shares of all traffic. Samples: {sum(r['samples'] for r in rows):,}."
    return Matrix("Where they differ", caption, labels, shares)


def _drift(rows: Rows, x: Axis) -> list[Plot]:
    answers = _daily(rows, "answers")
    parts = [
        {"day": row["day"], "label": label, "share": share * row["answers"] / answers[_day(row)]}
        for row in rows
        for label, share in row["label_shares"].items()
    ]
    labels = _largest(parts, lambda part: part["label"], "share")
    shares = {label: _daily(group, "share") for label, group in labels.items()}
    shifts = {
        name: {_day(row): row["shift"] for row in group if row["shift"] is not None}
        for name, group in _grouped(rows, lambda row: row["model"]).items()
    }
    highest = max((shift for each in shifts.values() for shift in each.values()), default=0)
    return [
        charts.columns("Jev's answers", "Share per day.", shares, x, _percent, smallest_step=0.2),
        charts.lines(
            "Drift",
            "How far each day's answers are from those of the week before.",
            shifts,
            x,
            charts.from_zero(highest, _percent, smallest_step=0.01),
        ),
    ]


def _grouped(rows: Iterable[JsonObject], name: Naming) -> dict[str, list[JsonObject]]:
    groups: dict[str, list[JsonObject]] = {}
    for row in rows:
        groups.setdefault(name(row), []).append(row)
    return groups


def _by_size(rows: Rows, name: Naming, column: str) -> list[tuple[str, list[JsonObject]]]:
    return sorted(_grouped(rows, name).items(), key=lambda it: -sum(r[column] for r in it[1]))


def _largest(rows: Rows, name: Naming, column: str) -> dict[str, list[JsonObject]]:
    """As many groups as there are colours, largest first. The last takes in the rest."""
    groups = _by_size(rows, name, column)
    if len(groups) <= _COLOURS:
        return dict(groups)
    rest = [row for _, group in groups[_COLOURS - 1 :] for row in group]
    return dict(groups[: _COLOURS - 1]) | {"everything else": rest}


def _day(row: JsonObject) -> float:
    return date.fromisoformat(row["day"]).toordinal()


def _daily(rows: Rows, column: str) -> dict[float, float]:
    """The column's sum for each day."""
    sums: dict[float, float] = {}
    for row in rows:
        sums[_day(row)] = sums.get(_day(row), 0) + row[column]
    return sums


def _day_axis(days: int) -> Axis:
    today = datetime.now(UTC).toordinal()
    ticks = range(today, today - days, -math.ceil(days / 5))

    def written(ordinal: float) -> str:
        day = date.fromordinal(int(ordinal))
        return f"{day.day} {day:%b}"

    return Axis(today - days + 0.5, today + 0.5, ticks, written)


def _count(value: float) -> str:
    return f"{value / 1e6:.3g}M" if value >= 1e6 else f"{value:,.0f}"


def _dollars(value: float) -> str:
    return f"${value:.2g}" if 0.0001 <= value < 0.01 else f"${value:,.2f}"


def _percent(value: float) -> str:
    return f"{value:.0%}"
