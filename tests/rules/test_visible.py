import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdgate.rules.visible import visible, visible_line

CYRILLIC_A = "\N{CYRILLIC SMALL LETTER A}"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\u202eb", "a⟦U+202E right-to-left override⟧b"),
        ("ok\U000e0070\U000e0061\U000e0079", "ok⟦hidden text: pay⟧"),
        ("a" + " " * 5000 + "b", "a⟦5,000 spaces⟧b"),
        ("a" + "\n" * 40 + "b", "a⟦40 blanks over 40 lines⟧\nb"),
        ("a" + "\u200b" * 3, "a⟦U+200B zero width space, 3 times⟧"),
        ("a\u3164b", "a⟦U+3164 hangul filler⟧b"),
        ("a\ufe0fb", "a⟦U+FE0F variation selector-16⟧b"),
        ("\x1b[2J", "⟦U+001B⟧[2J"),
        ("shown\rhidden", "shown⟦U+000D⟧hidden"),
        ("a" + "\u0301" * 90, "a⟦90 combining marks⟧"),
        (f"p{CYRILLIC_A}y", f"p{CYRILLIC_A}⟦U+0430 cyrillic small letter a⟧y"),
        ("\uff50ay", "\uff50⟦U+FF50 fullwidth latin small letter p⟧ay"),
    ],
)
def test_what_could_hide_is_spelled_out(text, shown):
    assert visible(text) == shown


@pytest.mark.parametrize(
    "text", ["Grüße, café", "Привет, Alice", "請求書です", "नमस्ते", "a\n\n\tb 👍"]
)
def test_ordinary_text_in_any_language_is_left_alone(text):
    assert visible(text) == text


def test_windows_line_ends_are_line_ends():
    assert visible("a\r\nb") == "a\nb"


@pytest.mark.parametrize("address", [f"x@{CYRILLIC_A * 3}.example", "x@acme\u2024example"])
def test_an_address_may_hold_nothing_unmarked_but_ascii(address):
    assert "⟦U+" in visible(address, is_address=True)


@settings(deadline=None)
@given(st.text(st.characters(categories=["C", "Z", "Mn", "Lu"]) | st.sampled_from("a \r\n\t")))
def test_no_control_or_format_character_gets_through(text):
    assert not [c for c in visible_line(text) if unicodedata.category(c) in ("Cc", "Cf", "Zl")]


def test_a_text_of_nothing_but_look_alikes_is_shown_whole_without_a_mark_for_each():
    for text in ("a\u0430" * 100_000, "a\u0430 " * 100_000):
        shown = visible(text + "\x1b the end")
        assert shown.endswith("\\x1b the end")
        assert len(shown) < 5 * len(text)
