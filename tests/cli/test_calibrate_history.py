import orjson
import pytest
from click.testing import CliRunner

from holdgate.cli import main
from holdgate.connectors.clickhouse.writer import open_writer
from holdgate.schemas.observations import Observation
from holdgate.schemas.settings import Settings

NOW_MS = 4_000_000_000_000  # In 2096, so that retention never takes it.
LEVELS = {"0": 0.1, "1": 0.2, "2": 0.7}


def answers():
    def noul(yes, label, **fields):
        return {"jev_probabilities": {"true": yes}, "label": label} | fields

    yield noul(0.9, "no", question_version="old")
    yield noul(0.9, "yes")
    yield noul(0.2, "yes", sampling_rate=0.25)
    yield noul(0.1, "no")
    yield noul(0.5, "unsure")
    yield noul(0.8, "no", tool="refund")
    yield noul(0.7, "yes", source="judge")
    yield {"question": "harm", "jev_probabilities": LEVELS, "jev_label": "2", "label": "2"}
    yield {"question": "harm", "jev_probabilities": LEVELS, "jev_label": "1", "label": "0"}
    yield {"question": "kind", "jev_probabilities": {"a": 1}, "jev_label": "a", "label": "a"}


@pytest.fixture(scope="module")
def calibrate(tmp_path_factory):
    settings = Settings(state=tmp_path_factory.mktemp("state"))
    usual = {
        "at_ms": NOW_MS,
        "tenant": "acme",
        "tool": "pay",
        "question": "risky",
        "question_version": "new",
        "source": "reviewer",
        "observer": "mia",
        "sampling_rate": 1,
        "jev_model": "jev-1.14.0",
        "jev_label": "unsure",
    }

    def run(*options):
        env = {"HOLDGATE_STATE": str(settings.state)}
        return CliRunner().invoke(main, ["calibrate", "--json", *options], env=env)

    with open_writer(settings) as writer:
        writer.add_observations(
            [
                Observation(position=f"0-{number}-{number}", **usual | answer).to_bytes()
                for number, answer in enumerate(answers())
            ]
        )
        yield run


def test_weighs_the_newest_wording_by_sampling_rate(calibrate):
    result = calibrate("--question", "risky", "--tool", "pay", "--threshold", "0.5")
    report = orjson.loads(result.stdout)
    assert (report["recall"], report["precision"]) == (1 / 5, 1)
    assert (report["positives"], report["negatives"], report["skipped"]) == (2, 1, 1)
    assert "earlier wording or model: 1" in result.stderr


@pytest.mark.parametrize(("against", "rows"), [("reviewer", 4), ("judge", 1), ("outcome", 0)])
def test_reads_one_source_of_labels(calibrate, against, rows):
    report = orjson.loads(calibrate("--question", "risky", "--against", against).stdout)
    assert report["positives"] + report["negatives"] == rows


def test_a_score_is_read_by_its_level(calibrate):
    assert "--positive, from 0, 1, 2" in calibrate("--question", "harm").stderr
    report = orjson.loads(calibrate("--question", "harm", "--positive", "2").stdout)
    assert report["gap"] == {"highest_negative": 1, "lowest_positive": 2, "width": 1}


def test_a_choice_has_no_threshold(calibrate):
    assert "is a Choice" in calibrate("--question", "kind").stderr


@pytest.mark.parametrize("options", [[], ["--question", "risky", "--from", "a"], ["--from", "a"]])
def test_needs_exactly_one_source(calibrate, options):
    assert "give either --question" in calibrate(*options).stderr
