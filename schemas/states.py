"""The states of an action, and the reasons that Holdgate itself gives for them."""

from enum import StrEnum


class State(StrEnum):
    REJECTED = "rejected"
    DENIED = "denied"
    PENDING_REVIEW = "pending_review"
    UNAVAILABLE = "unavailable"
    ALLOWED = "allowed"
    EXECUTING = "executing"
    EXECUTED = "executed"
    FAILED = "failed"
    OUTCOME_UNKNOWN = "outcome_unknown"
    REVISION_REQUESTED = "revision_requested"
    CANCELLED = "cancelled"
    EXPIRED = "expired"


HELD = frozenset({State.PENDING_REVIEW, State.UNAVAILABLE})
NOT_STARTED = HELD | {State.ALLOWED}
MAY_HAVE_RUN = frozenset({State.EXECUTING, State.EXECUTED, State.OUTCOME_UNKNOWN})
UNSETTLED = NOT_STARTED | {State.EXECUTING, State.OUTCOME_UNKNOWN}


class Reason(StrEnum):
    """Stable codes. A gate adds its own: each policy's `@id`, each rule's and budget's name."""

    says: str

    def __new__(cls, code: str, says: str = "") -> "Reason":
        member = str.__new__(cls, code)
        member._value_ = code
        member.says = says
        return member

    # rejected
    TOO_LARGE = "too_large", "The proposal is too large."
    TOO_DEEP = "too_deep", "The proposal is nested too deeply."
    BAD_ENCODING = "bad_encoding", "The proposal is not valid UTF-8 text."
    NOT_JSON = "not_json", "The proposal is not JSON."
    DUPLICATE_KEY = "duplicate_key", "The proposal names a key twice."
    BAD_NUMBER = "bad_number", "The proposal has a number that cannot be held exactly."
    BAD_PROPOSAL = "bad_proposal", "The proposal lacks a field or has one too many."
    BAD_SESSION = "bad_session", "The session token is not valid."
    SESSION_EXPIRED = "session_expired", "The session has expired."
    SESSION_TOO_LONG = "session_too_long", "The session token lives longer than the gate allows."
    SESSION_KEYS_UNAVAILABLE = "session_keys_unavailable", "The session could not be checked."
    SESSION_IN_CONTENT = "session_in_content", "The proposal repeats its session token."
    REQUEST_MISMATCH = "request_mismatch", "The request is not the one that was signed."
    UNKNOWN_TOOL = "unknown_tool", "There is no such tool."
    BAD_ARGUMENTS = "bad_arguments", "The arguments do not fit the tool."
    TOO_MANY_VALUES = "too_many_values", "The arguments name too many records or addresses."
    ID_REUSED = "id_reused", "Another proposal already has this id."
    TOO_OLD = "too_old", "It arrived too late to be decided."
    INTERNAL_ERROR = "internal_error", "Holdgate could not process it."

    # denied
    UNKNOWN_PRINCIPAL = "unknown_principal", "The requester is not known."
    RESOURCE_NOT_FOUND = "resource_not_found", "It names a record that does not exist."
    NOT_PERMITTED = "not_permitted", "No policy permits this."
    STOPPED = "stopped", "An operator has stopped such actions."
    REVIEWER_REJECTED = "reviewer_rejected", "A reviewer said no."

    # unavailable
    FACT_UNAVAILABLE = "fact_unavailable", "A system of record did not answer."
    POLICY_ERROR = "policy_error", "A policy could not be evaluated."
    VERDICT_UNAVAILABLE = "verdict_unavailable", "The safety model did not answer."

    # pending_review
    RESOURCE_CHANGED = "resource_changed", "A record changed after this was first checked."
    POSSIBLE_DUPLICATE = "possible_duplicate", "The same action ran recently or is under way."
    SENSITIVE_VALUE_REPEATED = "sensitive_value_repeated", "A secret is also in another argument."
    REPEATED_REFUSALS = "repeated_refusals", "Several actions in this conversation were refused."

    # expired, failed and outcome_unknown
    REVIEW_EXPIRED = "review_expired", "Nobody reviewed it in time."
    RETRIES_EXHAUSTED = "retries_exhausted", "It could not be checked in time."
    GRANT_EXPIRED = "grant_expired", "No executor took it up in time."
    TOOL_FAILED = "tool_failed", "The tool reported that it did nothing."
    GO_AHEAD_LATE = "go_ahead_late", "The go-ahead came too late, so the tool did not run."
    NOT_FOUND_BY_LOOKUP = "not_found_by_lookup", "A lookup found no trace of it."
    TOOL_UNSURE = "tool_unsure", "The tool gave no clear answer."
    EXECUTOR_SILENT = "executor_silent", "The executor did not report back."

    # refusals of an update, which leave the action as it was
    UNKNOWN_ACTION = "unknown_action", "There is no such action."
    WRONG_STATE = "wrong_state", "The action has moved on."
    OUTDATED = "outdated", "The action has changed since it was shown."
    OWN_ACTION = "own_action", "Nobody may review their own action."
    WRONG_ROLE = "wrong_role", "That needs a role which you do not have."
    ALREADY_APPROVED = "already_approved", "You have already approved this."
    NOT_APPROVABLE = "not_approvable", "No approval can stand in for what is missing."
    WRONG_EXECUTOR = "wrong_executor", "The tool belongs to another executor."
    WRONG_GRANT = "wrong_grant", "That is not the current grant or claim."
    CLAIM_STALE = "claim_stale", "The claim was delayed. Claim again."
    RECHECK_FAILED = "recheck_failed", "The last check before running did not pass."
