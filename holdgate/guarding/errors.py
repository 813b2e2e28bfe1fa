"""Why a guarded call gave no result.

ActionError               carries the action's `status`; its text is fit to show a model
├── DeniedError           it did not run and never will
├── HeldError             it has not run yet; resume it by its `id`
├── FailedError           it was started and is known to have had no effect
├── OutcomeUnknownError   it may have had its effect; do not try again
└── ResultNotKeptError    it ran earlier, and its result is no longer to be had
"""

import json
from typing import Any

from holdgate.client import NoAnswerError
from holdgate.schemas.errors import HoldgateError
from holdgate.schemas.events import Status
from holdgate.schemas.states import HELD, State


class ActionError(HoldgateError):
    def __init__(self, status: Status) -> None:
        super().__init__(status)
        self.status = status
        self.id = status.id or ""

    def __str__(self) -> str:
        said = [self.status.message, self.status.note]
        if suggested := self.status.suggested_arguments:
            said.append(f"Suggested arguments: {json.dumps(suggested, ensure_ascii=False)}")
        return " ".join(filter(None, said))


class DeniedError(ActionError):
    pass


class HeldError(ActionError):
    pass


class FailedError(ActionError):
    pass


class OutcomeUnknownError(ActionError):
    pass


class ResultNotKeptError(ActionError):
    pass


def result_of(status: Status) -> Any:
    """The result of an action that somebody else ran, or the error that says why there is none."""
    if status.state is State.EXECUTED:
        if status.result is None and status.note:
            raise ResultNotKeptError(status)
        return status.result
    if status.state in HELD:
        raise HeldError(status)
    if status.state in (State.ALLOWED, State.EXECUTING):
        raise NoAnswerError(status.id or "")
    if status.state is State.OUTCOME_UNKNOWN:
        raise OutcomeUnknownError(status)
    raise (FailedError if status.state is State.FAILED else DeniedError)(status)
