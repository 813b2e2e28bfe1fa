"""The gate that the integration tests share."""

from pathlib import Path

from holdgate import Session

GATE = Path(__file__).parents[1] / "integrations" / "gate"


def signed_in(stack, request="", user="alice", **options):
    return Session(stack.token(user, request), request=request, **options)
