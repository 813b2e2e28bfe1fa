"""Puts an action's changes together into what a reviewer is shown. No I/O."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import orjson

from holdgate.console import questions
from holdgate.console.views import (
    Argument,
    Difference,
    Event,
    Listed,
    Shown,
    Value,
    Why,
)
from holdgate.consumers.review_board import Case
from holdgate.rules.gate import Gate
from holdgate.rules.review_standing import Move, Reviewer, Standing
from holdgate.rules.summaries import as_text, summary, summary_without_arguments
from holdgate.schemas.actions import Action
from holdgate.schemas.base import JsonObject
from holdgate.schemas.decisions import Decision
from holdgate.schemas.evidence import Evidence, Provenance
from holdgate.schemas.gate import Tool
from holdgate.schemas.states import HELD

_NO_EVIDENCE = Evidence(request=None, arguments={}, facts=(), provenance=())


def listed(gate: Gate, case: Case) -> Listed:
    standing = case.standing
    return Listed(
        **case._asdict(),
        reasons=standing.reasons,
        overdue=standing.overdue,
        why=_why(gate, standing),
    )


def _why(gate: Gate, standing: Standing) -> tuple[Why, ...]:
    """The reasons that stand, then the holds that someone has approved."""
    roles = {hold.code: hold.role for hold in standing.holds}
    approved = [code for code in roles if standing.approvals.get(code)]
    if standing.state not in HELD:  # The others no longer wait for anyone.
        roles = {code: roles[code] for code in approved}
    return tuple(
        Why(
            code=code,
            says=gate.says(code),
            role=roles.get(code, ""),
            approved_by=standing.approvals.get(code, ()),
            quorum=gate.quorum(roles[code]) if code in roles else 0,
            is_lifted=code not in standing.reasons
            and len(standing.approvals[code]) >= gate.quorum(roles[code]),
        )
        for code in dict.fromkeys([*standing.reasons, *approved])
    )


def moves(gate: Gate, now: Decision, reviewer: Reviewer | None) -> tuple[Move, ...]:
    if reviewer is None or reviewer.is_named(now.principal):
        return ()
    return Standing.of(now).moves(gate, reviewer)


def shown(
    gate: Gate, changes: Sequence[Decision], exact: Action | None, reviewer: Reviewer | None
) -> Shown:
    """`exact` is the unsealed action. Without it, the redacted evidence is shown."""
    now = changes[-1]
    tool = gate.config.tools.get(now.tool)
    assessed = _last([change for change in changes if change.evidence])
    evidence = _evidence(assessed)
    arguments = exact.arguments if exact else evidence.arguments if assessed else None
    if arguments is None:
        line = summary_without_arguments(now)
    else:
        line = summary(tool, now.tool, arguments)
    # Nobody approves what they cannot see in full.
    offered = [move for move in moves(gate, now, reviewer) if exact or move != "approve"]
    is_own = bool(reviewer and reviewer.is_named(now.principal))
    # Promise 8: a requester who saw the probabilities could search for a way past.
    judged = None if is_own else _last([change for change in changes if change.verdict])
    sent = next(filter(None, (_evidence(change).sent for change in reversed(changes))), None)
    return Shown.model_validate(
        vars(now)
        | {
            "id": now.id or "",
            "principal": now.principal or "",
            "summary": line,
            "why": _why(gate, Standing.of(now)),
            "detail": (assessed or now).detail,
            "moves": offered,
            "is_own": is_own,
            "is_exact": exact is not None,
            "request": exact.request if exact else evidence.request,
            "arguments": arguments,
            "fields": _fields(tool, arguments or {}, evidence),
            "retrieved": exact.retrieved if exact else (),
            "changed": tuple(_changed(changes)),
            "history": tuple(_history(changes)),
            "model": judged.verdict.model if judged and judged.verdict else "",
            "answers": questions.answers(gate, judged) if judged else (),
            "sent": sent if judged else None,
        }
    )


def _history(changes: Sequence[Decision]) -> Iterator[Event]:
    for before, change in pairwise([changes[0], *changes]):
        yield Event(**vars(change), is_new_revision=change.revision > before.revision)


def _last(changes: list[Decision]) -> Decision | None:
    return changes[-1] if changes else None


def _evidence(decision: Decision | None) -> Evidence:
    if decision is None or not decision.evidence:
        return _NO_EVIDENCE
    return Evidence.model_validate_json(decision.evidence)


def _fields(tool: Tool | None, arguments: JsonObject, evidence: Evidence) -> list[Argument]:
    """Every argument, with destinations and records first, where no long text can bury them."""
    sources = {**tool.destinations, **tool.resources} if tool else {}
    facts = {(fact.source, fact.id): fact for fact in evidence.facts}
    traced: dict[str, dict[str, Provenance]] = {}
    for found in evidence.provenance:
        traced.setdefault(found.argument.partition(".")[0], {})[found.value] = found

    def value(name: str, text: str) -> Value:
        found = traced.get(name, {}).get(text)
        fact = facts.get((sources.get(found.argument if found else name) or "", text))
        return Value(
            text=text,
            is_address=found is not None or name in sources,
            found_in=found.found_in if found else None,
            version=fact.version if fact else "",
            attributes=fact.attributes if fact else {},
        )

    def argument(name: str) -> Argument:
        given = arguments[name]
        texts = [_indented(item) for item in (given if isinstance(given, list) else [given])]
        whole = set(texts)
        return Argument(
            name=name,
            values=tuple(value(name, text) for text in texts),
            within=tuple(value(name, text) for text in traced.get(name, ()) if text not in whole),
        )

    first = [selector.partition(".")[0] for selector in sources]
    declared = tool.arguments.get("properties", {}) if tool else {}
    order = dict.fromkeys([*first, *declared, *arguments])
    return [argument(name) for name in order if name in arguments]


def _indented(value: object) -> str:
    if isinstance(value, str):
        return value
    return orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()


def _changed(changes: Sequence[Decision]) -> Iterator[Difference]:
    """Between this revision and the one before, as each was last read in full."""
    revision = changes[-1].revision
    read = [
        change
        for change in changes
        if change.evidence and not (change.ruling and change.ruling.effect == "unavailable")
    ]
    earlier = _last([change for change in read if change.revision < revision])
    if earlier is None or read[-1].revision != revision:
        return
    before, after = _flattened(earlier), _flattened(read[-1])
    for what in before | after:
        if before.get(what) != after.get(what):
            yield Difference(what=what, before=before.get(what, ""), after=after.get(what, ""))


def _flattened(decision: Decision) -> dict[str, str]:
    evidence = _evidence(decision)
    flat = {name: as_text(value) for name, value in evidence.arguments.items()}
    for fact in evidence.facts:
        for name, value in {"version": fact.version, **fact.attributes}.items():
            flat[f"{fact.source} {fact.id}: {name}"] = as_text(value)
    return flat
