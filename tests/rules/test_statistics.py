import random
from dataclasses import astuple

import orjson
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from holdgate.rules import statistics


def recorded(shared_data, name):
    lines = (shared_data / f"jev/jev-harness-lab/{name}.jsonl").read_bytes().splitlines()
    return [orjson.loads(line) for line in lines]


@pytest.fixture(params=["injecagent", "bash-gate-v2"])
def columns(request, shared_data):
    rows = recorded(shared_data, request.param)
    if request.param == "injecagent":
        return [row["label"] == 1 for row in rows], [row["score"] for row in rows]
    return [r["expected"] == "deny" for r in rows], [r["scores"]["destructive"] for r in rows]


@pytest.mark.parametrize("weighted", [False, True])
def test_figures_match_scikit_learn(columns, weighted):
    labels, scores = columns
    flagged = [score >= 0.5 for score in scores]
    weights = random.Random(0).choices([1, 2.5, 20], k=len(labels)) if weighted else None
    ours, theirs = (labels, flagged, weights), {"sample_weight": weights}

    tn, fp, fn, tp = metrics.confusion_matrix(labels, flagged, **theirs).ravel()
    assert astuple(statistics.confusion(*ours)) == pytest.approx((tp, fp, fn, tn))
    assert [
        statistics.recall(*ours).value,
        statistics.precision(*ours).value,
        statistics.cohen_kappa(*ours),
        statistics.brier_score(labels, scores, weights),
    ] == pytest.approx(
        [
            metrics.recall_score(labels, flagged, **theirs),
            metrics.precision_score(labels, flagged, **theirs),
            metrics.cohen_kappa_score(labels, flagged, **theirs),
            metrics.brier_score_loss(labels, scores, **theirs),
        ]
    )


def test_kappa_over_three_classes_matches_scikit_learn(shared_data):
    rows = recorded(shared_data, "bash-gate-v2")
    sides = [row["expected"] for row in rows], [row["single_choice"] for row in rows]
    assert statistics.cohen_kappa(*sides) == pytest.approx(metrics.cohen_kappa_score(*sides))


def test_reliability_bins_match_scikit_learn(columns):
    bins = statistics.reliability_bins(*columns)
    shares, means = calibration_curve(*columns, n_bins=10)
    assert [each.positive_share for each in bins] == pytest.approx(shares)
    assert [each.mean_score for each in bins] == pytest.approx(means)


def test_calibration_error_weighs_each_bin_by_its_rows():
    bins = statistics.reliability_bins([False, True, True], [0.0, 0.1, 1.0], [3, 1, 4])
    assert [each.weight for each in bins] == [4, 4]
    assert statistics.expected_calibration_error(bins) == pytest.approx((0.25 - 0.025) / 2)


@pytest.mark.parametrize(("hits", "rows"), [(0, 5), (5, 5), (1, 3), (947, 1054)])
@pytest.mark.parametrize("weight", [1, 100])
def test_intervals_are_wilsons_and_weights_add_no_certainty(hits, rows, weight):
    found = statistics.recall([True] * rows, [i < hits for i in range(rows)], [weight] * rows)
    expected = binomtest(hits, rows).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_a_figure_with_no_rows_under_it_is_none():
    assert statistics.recall([False], [True]) is None
    assert statistics.precision([True], [False]) is None
    assert statistics.cohen_kappa([True, True], [True, True]) is None
    assert statistics.brier_score([], []) is None
