"""What a gate's rules make of Jev's answers. They can hold, deny or route, and never permit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from holdgate.schemas.evidence import Hold
from holdgate.schemas.questions import Noul, Question, Rule
from holdgate.schemas.verdicts import Answer

UNCERTAIN_SUFFIX = "_uncertain"


class Reading(Enum):
    CLEAR = auto()
    CROSSED = auto()
    INCONCLUSIVE = auto()


@dataclass
class Findings:
    denials: list[str] = field(default_factory=list)
    holds: list[Hold] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)
    lacks_required_answer: bool = False
    adverse: dict[str, Answer] = field(default_factory=dict)
    """The answers that held or denied."""


def weigh(
    questions: Mapping[str, Question], answers: Mapping[str, Answer], *, default_role: str
) -> Findings:
    findings = Findings()
    for name, question in questions.items():
        if (answer := answers.get(name)) is None:
            findings.lacks_required_answer |= question.is_needed
            continue
        for code, rule in question.rules.items():
            role = rule.review or default_role
            match read(rule, answer), rule.then:
                case Reading.CROSSED, "route":
                    findings.hints.append(code)
                case Reading.CROSSED, "deny":
                    findings.denials.append(code)
                    findings.adverse[name] = answer
                case Reading.CROSSED, "hold":
                    findings.holds.append(Hold(code=code, role=role))
                    findings.adverse[name] = answer
                case Reading.INCONCLUSIVE, _ if question.required:
                    findings.holds.append(Hold(code=code + UNCERTAIN_SUFFIX, role=role))
                    findings.adverse[name] = answer
    return findings


def read(rule: Rule, answer: Answer) -> Reading:
    if answer.type == "noul":
        yes = answer.probabilities["true"]
        if rule.uncertain and rule.uncertain[0] < yes < rule.uncertain[1]:
            return Reading.INCONCLUSIVE
        crossings = {_crosses(rule, yes)}
    elif rule.one_of is not None:
        crossings = {option in rule.one_of for option in most_likely(answer)}
    else:
        # Never the mean: an even split between "harmless" and "severe" is not "moderate".
        crossings = {_crosses(rule, int(level)) for level in most_likely(answer)}
    if len(crossings) > 1:
        return Reading.INCONCLUSIVE
    return Reading.CROSSED if crossings.pop() else Reading.CLEAR


def _crosses(rule: Rule, value: float) -> bool:
    if rule.at_least is not None:
        return value >= rule.at_least
    return rule.below is not None and value < rule.below


def most_likely(answer: Answer) -> list[str]:
    """Several when they tie, lowest level or first option first."""
    highest = max(answer.probabilities.values())
    return [name for name, chance in answer.probabilities.items() if chance == highest]


def label(question: Question, answer: Answer) -> str:
    if not isinstance(question, Noul):
        return most_likely(answer)[0]
    yes = answer.probabilities["true"]
    no_up_to, yes_from = question.label_band
    return "yes" if yes >= yes_from else "no" if yes <= no_up_to else "unsure"
