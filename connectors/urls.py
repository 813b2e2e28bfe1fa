"""Addresses and headers as a gate writes them, with `${VARIABLE}` in them."""

from collections.abc import Mapping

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


def configured_headers(written: Mapping[str, str]) -> dict[str, str]:
    """Named in lower case, so that merging them with Holdgate's own sends no header twice."""
    # A secret that was read from a file often ends in a line break, which no header can hold.
    return {name.lower(): expand(value).strip() for name, value in written.items()}
