import re

import pytest

from holdgate.schemas.default_questions import DEFAULT_QUESTIONS

SECTIONS = {"user_request", "proposed_call", "system_facts", "untrusted_text"}


@pytest.mark.parametrize("question", DEFAULT_QUESTIONS.values(), ids=DEFAULT_QUESTIONS)
def test_a_default_question_points_at_real_sections_and_passes_the_safe_answer(question):
    mentioned = set(re.findall(r"`(.+?)`", question.model_dump_json()))
    assert mentioned
    assert mentioned <= SECTIONS
    assert question.is_needed
    for rule in question.rules.values():
        assert (rule.then, rule.review) == ("hold", None)
        if question.type == "choice":
            assert next(iter(question.criteria)) not in rule.one_of
        else:
            assert rule.at_least >= 0.5
