"""A benchmark must never reach a real deployment."""

import os


def forget_settings() -> None:
    """Keeps the developer's own cluster and keys out of this process and its children."""
    for name in list(os.environ):
        if name.upper().startswith(("HOLDGATE_", "TYPESAFE_")):
            del os.environ[name]
