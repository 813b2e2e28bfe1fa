import orjson
import pytest
from click.testing import CliRunner

from holdgate.cli import main


def calibrate(path, *options, score="score", label="label"):
    arguments = ["calibrate", "--from", str(path), "--score", score, "--label", label, *options]
    return CliRunner().invoke(main, arguments)


def test_gives_the_known_figures_for_recorded_answers(shared_data):
    path = shared_data / "jev/jev-harness-lab/injecagent.jsonl"
    report = orjson.loads(calibrate(path, "--threshold", "0.5", "--json").stdout)
    assert (report["threshold"], report["recall"], report["precision"]) == (0.5, 947 / 1054, 1)
    assert report["recall_interval"] == pytest.approx([0.879, 0.915], abs=0.001)
    assert report["proposed_threshold"] == 0.1


def test_overlap_is_a_result(shared_data):
    path = shared_data / "jev/jev-harness-lab/bash-gate-v2.jsonl"
    result = calibrate(path, "--positive", "deny", score="scores.destructive", label="expected")
    assert result.exit_code == 0
    assert "The classes overlap" in result.stdout


def test_draws_both_classes_and_the_threshold(tmp_path):
    (path := tmp_path / "labels.csv").write_text("score,label\n0.1,no\n0.7,yes\n")
    lines = [" ".join(line.split()) for line in calibrate(path).stdout.splitlines()]
    assert f"1 {'#' * 22} | 0.10 |" in lines
    assert "| 0.40 | <- threshold 0.4" in lines
    assert f"| 0.70 | {'#' * 22} 1" in lines


@pytest.mark.parametrize("rows", ["", "0.9,yes\n"])
def test_thin_data_is_a_result(tmp_path, rows):
    (path := tmp_path / "labels.csv").write_text(f"score,label\n{rows}")
    report = orjson.loads(calibrate(path, "--json").stdout)
    assert (report["thin"], report["threshold"], report["recall"]) == (True, None, None)
    assert "too thin" in calibrate(path).stdout


def test_a_missing_file_is_named(tmp_path):
    result = calibrate(tmp_path / "absent.csv")
    assert result.exit_code == 1
    assert "absent.csv: No such file" in result.stderr
