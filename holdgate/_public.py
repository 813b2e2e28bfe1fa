"""The names that `from holdgate import ...` offers. They need only the base install."""

from holdgate.client import AsyncClient, NoAnswerError
from holdgate.consumers.execution import Call, Outcome, ToolFailedError
from holdgate.consumers.executor import Executor
from holdgate.guard import Guard
from holdgate.guarding.errors import (
    ActionError,
    DeniedError,
    FailedError,
    HeldError,
    OutcomeUnknownError,
    ResultNotKeptError,
)
from holdgate.guarding.session import Session
from holdgate.schemas.actions import Retrieved
from holdgate.schemas.errors import HoldgateError, RefusedError, SetupError, UnreachableError
from holdgate.schemas.events import Status
from holdgate.schemas.settings import Settings
from holdgate.schemas.states import State
from holdgate.signer import SessionSigner
from holdgate.sync_client import Client

__all__ = [
    "ActionError",
    "AsyncClient",
    "Call",
    "Client",
    "DeniedError",
    "Executor",
    "FailedError",
    "Guard",
    "HeldError",
    "HoldgateError",
    "NoAnswerError",
    "Outcome",
    "OutcomeUnknownError",
    "RefusedError",
    "ResultNotKeptError",
    "Retrieved",
    "Session",
    "SessionSigner",
    "Settings",
    "SetupError",
    "State",
    "Status",
    "ToolFailedError",
    "UnreachableError",
]
