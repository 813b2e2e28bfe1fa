import orjson
import pytest

from holdgate.connectors.labelled_files import LabelledFileError, read_labelled_file


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", score="score", **options):
        path = tmp_path / "labels"
        path.write_bytes(text.encode(encoding))
        return read_labelled_file(path, score=score, label="label", **options)

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("score,label\n0.25,0\n0.9,1\n", "utf-8"),
        ("score;label\r\n0,25;FALSCH\r\n0,9;WAHR\r\n;\r\n", "utf-8-sig"),
        ("note;score;label\r\nGrüße, Zoë;0,25;FAUX\r\nété;0,9;VRAI\r\n", "cp1252"),
        ("score\tlabel\r\n0,25\tFAŁSZ\r\n0,9\tPRAWDA\r\n", "utf-16"),
        ('score,label\n"0,25","0,00"\n"9,0E-01","1,00"\n', "utf-8"),
        ("sep=;\nMarch labels\n\n Score ;Label\n25 %;no\n90%;Yes\n", "utf-8"),
        ('note,score,label\r"two\rlines; ""x""",0.25,false\r,0.9,true', "utf-8"),
        ("note,score,label\na\0b,0.25,0\nc,0.9,1\n", "utf-8"),
        ('{"score": 0.25, "label": false}\r\n\r\n{"score": "0.9", "label": 1.0}', "utf-8-sig"),
    ],
)
def test_every_way_of_saving_gives_the_same_rows(read, text, encoding):
    rows = read(text, encoding)
    assert (rows.scores, rows.labels, rows.skipped) == ([0.25, 0.9], [False, True], 0)


def test_a_cell_may_hold_a_whole_document(read):
    assert read(f"score,label,text\n0.5,1,{'word ' * 40_000}\n").scores == [0.5]


def test_odd_text_in_other_columns_does_no_harm(read):
    text = "\u202e\U000e0041\u200b☠§¶\u2028日本語Ж" * 30
    line = orjson.dumps({"text": text, "score": 0.5, "label": 1}).decode()
    assert read(f"{line}\n" * 20).scores == [0.5] * 20


def test_follows_dotted_columns_and_counts_rows_without_a_value(read):
    rows = read(
        '{"scores": {}, "label": "deny"}\n'
        '{"scores": {"harm": 0}, "label": "allow"}\n'
        '{"scores.harm": 0.7, "label": "Review"}\n'
        '{"scores": {"harm": 0.9}, "label": "deny"}\n'
        '{"scores": {"harm": 0.9}, "label": null}\n',
        score="scores.harm",
        positive=["deny", "review"],
    )
    assert (rows.scores, rows.labels, rows.skipped) == ([0, 0.7, 0.9], [False, True, True], 2)


@pytest.mark.parametrize(
    ("text", "positive", "message"),
    [
        ("", [], "the file is empty"),
        ("p,label\n0.1,1\n", [], "the columns are 'p', 'label'"),
        ("score,score,label\n0.1,0.2,1\n", [], "two columns are named 'score'"),
        ("score,label\n0.1,1\nNaN,0\n", [], "line 3: the score 'NaN' is not a number"),
        ("score;label\n1,234;1\n", [], "line 2: .* decimals or thousands"),
        ("label,score\n1,0.5\n0,0,25\n", [], "line 3: 3 cells under a header of 2"),
        ("score,label\n0.1,deny\n", [], "line 2: .*'deny'.*--positive"),
        ("score,label\n0.1,allow\n0.9,deny\n", ["denied"], "the labels are 'allow', 'deny'"),
        ('{"s": {"a": 1}, "label": 1}\n', [], "'score'; the first has 's.a', 'label'"),
        ('{"score": true, "label": 1}\n', [], "line 1: the score True is not a number"),
        ('{"score": 1, "label": 1}\n{"score"', [], "line 2: expected one whole JSON object"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, text, positive, message):
    with pytest.raises(LabelledFileError, match=message):
        read(text, positive=positive)
