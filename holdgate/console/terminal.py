"""Actions as text. Nothing that an agent or a document wrote can steer the terminal."""

from collections.abc import Iterator

from holdgate.console import words
from holdgate.console.views import Answered, Listed, Shown, Value
from holdgate.rules.summaries import as_text
from holdgate.rules.visible import visible, visible_line
from holdgate.schemas.actions import Retrieved


def entry(action: Listed) -> str:
    facts = [
        f"{action.tenant}/{action.principal}",
        words.STATES[action.state].lower(),
        action.owner and f"with {words.plain(action.owner)}",
        "overdue" if action.overdue else "",
        words.ago(action.proposed_at_ms),
    ]
    heading = f"{visible_line(action.id, is_address=True)}  {action.summary}"
    return f"{heading}\n    {visible_line(' · '.join(filter(None, facts)))}"


def page(action: Shown) -> str:
    retrieved = [line for source in action.retrieved for line in _source(source)]
    sections = {
        # The longest go first, so that what will run is on the screen beside the prompt.
        "Untrusted source material (never an approval)": retrieved,
        "What Jev was sent": _quoted(as_text(action.sent)) if action.sent else [],
        "Jev's answers": list(map(_answer, action.answers)),
        "History": [
            visible_line(
                f"{words.ago(event.at_ms)}: {words.happened(event)} → "
                f"{words.STATES[event.state].lower()}. {event.note}".strip()
            )
            for event in action.history
        ],
        "The employee asked": _quoted(action.request) if action.request else [],
        f"The agent's call to {visible_line(action.tool)}": list(_arguments(action)),
        "Changed since the last revision": [
            visible_line(f"{each.what}: {each.before} → {each.after}") for each in action.changed
        ],
        "Why": [visible_line(f"{why.says} {words.progress(why)}".strip()) for why in action.why],
        "Detail": [visible_line(action.detail)] if action.detail else [],
    }
    parts = ["\n  ".join([title, *lines]) for title, lines in sections.items() if lines]
    return "\n\n".join([*parts, entry(action)])


def _source(source: Retrieved) -> list[str]:
    name = source.source + (f", version {source.version}" if source.version else "")
    text = ["(Its text was too long to include.)"] if source.omitted else _quoted(source.text)
    return [visible_line(name), *text]


def _answer(answer: Answered) -> str:
    bars = ", ".join(f"{name} {chance:.0%}" for name, chance in answer.bars)
    return visible_line(f"{answer.question}: {bars or answer.silence}")


def _quoted(text: str) -> list[str]:
    """The bar keeps a text from passing itself off as one of our headings."""
    return [f"│ {line}" for line in visible(text).split("\n")]


def _arguments(action: Shown) -> Iterator[str]:
    if action.arguments is None:
        yield "Its arguments are in ClickHouse, which did not answer."
    for field in sorted(action.fields, key=lambda it: any(v.is_address for v in it.values)):
        yield f"{visible_line(field.name)}:" + ("" if field.values else " (none)")
        for value in field.values:
            lines = [_traced(value)] if value.is_address else _quoted(value.text)
            yield from (f"  {line}" for line in lines)
        yield from (f"  contains {_traced(value)}" for value in field.within)


def _traced(value: Value) -> str:
    notes = [
        "" if value.found_in is None else words.origin(value.found_in),
        value.version and f"version {value.version}",
        *(f"{name}: {as_text(item)}" for name, item in value.attributes.items()),
    ]
    said = visible_line("; ".join(filter(None, notes)))
    return visible_line(value.text, is_address=True) + (f"  ({said})" if said else "")
