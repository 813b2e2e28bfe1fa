"""Jev, TypeSafe's System One model."""

from holdgate.connectors.jev.client import Jev

__all__ = ["Jev"]
