from datetime import UTC, datetime

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from holdgate.connectors.http import Reply, retry_after_s
from holdgate.connectors.jev.replies import read_verdict
from holdgate.schemas.verdicts import Silence, Verdict
from tests.connectors.jev.prompts import QUESTIONS

NOW = datetime(2027, 1, 1, tzinfo=UTC)


def read(body, questions=QUESTIONS, status=200):
    raw = body if isinstance(body, bytes) else orjson.dumps(body)
    return read_verdict(Reply(status, {}, raw), questions, latency_ms=0)


def odds(verdict):
    return {name: list(each.probabilities.values()) for name, each in verdict.answers.items()}


@pytest.mark.parametrize(
    ("name", "answers", "unanswered"),
    [
        ("test_output_model", {"irreversible": [0.65], "verdict": [0.74, 0.14, 0.12]}, {}),
        ("test_rubric_output", {"clarity": [0.84, 0.16, 0]}, {}),
        ("test_http_error", {}, {"response": Silence.UNAUTHORIZED}),
    ],
)
def test_reads_recordings_of_the_real_service(shared_data, name, answers, unanswered):
    [call] = YAML(typ="safe").load(shared_data / f"jev/pydantic-ai/{name}.yaml")["interactions"]
    questions, response = call["request"]["parsed_body"]["questions"], call["response"]
    verdict = read(response["parsed_body"], questions, response["status"]["code"])
    assert (odds(verdict), verdict.unanswered) == (answers, unanswered)


def test_reorders_a_recorded_choice(shared_data):
    folder = shared_data / "jev/typesafe-go"
    questions = orjson.loads((folder / "request.json").read_bytes())["questions"]
    verdict = read((folder / "systemone_ok.json").read_bytes(), questions)
    assert odds(verdict) == {"billing": [0.99], "tone": [0, 1, 0], "urgency": [0, 0.1, 0.9]}
    assert (verdict.model, verdict.input_tokens) == ("jev-1.13.0", 407)


@pytest.mark.parametrize(
    ("probabilities", "is_good"),
    [
        ({"0": 0.33, "1": 0.33, "2": 0.33}, True),
        ({"0": 1, "1": 0, "2": 0}, True),
        ({"0": 0.33, "1": 0.33, "2": 0.32}, False),
        ({"0": 0.5, "1": 0.5}, False),
        ({"0": 0.5, "1": 0.5, "2": 0, "3": 0}, False),
        ({"0": True, "1": 0, "2": 0}, False),
        ({"0": "1", "1": 0, "2": 0}, False),
        ([1, 0, 0], False),
    ],
)
def test_a_distribution_may_be_off_by_rounding_alone(probabilities, is_good):
    verdict = read({"answers": {"harm": {"type": "score", "probabilities": probabilities}}})
    assert verdict.unanswered.get("harm") == (None if is_good else Silence.BAD_ANSWER)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "250", "retry-after": "9"}, 0.25),
        ({"retry-after-ms": "nan", "retry-after": "1.5"}, 1.5),
        ({"retry-after": "Fri, 01 Jan 2027 00:00:07 GMT"}, 7),
        ({"retry-after": "Thu Dec 31 00:00:00 2026"}, 0),
        ({"retry-after": "-1"}, None),
        ({}, None),
    ],
)
def test_reads_each_form_of_retry_after(headers, seconds):
    assert retry_after_s(headers, now=NOW) == seconds


numbers = st.sampled_from([0, 0, 1, 0.5, -0.5, 1.5, True, 2**63]) | st.floats()
anything = st.recursive(
    st.none() | numbers | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)
distributions = st.one_of(
    st.fixed_dictionaries(dict.fromkeys(keys, numbers))
    for keys in ("012", ["send", "read", "write"])
)
near_answers = st.fixed_dictionaries(
    {"type": st.sampled_from(["noul", "score", "choice", []])},
    optional={"noul": anything, "probabilities": distributions | anything},
)
near_bodies = st.fixed_dictionaries(
    {"answers": st.dictionaries(st.sampled_from([*QUESTIONS, "extra"]), near_answers | anything)},
    optional={
        "model": anything,
        "detail": anything,
        "usage": st.fixed_dictionaries({"input_tokens": anything}) | anything,
    },
)


@settings(max_examples=300, deadline=None)
@given(near_bodies | anything | st.binary(), st.just(200) | st.integers(100, 599))
def test_any_reply_gives_a_sound_verdict(body, status):
    verdict = read(body, status=status)
    assert sorted([*verdict.answers, *verdict.unanswered]) == sorted(QUESTIONS)
    assert status == 200 or not verdict.answers
    for name, values in odds(verdict).items():
        assert all(0 <= value <= 1 for value in values)
        assert name == "asked" or sum(values) == pytest.approx(1, abs=0.016)
    assert Verdict.model_validate_json(verdict.to_bytes()) == verdict


@settings(deadline=None)
@given(
    st.text() | st.from_regex(r"Fri, \d\d Jan \d{1,30} \d\d:\d\d:\d\d [+-]\d{4}", fullmatch=True)
)
def test_any_retry_after_is_a_wait_or_nothing(written):
    seconds = retry_after_s({"retry-after": written}, now=NOW)
    assert seconds is None or seconds >= 0
