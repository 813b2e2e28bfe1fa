"""Jev's stored answers to one question, beside what a second source made of the same actions."""

from collections.abc import Collection
from typing import NamedTuple

from holdgate.connectors.clickhouse import Reader
from holdgate.rules.calibration import LabelledScores
from holdgate.schemas.errors import SetupError

_CHOSEN = """
    FROM compared_answers
    WHERE question = {question:String} AND source = {source:String}
        AND {tool:String} IN ('', tool)"""

# Labels come late, so the newest wording and model are those of the newest action labelled.
_VERSIONS = f"""
    SELECT
        question_version, model, count() AS answers, any(is_noul) AS noul,
        arraySort(groupUniqArrayArray([jev_label, label])) AS labels
    {_CHOSEN}
    GROUP BY question_version, model
    ORDER BY max(toInt64OrZero(splitByChar('-', position)[-1])) DESC, max(time) DESC"""

_ANSWERS = f"""
    SELECT jev_label, probability, label, weight
    {_CHOSEN} AND question_version = {{question_version:String}} AND model = {{model:String}}"""


class LabelledHistory(NamedTuple):
    rows: LabelledScores
    basis: str
    """Which answers these are, in a sentence."""


def read_labelled_history(
    reader: Reader, question: str, *, against: str, tool: str = "", positive: Collection[str] = ()
) -> LabelledHistory:
    """A threshold holds for one wording and one model, so only the newest pair is read."""
    chosen = {"question": question, "source": against, "tool": tool}
    subject = f"`{question}` on {tool or 'any tool'}"
    if not (versions := reader.rows(_VERSIONS, chosen)):
        basis = f"No answer to {subject} has a label from the source `{against}`."
        return LabelledHistory(LabelledScores([], []), basis)
    newest, *older = versions
    chosen |= {name: newest[name] for name in ("question_version", "model")}
    is_noul = newest["noul"]
    known = ["yes", "no"] if is_noul else newest["labels"]
    positive = positive or ["yes"]
    if not is_noul and not (known := list(filter(str.isdecimal, known))):
        raise SetupError(f"`{question}` is a Choice, which has no threshold; see `holdgate report`")
    if not set(positive) & set(known):
        raise SetupError(f"name the labels that mean yes with --positive, from {', '.join(known)}")

    scores, labels, weights = [], [], []
    skipped = 0
    for row in reader.stream(_ANSWERS, chosen):
        if row["label"] not in known:
            skipped += 1
            continue
        # A Score's rules read its most likely level.
        scores.append(float(row["probability" if is_noul else "jev_label"]))
        labels.append(row["label"] in positive)
        weights.append(row["weight"])
    basis = (
        f"Answers of {newest['model']} to {subject} (wording {newest['question_version']}), "
        f"against the source `{against}`, weighted by sampling rate."
    )
    if left_out := sum(version["answers"] for version in older):
        basis += f" Left out, for an earlier wording or model: {left_out:,}."
    return LabelledHistory(LabelledScores(scores, labels, weights, skipped), basis)
