"""A gate's config with some threshold rules set to other values."""

from collections.abc import Mapping

from pydantic import ValidationError

from holdgate.rules.gate import Gate
from holdgate.rules.remedies import suggestion
from holdgate.schemas.errors import SetupError
from holdgate.schemas.gate import GateConfig


def with_thresholds(gate: Gate, values: Mapping[str, str]) -> GateConfig:
    """`values` holds a number by a rule's name, or for a Choice its options with commas between."""
    used = {name: q for tool in gate.tools.values() for name, q in tool.questions.items()}
    owners = {code: name for name, question in used.items() for code in question.rules}
    for code, value in values.items():
        if code not in owners:
            raise SetupError(f"the gate has no threshold rule `{code}`; {suggestion(code, owners)}")
        question = used[owners[code]]
        written = question.model_dump()
        rule = written["rules"][code]
        if rule["one_of"] is None:
            rule["below" if rule["at_least"] is None else "at_least"] = value
        else:
            rule["one_of"] = [option.strip() for option in value.split(",")]
        try:
            used[owners[code]] = question.model_validate(written)
        except ValidationError as error:
            problem = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise SetupError(f"cannot set {code} to `{value}`: {problem}") from None
    return gate.config.model_copy(update={"questions": gate.config.questions | used})
