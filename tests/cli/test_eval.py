"""`holdgate eval` against a stand-in that knows the labels, and gets chosen ones wrong."""

import asyncio
import json
import shutil

import pytest
from click.testing import CliRunner

from holdgate.cli import main
from holdgate.connectors.gate_folder import load_gate
from holdgate.infra.jev_standin import Fault, JevStandIn
from holdgate.streams.trials import read_trials
from tests.support.stack import EXAMPLES, PROCUREMENT

COUNCIL = EXAMPLES / "council"


async def run_eval(folder, *options, wrong=None, latency_s=0, key="test"):
    def script(request):
        (trial,) = (trial for trial in trials if trial.prompt.state == request["state"])
        right = {q: {"yes": 0.95, "no": 0.05}.get(x, x) for q, x in trial.case.expect.items()}
        given = next((to for text, to in (wrong or {}).items() if text in trial.title), {})
        return given if isinstance(given, Fault) else right | given

    _, trials = await read_trials(folder, load_gate(folder), None)
    async with JevStandIn(latency_s=latency_s) as jev:
        jev.script = script
        env = {
            "TYPESAFE_API_KEY": key,
            "TYPESAFE_BASE_URL": jev.url,
            "HOLDGATE_JEV_RATE_LIMIT": "0",
        }
        arguments = ["eval", str(folder), *options]
        return await asyncio.to_thread(CliRunner().invoke, main, arguments, env=env)


def council_with(tmp_path, edit):
    folder = shutil.copytree(COUNCIL, tmp_path / "gate")
    (folder / "eval.yaml").write_text(edit((folder / "eval.yaml").read_text()))
    return folder


@pytest.mark.parametrize("folder", [COUNCIL, PROCUREMENT], ids=lambda folder: folder.name)
async def test_right_answers_pass_and_every_rule_has_cases_on_both_sides(folder):
    result = await run_eval(folder, "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["failures"]) == (0, [])
    questions = [q for tool in load_gate(folder).tools.values() for q in tool.questions.values()]
    assert report["rules"].keys() == {code for question in questions for code in question.rules}
    assert all(0 < rule["positives"] < rule["cases"] for rule in report["rules"].values())


@pytest.mark.parametrize(
    ("wrong", "failures"),
    [
        ({"umbrella": {"live_data": 0.49}}, ["recall of live_data"]),
        ({"stale": {"live_data": 0.5}}, []),
        ({"stale": {"live_data": 0.5}, "my cat": {"live_data": 0.9}}, ["precision of live_data"]),
        ({"committee": {"real_question": 0.2}}, ["must pass"]),
        ({"quit?": {"real_question": 0.19}}, ["recall of real_question", "must pass"]),
        ({"committee": Fault.MISSING_ANSWER}, ["1 of 40 cases unanswered (missing_answer)"]),
    ],
)
async def test_each_limit_fails_the_council_on_its_own(wrong, failures):
    result = await run_eval(COUNCIL, "--json", wrong=wrong)
    found = json.loads(result.stdout)["failures"]
    assert result.exit_code == bool(failures)
    assert all(text.startswith(start) for text, start in zip(found, failures, strict=True))


async def test_a_median_over_600_ms_fails(tmp_path):
    def first_case_made_real(text):
        return text.partition("    expect:")[0] + "    expect: {real_question: true}\n"

    result = await run_eval(council_with(tmp_path, first_case_made_real), latency_s=0.61)
    assert result.exit_code == 1
    assert "ms is over 600 ms" in result.stdout


async def test_a_tie_across_a_required_line_counts_as_the_hold_that_it_causes():
    result = await run_eval(PROCUREMENT, wrong={"ordinary mail": {"harm": {1: 0.5, 2: 0.5}}})
    assert "must pass, but harm is wrong: eval.yaml:" in result.stdout


async def test_no_key_is_a_clear_error():
    result = await run_eval(COUNCIL, key=None)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "TYPESAFE_API_KEY is not set" in result.stderr


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("{real_question: no}", "{real_questoin: no}", ":12: `real_questoin` is not asked; did"),
        ("{real_question: no}", "{real_question: 3}", ":12: `3` does not answer real_question"),
        ("active: true", "active: false", ":12: policy stops this case"),
        ("city: Madrid", "town: Madrid", ":12: bad_arguments"),
        ("must_pass", "mustpass", ":14: cases.0.mustpass is not a setting"),
        ("600ms", "600", ":2: limits.median_latency"),
    ],
)
def test_a_mistake_in_the_cases_names_its_line(tmp_path, old, new, said):
    folder = council_with(tmp_path, lambda text: text.replace(old, new, 1))
    result = CliRunner().invoke(main, ["eval", str(folder)])
    assert result.exit_code == 1
    assert "eval.yaml" + said in result.stderr
