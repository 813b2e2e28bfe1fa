"""The names that `from holdgate import ...` offers. They need only the base install."""

from holdgate.client import AsyncClient, NoAnswerError
from holdgate.consumers.execution import Call, Outcome, ToolFailedError
from holdgate.consumers.executor import Executor
from holdgate.schemas.actions import Retrieved
from holdgate.schemas.errors import HoldgateError, RefusedError, SetupError, UnreachableError
from holdgate.schemas.events import Status
from holdgate.schemas.settings import Settings
from holdgate.schemas.states import State
from holdgate.signer import SessionSigner

__all__ = [
    "AsyncClient",
    "Call",
    "Executor",
    "HoldgateError",
    "NoAnswerError",
    "Outcome",
    "RefusedError",
    "Retrieved",
    "SessionSigner",
    "Settings",
    "SetupError",
    "State",
    "Status",
    "ToolFailedError",
    "UnreachableError",
]
