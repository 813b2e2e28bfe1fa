"""An address as a gate writes it, with `${VARIABLE}` in it."""

import httpx

from holdgate.connectors.gate_folder import expand
from holdgate.schemas.errors import SetupError


def configured_url(written: str, what: str) -> httpx.URL:
    """The error leaves the address out, since a webhook's is a credential."""
    problem = SetupError(f"the url of {what} must be an http:// or https:// address")
    try:
        url = httpx.URL(expand(written).strip())
    except httpx.InvalidURL:
        raise problem from None
    if url.scheme not in ("http", "https") or not url.host:
        raise problem
    return url
