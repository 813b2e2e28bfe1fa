"""The analytics views, which docs/analytics.md describes."""

from typing import NamedTuple

from holdgate.connectors.clickhouse.reader import Reader
from holdgate.schemas.base import JsonObject


class View(NamedTuple):
    title: str
    order: str

    @property
    def is_daily(self) -> bool:
        return "day" in self.order.split(", ")


_PER_QUESTION = "tool, question, question_version, model, source"

VIEWS = {
    "agreement": View("Agreement with Jev", _PER_QUESTION),
    "confusion": View("Confusion matrix", f"{_PER_QUESTION}, jev_label, label"),
    "calibration": View("Calibration", _PER_QUESTION),
    "reliability": View("Reliability bins", f"{_PER_QUESTION}, low"),
    "drift": View("Drift", "tool, question, day, question_version, model"),
    "overturned": View("Holds that reviewers overturned", "tool, reason"),
    "queue_age": View("Waiting now", "state, owner"),
    "latency": View("Latency per stage", "stage, day"),
    "unavailability": View("Unavailability by cause", "day, tool, reason, cause"),
    "usage": View("Tokens, cost and calls avoided", "day, tool"),
}


def read_view(
    reader: Reader, name: str, *, tenant: str | None = None, days: int | None = None
) -> list[JsonObject]:
    """`days` counts today, and applies only to a view that has a `day`."""
    view = VIEWS[name]
    conditions = ["true"]
    if tenant is not None:
        conditions.append("tenant = {tenant:String}")
    if days is not None and view.is_daily:
        conditions.append(f"day > toDate(now('UTC')) - {days:d}")
    return reader.rows(
        f"SELECT * FROM {name} WHERE {' AND '.join(conditions)} ORDER BY tenant, {view.order}",
        None if tenant is None else {"tenant": tenant},
    )
