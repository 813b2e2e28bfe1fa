"""The topics of a gate. All have the same number of partitions."""

from enum import StrEnum

MAX_PROPOSAL_BYTES = 512 * 1024
# Room for a proposal of the largest size beside its facts, its evidence and its sealed copy.
MAX_RECORD_BYTES = 16 * 1024 * 1024


class Topic(StrEnum):
    PROPOSED = "proposed"
    UPDATES = "updates"
    ENRICHED = "enriched"
    LEDGER = "ledger"
    ALLOWED = "allowed"
    HELD = "held"
    STATUS = "status"
    DECISIONS = "decisions"
    REVIEWS = "reviews"
    CHECKPOINTS = "checkpoints"
    OBSERVATIONS = "observations"

    def under(self, prefix: str) -> str:
        return f"{prefix}.{self}"
