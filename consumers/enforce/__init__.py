"""The Enforce stage: a thin transactional loop around the state machine."""

from holdgate.consumers.enforce.loop import run

__all__ = ["run"]
