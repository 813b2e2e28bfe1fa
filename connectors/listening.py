"""Opens the socket that a stage serves on."""

import socket

from holdgate.schemas.errors import SetupError


def listen(address: str) -> socket.socket:
    """`address` is `host:port`, with an IPv6 host in brackets. No host means loopback."""
    host, _, port = address.rpartition(":")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        place = (host.strip("[]") or "127.0.0.1", int(port))
        return socket.create_server(place, family=family, backlog=2048)
    except (OSError, OverflowError, ValueError) as error:
        raise SetupError(f"cannot listen on {address}: {error}") from error
