"""Every Prometheus metric. No label holds a value that an agent or a tenant chooses."""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)

ENRICH_SECONDS = Histogram(
    "holdgate_enrich_seconds",
    "From a record's append to the delivery of its enriched event.",
    buckets=_SECONDS,
)
UNANSWERED = Counter("holdgate_unanswered_verdicts", "Verdicts that lack an answer.", ["cause"])
DROPPED_UPDATES = Counter("holdgate_dropped_updates", "Updates from nobody known.", ["cause"])
DECISIONS = Counter("holdgate_decisions", "Committed decisions.", ["state", "reason"])
TRANSACTION_SECONDS = Histogram(
    "holdgate_transaction_seconds", "One of Enforce's Kafka transactions.", buckets=_SECONDS
)
LEDGER_ROWS = Gauge("holdgate_ledger_rows", "Rows in a partition's ledger.", ["partition"])
TAKEOVERS = Counter("holdgate_takeovers", "Partitions that Enforce has fenced and recovered.")
FORGED = Counter("holdgate_forged_records", "Records dropped for a bad MAC.", ["topic"])
