import pytest

from holdgate.rules.thresholds import label, weigh
from holdgate.schemas.questions import Choice, Noul, Score
from holdgate.schemas.verdicts import Answer


def score(required=True):
    rules = {"severe": {"at_least": 2, "says": "."}}
    return Score(
        type="score", instructions="?", criteria=["abc"] * 3, rules=rules, required=required
    )


def levels(*chances):
    return Answer(type="score", probabilities={str(n): p for n, p in enumerate(chances)})


def holds(question, answer):
    return [hold.code for hold in weigh({"q": question}, {"q": answer}, default_role="r").holds]


def test_a_score_is_read_by_its_most_likely_level_and_not_its_mean():
    assert holds(score(), levels(0.45, 0.05, 0.5)) == ["severe"]
    assert holds(score(), levels(0.0, 0.51, 0.49)) == []


def test_a_tie_shows_as_the_lower_level_but_does_not_pass_a_required_question():
    tied = levels(0.5, 0.0, 0.5)
    assert label(score(), tied) == "0"
    assert holds(score(), tied) == ["severe_uncertain"]
    assert holds(score(required=False), tied) == []


def test_a_tie_on_one_side_of_the_line_is_conclusive():
    assert holds(score(), levels(0.5, 0.5, 0.0)) == []


@pytest.mark.parametrize(
    ("send", "expected"), [(0.4, []), (0.5, ["out_uncertain"]), (0.6, ["out"])]
)
def test_a_choice_is_read_by_its_most_likely_option(send, expected):
    rules = {"out": {"one_of": ["send"], "says": "."}}
    choice = Choice(
        type="choice", instructions="?", criteria={"read": None, "send": None}, rules=rules
    )
    answer = Answer(type="choice", probabilities={"read": 1 - send, "send": send})
    assert holds(choice, answer) == expected


def test_a_question_with_no_rule_holds_nothing_when_unanswered():
    findings = weigh({"q": Noul(type="noul", instructions="?")}, {}, default_role="r")
    assert not findings.lacks_required_answer


def test_a_required_question_cannot_be_published():
    with pytest.raises(ValueError, match="only an advisory question"):
        Noul(type="noul", instructions="?", publish=True)
