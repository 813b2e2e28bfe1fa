"""The mistakes in a gate's cases."""

from holdgate.rules.facts import fact_from
from holdgate.rules.gate import Gate
from holdgate.rules.remedies import Location, Problems, misspelling_of, suggestion, unknown
from holdgate.schemas.cases import Case, Cases, GivenFacts, Scripted
from holdgate.schemas.questions import Choice, Noul, Question
from holdgate.schemas.states import Reason


def check(gate: Gate, cases: Cases) -> Problems:
    yield from _facts(("facts",), gate, cases.facts)
    for number, case in enumerate(cases.cases):
        at = ("cases", number)
        yield from _facts((*at, "facts"), gate, case.facts)
        if Reason.UNKNOWN_TOOL not in case.expect.reasons:
            yield from unknown((*at, "tool"), "tool", [case.tool], gate.tools)
        earlier_tools = [call.tool for call in case.after if call.tool]
        yield from unknown((*at, "after"), "tool", earlier_tools, gate.tools)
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
    if not isinstance(case.answers, dict):
        return
    questions = gate.tools[case.tool].questions
    for name, scripted in case.answers.items():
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
