"""Decisions as lines for a terminal. Whatever an agent wrote is made visible, never obeyed."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from holdgate.rules.visible import visible_line
from holdgate.schemas.decisions import Decision
from holdgate.schemas.evidence import Evidence
from holdgate.schemas.verdicts import Verdict

_PLACES = {"request": "the request", "record": "a system of record", "retrieved": "retrieved text"}


def time_text(at_ms: int) -> str:
    return f"{datetime.fromtimestamp(at_ms / 1000, UTC):%Y-%m-%d %H:%M:%S}Z"


def headline(decision: Decision) -> str:
    who = f"{decision.tenant}/{decision.principal}" if decision.principal else "-"
    what = f"{who}  {decision.tool or '-'}  {decision.id or '-'}"
    reasons = f"  [{', '.join(decision.reasons)}]" if decision.reasons else ""
    return visible_line(f"{time_text(decision.at_ms)}  {decision.state:15}  {what}{reasons}")


def story(changes: Sequence[Decision]) -> Iterator[str]:
    """One action's changes, oldest first. Evidence is told once, and again where it differs."""
    first, last = changes[0], changes[-1]
    who = f"{first.principal} ({first.tenant})" if first.principal else "nobody known"
    yield visible_line(f"{first.id}: {first.tool or 'no tool'} for {who} is {last.state}")
    told: dict[str, list[str]] = {}
    for change in changes:
        by = f" by {change.actor}" if change.actor else ""
        reasons = f" [{', '.join(change.reasons)}]" if change.reasons else ""
        yield ""
        yield visible_line(
            f"{time_text(change.at_ms)}  {change.cause}{by}: {change.state}{reasons}"
        )
        for label, lines in _particulars(change).items():
            if lines and told.get(label) != lines:
                told[label] = lines
                yield from (f"  {label:10} {visible_line(line)}" for line in lines)


def _particulars(change: Decision) -> dict[str, list[str]]:
    found = _evidence(Evidence.model_validate_json(change.evidence)) if change.evidence else {}
    ruling, until_ms = change.ruling, change.expires_at_ms
    waits = f"for {change.owner}" + (f", until {time_text(until_ms)}" if until_ms else "")
    if ruling:
        codes = [*ruling.reasons, *(f"{h.code} needs {h.role}" for h in ruling.holds)]
        found["policy"] = ["; ".join([ruling.effect, *codes])]
    return found | {
        "jev": list(_answers(change.verdict)) if change.verdict else [],
        "gate": [change.gate_version],
        "revision": [str(change.revision)] if change.revision else [],
        "detail": [change.detail] if change.detail else [],
        "note": [change.note] if change.note else [],
        "approved": [f"{code} by {', '.join(names)}" for code, names in change.approvals.items()],
        "waits": [waits] if change.owner else [],
    }


def _evidence(evidence: Evidence) -> dict[str, list[str]]:
    return {
        "request": [evidence.request or "(none was signed)"],
        "argument": [f"{name} = {_json(value)}" for name, value in evidence.arguments.items()],
        "fact": [
            f"{fact.source} {fact.id}: "
            + (_json(fact.attributes) if fact.status == "found" else f"{fact.status} {fact.detail}")
            for fact in evidence.facts
        ],
        "traced": [
            f"{value.argument} {value.value}: found "
            + (" and ".join(f"in {_PLACES[place]}" for place in value.found_in) or "nowhere")
            for value in evidence.provenance
        ],
    }


def _answers(verdict: Verdict) -> Iterator[str]:
    for name, answer in verdict.answers.items():
        odds = ", ".join(f"{label} {p:.2f}" for label, p in answer.probabilities.items())
        yield f"{name}: {odds} ({verdict.model})"
    for name, cause in verdict.unanswered.items():
        yield f"{name}: no answer ({cause})"


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
