import pytest

from holdgate.connectors.yaml_files import line_of, parse_yaml, read_text
from holdgate.schemas.errors import GateError


@pytest.mark.parametrize(
    "written",
    ["007", "0x1F", "0o17", "1_000", "1:30", ".inf", ".nan", "2027-01-02", "no", "9" * 30],
)
def test_what_json_would_not_write_stays_text(written):
    assert parse_yaml("f", f"a: {written}") == {"a": written}


def test_keys_stay_as_written():
    assert list(parse_yaml("f", "007: a\n7: b\n1.10: c\nTrue: d\nnull: e")) == [
        *("007", "7", "1.10", "True", "null")
    ]


def test_a_fraction_that_a_float_would_round_stays_text():
    assert parse_yaml("f", "[0.5, 900000000000000.0001]") == [0.5, "900000000000000.0001"]


def test_own_values_win_over_merged_ones_and_the_first_merge_over_the_second():
    text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}\nd: {<<: *a, x: 4}"
    document = parse_yaml("f", text)
    assert (document["c"], document["d"]) == ({"x": 3, "y": 1, "z": 2}, {"x": 4, "y": 1})


def test_a_character_escaped_as_json_does_is_one_character():
    assert parse_yaml("f", r'"\ud83d\ude00"') == "😀"


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40)
)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: 1\nb: 2\na: 3", "f:3: `a` is already given on line 1"),
        ("a: 1\nb: {limit: 1,000}", "f:2: `000` has no value"),
        ("a: {blocked:true}", "a colon needs a space"),
        ("a:\n\tb: 1", "f:2: .*spaces, not tabs"),
        ("a: 1\n---\nb: 2", "f:2: .*one document"),
        ("a: [1\nb: 2", "begins on line 1"),
        ("a: 1\nb: \x1b", "f:2: holds a control character"),
        ("a: !x y", "put the text in quotes"),
        ("summary: {{a}}", "quote text that begins with"),
        (r'a: "\ud83d"', "surrogate"),
        ("a: &a [*a]", "nested too deeply"),
        pytest.param("a: " + "[" * 70 + "]" * 70, "nested too deeply", id="deep"),
        pytest.param("- " * 2000 + "a", "nested too deeply", id="past Python's stack"),
        pytest.param(ALIAS_BOMB, "repeats too much", id="alias bomb"),
    ],
)
def test_bad_yaml_is_refused_with_its_line_and_a_remedy(text, said):
    with pytest.raises(GateError, match=said):
        parse_yaml("f", text)


def test_the_line_is_that_of_the_deepest_part_found():
    document = parse_yaml("f", "a: 1\nb:\n  c:\n    - x\n    - y\n")
    assert [line_of(document, at) for at in [("b", "c", "y"), ("b", "z"), ()]] == [5, 2, 1]


def test_a_file_from_windows_reads_as_a_clean_one_or_says_why_not(tmp_path):
    (tmp_path / "f").write_bytes("a: ë\r\n".encode("utf-8-sig"))
    assert read_text(tmp_path / "f") == "a: ë\n"
    (tmp_path / "f").write_bytes("\na: ë\r\n".encode("cp1252"))
    with pytest.raises(GateError, match="f:2: not UTF-8"):
        read_text(tmp_path / "f")
