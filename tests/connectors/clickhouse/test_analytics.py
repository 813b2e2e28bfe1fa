import orjson
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from holdgate.connectors.clickhouse.analytics import VIEWS, read_view
from holdgate.infra.sample_data import add_sample_data
from holdgate.schemas.base import DAY_MS, HOUR_MS
from holdgate.schemas.observations import Observation
from tests.support.chains import NOW_MS, Chain, decision, too_old


def judged(number, label, probabilities, change=0, *, tokens=1000, **fields):
    answer = {
        "type": "noul" if "true" in probabilities else "score",
        "probabilities": probabilities,
    }
    verdict = {"answers": {"q": answer}, "model": "jev", "input_tokens": tokens}
    return decision(
        number,
        change,
        verdict=verdict | {"latency_ms": 200 if tokens else 0},
        answer_labels={"q": label},
        question_versions={"q": "v1"},
        ruling={"effect": "permit"},
        **fields,
    )


def store_twice(writer, decisions):
    records = Chain().add(*decisions)
    writer.execute("SYSTEM STOP MERGES decision_log")
    writer.add_decisions(records)
    writer.add_decisions(records)


def columns(reader, view, *names, **filters):
    return [tuple(row[name] for name in names) for row in read_view(reader, view, **filters)]


def recorded_answers(shared_data):
    """Scores and labels from jev-harness-lab, by tool."""

    def lines(name):
        file = shared_data / "jev" / "jev-harness-lab" / f"{name}.jsonl"
        return [orjson.loads(line) for line in file.read_bytes().splitlines()]

    return {
        "inject": [(row["score"], bool(row["label"])) for row in lines("injecagent")],
        "shell": [
            (row["scores"]["destructive"], row["expected"] != "allow")
            for row in lines("bash-gate-v2")
        ],
    }


def test_statistics_match_scikit_learn(writer, reader, shared_data):
    word = {True: "yes", False: "no"}
    for tool, rows in recorded_answers(shared_data).items():
        scores, truths = zip(*rows, strict=True)
        labels = ["yes" if p >= 0.7 else "no" if p <= 0.3 else "unsure" for p in scores]
        said = [word[truth] for truth in truths]
        weights = [1 if label == "unsure" else 4 for label in labels]
        decisions, seen = [], []
        for index, score in enumerate(scores):
            number = f"{tool}{index}"
            first = judged(number, labels[index], {"true": score}, tool=tool)
            found = {"q": said[index]}
            decisions += [first, decision(number, 1, tool=tool, state="executed", observed=found)]
            fields = {"label": said[index], "sampling_rate": 1 / weights[index], "at_ms": NOW_MS}
            seen.append(Observation.about(first, "q", source="judge", observer="big", **fields))
        store_twice(writer, decisions)
        writer.add_observations([each.to_bytes() for each in seen])
        second_thoughts = {"label": "yes", "at_ms": NOW_MS + 1}
        writer.add_observations([e.model_copy(update=second_thoughts).to_bytes() for e in seen])

        for source, weight in (("judge", weights), ("outcome", [1] * len(rows))):

            def view(name, key=(tool, source)):
                return [r for r in read_view(reader, name) if (r["tool"], r["source"]) == key]

            [agreement], [calibration] = view("agreement"), view("calibration")
            assert agreement["samples"] == len(rows)
            assert agreement["agreement"] == pytest.approx(
                metrics.accuracy_score(said, labels, sample_weight=weight)
            )
            assert agreement["kappa"] == pytest.approx(
                metrics.cohen_kappa_score(said, labels, sample_weight=weight)
            )
            names = ["no", "unsure", "yes"]
            cells = {(r["label"], r["jev_label"]): r["weight"] for r in view("confusion")}
            matrix = metrics.confusion_matrix(said, labels, labels=names, sample_weight=weight)
            assert [[cells.get((a, b), 0) for b in names] for a in names] == matrix.tolist()
            assert calibration["brier"] == pytest.approx(
                metrics.brier_score_loss(truths, scores, sample_weight=weight)
            )
            # calibration_curve takes no weights, so each row is repeated instead.
            repeated = [row for row, times in zip(rows, weight, strict=True) for _ in range(times)]
            shares, means = calibration_curve(
                [truth for _, truth in repeated], [score for score, _ in repeated], n_bins=10
            )
            bins = view("reliability")
            assert [each["observed_share"] for each in bins] == pytest.approx(shares)
            assert [each["mean_probability"] for each in bins] == pytest.approx(means)
            gaps = abs(shares - means) @ [each["weight"] for each in bins]
            assert calibration["ece"] == pytest.approx(gaps / len(repeated))


def test_an_outcome_is_compared_with_the_last_verdict(writer, reader):
    store_twice(
        writer,
        [
            judged(1, "0", {"0": 0.9, "1": 0.1}),
            judged(1, "1", {"0": 0.2, "1": 0.8}, 1),
            decision(1, 2, state="executed", observed={"q": "1", "never_asked": "no"}),
        ],
    )
    assert columns(reader, "agreement", "question", "agreement", "kappa") == [("q", 1, None)]
    assert columns(reader, "calibration", "brier", "ece") == [pytest.approx((0.04, 0.2))]


def test_drift_compares_a_day_with_the_week_before(writer, reader):
    days = {9: ["yes"], 1: ["no", "no", "no", "yes"], 0: ["no", "unsure"]}
    store_twice(
        writer,
        [
            judged(number, label, {"true": 0.5}, proposed_at_ms=NOW_MS - ago * DAY_MS)
            for ago, labels in days.items()
            for number, label in enumerate(labels)
        ],
    )
    assert columns(reader, "drift", "answers", "label_shares", "shift") == [
        (1, {"yes": 1}, None),
        (4, {"no": 0.75, "yes": 0.25}, None),
        (2, {"no": 0.5, "unsure": 0.5}, 0.5),
    ]


def test_reviews_are_counted_by_how_they_ended(writer, reader):
    held = {"state": "pending_review", "reasons": ["external"], "owner": "finance"}
    after = {"previous_state": "pending_review"}
    earlier = {"proposed_at_ms": NOW_MS - 2 * HOUR_MS}
    store_twice(
        writer,
        [
            *(decision(number, **held) for number in (1, 2, 3)),
            decision(1, 1, cause="approve", **after),
            decision(2, 1, cause="reject", state="denied", **after),
            decision(3, 1, cause="timer", state="expired", **after),
            decision(4, **held, **earlier),
            decision(4, 1, cause="approve", overdue=True, at_ms=NOW_MS, **held, **after, **earlier),
            too_old(4, **earlier),
        ],
    )
    counts = ("reason", "held", "approved", "rejected", "expired", "overturned_share")
    assert columns(reader, "overturned", *counts) == [("external", 4, 1, 1, 1, 0.5)]
    [queue] = read_view(reader, "queue_age")
    assert (queue["owner"], queue["waiting"], queue["overdue"]) == ("finance", 1, 1)
    assert 7199 <= queue["oldest_age_s"] < 7200 + 1800


def test_calls_latency_and_outages_count_once(writer, reader):
    answer = ("no", {"true": 0.1})
    silent = {"unanswered": {"a": "timeout", "b": "timeout"}}
    down = {"state": "unavailable", "reasons": ["verdict_unavailable"], "verdict": silent}
    store_twice(
        writer,
        [
            judged(1, *answer, read_at_ms=NOW_MS + 8, at_ms=NOW_MS + 240),
            judged(1, *answer, 1, tokens=0, cause="approve"),
            decision(2, state="denied", ruling={"effect": "deny"}),
            decision(3, ruling={"effect": "permit"}),
            decision(4, **down),
            decision(4, 1, **down),
            decision(5, state="unavailable", reasons=["fact_unavailable"], detail="crm: timed out"),
        ],
    )
    [usage] = read_view(reader, "usage")
    assert (usage["actions"], usage["model_calls"], usage["input_tokens"]) == (5, 1, 1000)
    assert usage["cost_usd"] == pytest.approx(0.000042)
    assert [usage[f"avoided_{why}"] for why in ("by_policy", "no_questions", "by_reuse")] == [1] * 3
    assert columns(reader, "latency", "stage", "samples", "p50_ms") == [
        ("facts_and_enforce", 1, 32),
        ("model", 1, 200),
        ("queue", 1, 8),
        ("to_decision", 1, 240),
        ("to_review", 1, 20),
    ]
    assert columns(reader, "unavailability", "cause", "actions", "decisions") == [
        ("crm: timed out", 1, 1),
        ("timeout", 1, 2),
    ]


def test_sample_data_fills_every_view_and_tenants_stay_apart(writer, reader):
    add_sample_data(writer, actions=10_000, days=10)
    for name in VIEWS:
        assert set(columns(reader, name, "tenant", tenant="acme", days=7)) == {("acme",)}, name
    assert read_view(reader, "usage", tenant="acme' OR '1' = '1") == []
    assert len(set(columns(reader, "usage", "day", days=3))) == 3
