"""A backtest, for a terminal or for a program."""

from collections.abc import Iterator
from typing import get_args

import orjson

from holdgate.rules.backtest.evidence import Gap
from holdgate.rules.backtest.tally import Review, Tally
from holdgate.schemas.states import State

_GAPS = {
    Gap.REJECTED: "were rejected at intake, which keeps no evidence",
    Gap.UNDECIDED: "were unavailable, and no retry decided them",
    Gap.REDACTED: "have a redacted value that policy depends on",
    Gap.FACT: "need a record that was not read at the time",
    Gap.ATTRIBUTE: "need an attribute that was not recorded",
    Gap.PROVENANCE: "have a value whose provenance was not traced",
    Gap.NO_VERDICT: "would now reach the model, and have no verdict",
    Gap.QUESTION: "need a question that was not asked",
    Gap.WORDING: "need a question whose wording has changed",
    Gap.MODEL: "were answered by another version of the model",
    Gap.MODEL_INPUT: "would now show the model other fields",
}
_SIDES = ("before", "after")


def report_json(tally: Tally) -> str:
    report = {
        "replayed": tally.replayed,
        "flipped": tally.flips.total(),
        "not_replayed": {gap.value: count for gap, count in tally.gaps.most_common()},
        "newly_allowed": {review: tally.newly_allowed[review] for review in get_args(Review)},
        "review_load": {side: tally.held[side] for side in _SIDES},
        "review_load_by_role": {
            role: {side: tally.held_for[role, side] for side in _SIDES} for role in _roles(tally)
        },
        "changes": [
            {"tool": tool, "before": before, "after": after, "actions": count}
            for (tool, before, after), count in tally.flips.most_common()
        ],
        "flips": [flip._asdict() for flip in tally.listed],
    }
    return orjson.dumps(report).decode()


def report_text(tally: Tally) -> str:
    parts = _changes(tally), _review_load(tally), _flips(tally), _gaps(tally)
    return "\n\n".join(filter(None, map("\n".join, parts)))


def _roles(tally: Tally) -> list[str]:
    return sorted({role for role, _ in tally.held_for})


def _changes(tally: Tally) -> Iterator[str]:
    total = tally.replayed + tally.gaps.total()
    yield f"Replayed {tally.replayed:,} of {total:,} actions. {tally.flips.total():,} would flip."
    for (tool, before, after), count in tally.flips.most_common():
        yield f"{count:>9,}  {tool}: {before} -> {after}"
    if allowed := tally.newly_allowed:
        yield (
            f"Of the {allowed.total():,} newly allowed, reviewers "
            f"approved {allowed['approved']:,}, rejected {allowed['rejected']:,} "
            f"and never saw {allowed['never_seen']:,}."
        )


def _review_load(tally: Tally) -> Iterator[str]:
    def change(before: int, after: int) -> str:
        return f"{before:,} -> {after:,} ({after - before:+,})"

    if tally.held:
        yield f"Held for review: {change(tally.held['before'], tally.held['after'])}"
    for role in _roles(tally):
        yield f"  {role}: {change(tally.held_for[role, 'before'], tally.held_for[role, 'after'])}"


def _flips(tally: Tally) -> Iterator[str]:
    def because(state: State, reasons: tuple[str, ...]) -> str:
        return f"{state} ({', '.join(reasons)})" if reasons else state

    if listed := tally.listed:
        yield f"Flips, {len(listed):,} of {tally.flips.total():,}:"
    for flip in listed:
        review = "" if flip.review == "never_seen" else f"; reviewers {flip.review} it"
        # The agent chose the id, so it is quoted with anything unprintable escaped.
        yield (
            f"  {flip.id!r} by {flip.principal!r}, {flip.tool}: "
            f"{because(flip.before, flip.before_reasons)} -> "
            f"{because(flip.after, flip.after_reasons)}{review}"
        )


def _gaps(tally: Tally) -> Iterator[str]:
    if tally.gaps:
        yield "Not replayed:"
    for gap, count in tally.gaps.most_common():
        yield f"{count:>9,}  {_GAPS[gap]}"
