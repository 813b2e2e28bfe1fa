import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdgate.rules.calibration import LabelledScores, calibrate


def rows(negatives, positives, weights=None):
    labels = [False] * len(negatives) + [True] * len(positives)
    return LabelledScores([*negatives, *positives], labels, weights)


def test_proposes_the_middle_of_the_gap():
    result = calibrate(rows([0.0, 0.1] * 15, [0.2, 0.9] * 15))
    assert (result.proposed, result.gap.width) == (0.15, 0.1)
    assert (result.overlaps, result.is_thin) == (False, False)


def test_classes_that_touch_overlap_and_a_tie_favours_recall():
    result = calibrate(rows([0.1, 0.5], [0.5, 0.9]))
    assert (result.overlaps, result.is_thin, result.proposed) == (True, True, 0.3)


def test_weights_move_the_proposal():
    scores = [0.1, 0.6], [0.4, 0.9]
    assert calibrate(rows(*scores, weights=[1, 10, 1, 1])).proposed == 0.75
    assert calibrate(rows(*scores, weights=[1, 1, 10, 1])).proposed == 0.25


@pytest.mark.parametrize("classes", [([], []), ([0.1], []), ([0.5], [0.5]), ([0.9], [0.1])])
def test_proposes_nothing_when_no_threshold_beats_chance(classes):
    result = calibrate(rows(*classes))
    assert (result.proposed, result.performance) == (None, None)


def test_levels_get_a_threshold_but_no_brier_score():
    result = calibrate(rows([0, 1], [2, 3]))
    assert (result.proposed, result.brier, result.ece) == (1.5, None, None)


scores = st.lists(st.floats(0, 1), min_size=1, max_size=8)


@settings(deadline=None)
@given(scores, scores)
def test_no_threshold_beats_the_proposed_one(negatives, positives):
    def merit(threshold):
        caught = sum(score >= threshold for score in positives) / len(positives)
        return caught - sum(score >= threshold for score in negatives) / len(negatives)

    proposed = calibrate(rows(negatives, positives)).proposed
    best = max(map(merit, negatives + positives))
    assert (0 if proposed is None else merit(proposed)) == pytest.approx(best)
