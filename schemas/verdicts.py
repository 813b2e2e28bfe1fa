"""What Jev was asked and what it answered."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from holdgate.schemas.base import Frozen, JsonObject


class Prompt(Frozen):
    """The body of one System One request."""

    model: str
    state: JsonObject
    questions: dict[str, JsonObject]
    """In Jev's own form: `type`, `instructions` and `criteria`."""


class Answer(Frozen):
    """Raw probabilities, in the order that the question lists its levels or options.

    A Noul has the one key `true`; a Score has `0`, `1` and so on; a Choice has its options.
    """

    type: Literal["noul", "score", "choice"]
    probabilities: dict[str, float]


class Silence(StrEnum):
    """Why a question has no answer."""

    NO_KEY = "no_key"
    TIMEOUT = "timeout"
    RATE_LIMITED = "rate_limited"
    OVERLOADED = "overloaded"
    UNREACHABLE = "unreachable"
    UNAUTHORIZED = "unauthorized"
    NO_CREDIT = "no_credit"
    BLOCKED = "blocked"
    TOO_LONG = "too_long"
    BAD_REQUEST = "bad_request"
    SERVER_ERROR = "server_error"
    BAD_REPLY = "bad_reply"
    MISSING_ANSWER = "missing_answer"
    BAD_ANSWER = "bad_answer"


class Verdict(Frozen):
    """Every question that was asked is in exactly one of `answers` and `unanswered`."""

    answers: dict[str, Answer] = Field(default_factory=dict)
    unanswered: dict[str, Silence] = Field(default_factory=dict)
    model: str = ""
    """The version that answered, as it names itself."""
    request_id: str = ""
    input_tokens: int = 0
    latency_ms: int = 0

    def with_answers(self, earlier: dict[str, Answer]) -> "Verdict":
        """Earlier answers to the same questions win over this verdict's own."""
        if not earlier:
            return self
        unanswered = {name: why for name, why in self.unanswered.items() if name not in earlier}
        return self.model_copy(update={"answers": self.answers | earlier, "unanswered": unanswered})
