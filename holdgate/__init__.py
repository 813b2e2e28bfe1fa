"""Holdgate decides whether a tool call that an AI agent proposes may run."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from holdgate._public import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """Loads the public names on first use, so that `holdgate --help` imports no Kafka client."""
    is_public = name[:1].isupper() or name == "__all__"
    if is_public and hasattr(public := import_module("holdgate._public"), name):
        return getattr(public, name)
    raise AttributeError(f"module 'holdgate' has no attribute {name!r}")
