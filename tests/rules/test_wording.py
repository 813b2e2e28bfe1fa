import pytest

from holdgate.rules.wording import days_in, is_among, keywords, words


def test_words_are_whole_and_lose_a_plural():
    assert words("Address the e-mails!") == {"address", "the", "e", "mails", "mail"}


def test_keywords_leave_out_what_any_text_has():
    assert keywords("Please see this Q3_budget") == {"budget"}


@pytest.mark.parametrize(
    ("text", "is_named"),
    [
        ("on 2025-01-11.", True),
        ("from January 11th to the end", True),
        ("the 11th of January", True),
        ("11 Jan. 2025", True),
        ("January 11, 2024", False),
        ("January 1st", False),
        ("January 111", False),
        ("11 janitors", False),
        ("1/11/2025", False),
    ],
)
def test_a_day_is_known_in_its_usual_spellings(text, is_named):
    assert is_among("2025-01-11 10:00", set(days_in(text))) is is_named


def test_what_is_no_date_falls_on_no_day():
    assert not is_among("January 11th", set(days_in("January 11th")))
