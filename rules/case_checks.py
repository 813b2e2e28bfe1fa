"""The mistakes in a gate's cases, and the answers that a case scripts."""

from holdgate.rules.facts import fact_from
from holdgate.rules.gate import Gate
from holdgate.rules.remedies import Location, Problems, misspelling_of, suggestion, unknown
from holdgate.schemas.cases import Case, Cases, GivenFacts
from holdgate.schemas.questions import Choice, Noul, Question
from holdgate.schemas.states import Reason
from holdgate.schemas.verdicts import Answer

Scripted = int | float | str


def check(gate: Gate, cases: Cases) -> Problems:
    yield from _facts(("facts",), gate, cases.facts)
    for number, case in enumerate(cases.cases):
        at = ("cases", number)
        yield from _facts((*at, "facts"), gate, case.facts)
        if Reason.UNKNOWN_TOOL not in case.expect.reasons:
            yield from unknown((*at, "tool"), "tool", [case.tool], gate.tools)
        yield from unknown(
            (*at, "after"), "tool", (c.tool for c in case.after if c.tool), gate.tools
        )
        if case.tool in gate.tools:
            yield from _answers((*at, "answers"), gate, case)


def _facts(at: Location, gate: Gate, facts: GivenFacts) -> Problems:
    sources = gate.config.sources
    yield from unknown(at, "source", facts, sources)
    for name in facts.keys() & sources.keys():
        for id, record in facts[name].items():
            if not isinstance(record, dict):
                continue
            absent = sources[name].attributes.keys() - record.keys()
            for written in record.keys() - sources[name].attributes.keys():
                if meant := misspelling_of(written, absent):
                    yield (*at, name, id), f"`{written}` is not read; did you mean `{meant}`?"
            if problem := fact_from(name, sources[name], id, record).detail:
                yield (*at, name, id), f"{problem}; write it as the source declares it"


def _answers(at: Location, gate: Gate, case: Case) -> Problems:
    questions = gate.tools[case.tool].questions
    for name, scripted in case.answers.items() if isinstance(case.answers, dict) else ():
        if name not in questions:
            yield (*at, name), f"{case.tool} does not ask `{name}`; {suggestion(name, questions)}"
        elif scripted is not None and (remedy := _misfit(questions[name], scripted)):
            yield (*at, name), f"`{scripted}` is no answer to {name}; {remedy}"


def _misfit(question: Question, scripted: Scripted) -> str | None:
    if isinstance(question, Noul):
        fits = not isinstance(scripted, str) and 0 <= scripted <= 1
        return None if fits else "give the probability of yes, from 0 to 1"
    if isinstance(question, Choice):
        fits = str(scripted) in question.criteria or bool(question.options_from)
        return None if fits else suggestion(str(scripted), question.criteria)
    fits = isinstance(scripted, int) and 0 <= scripted < len(question.criteria)
    return None if fits else f"give a level from 0 to {len(question.criteria) - 1}"


def scripted_answer(question: Question, options: list[str], scripted: Scripted | None) -> Answer:
    """`options` are a Choice's, with those that the arguments add. None is the safe answer."""
    if isinstance(question, Noul):
        return Answer(type="noul", probabilities={"true": float(scripted or 0)})
    if not isinstance(question, Choice):
        options = [str(level) for level in range(len(question.criteria))]
    chosen = options[0] if scripted is None else str(scripted)
    return Answer(type=question.type, probabilities=dict.fromkeys(options, 0.0) | {chosen: 1.0})
