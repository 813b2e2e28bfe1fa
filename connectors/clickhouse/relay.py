"""Carries queries over loopback to the process that has the embedded engine open.

A caller sends a line with the token from the address file, which only its owner can read, and a
line with the query. The reply is frames of data, then one that ends it or carries an error.
"""

import hmac
import secrets
import socket
import socketserver
import struct
import tempfile
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import orjson

from holdgate.connectors.clickhouse.engine import Query, QueryError
from holdgate.schemas.errors import HoldgateError, UnreachableError

_HOST = "127.0.0.1"
_FRAME = struct.Struct("!cI")
_DATA, _ERROR, _END = b"d", b"e", b"."
_REQUEST_TIMEOUT_S = 5

Answer = Callable[[Query], Generator[bytes, None, None]]


class _Server(socketserver.ThreadingTCPServer):
    request_queue_size = 128

    def __init__(self, answer: Answer) -> None:
        super().__init__((_HOST, 0), _Handler)
        self.answer = answer
        self.token = secrets.token_hex(32)
        self.callers: set[socket.socket] = set()


class _Handler(socketserver.StreamRequestHandler):
    server: _Server
    timeout = _REQUEST_TIMEOUT_S
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.server.callers.add(self.connection)
        try:
            with suppress(OSError):  # The caller has gone.
                expected = f"{self.server.token}\n".encode()
                if hmac.compare_digest(self.rfile.readline(len(expected)), expected):
                    self._reply(Query.model_validate_json(self.rfile.readline()))
        finally:
            self.server.callers.discard(self.connection)

    def _reply(self, query: Query) -> None:
        self.connection.settimeout(None)  # A caller may take its time over a long result.
        try:
            with closing(self.server.answer(query)) as chunks:
                for chunk in chunks:
                    self._send(_DATA, chunk)
        except HoldgateError as error:
            self._send(_ERROR, str(error).encode())
        else:
            self._send(_END, b"")

    def _send(self, kind: bytes, body: bytes) -> None:
        self.wfile.write(_FRAME.pack(kind, len(body)) + body)


@contextmanager
def serving(address_file: Path, answer: Answer, *, finish_queries: bool) -> Iterator[None]:
    """On leaving, queries that are under way are waited for if `finish_queries`, or else cut."""
    with _Server(answer) as server:
        with tempfile.NamedTemporaryFile(dir=address_file.parent, delete=False) as draft:
            draft.write(orjson.dumps({"port": server.server_address[1], "token": server.token}))
        Path(draft.name).replace(address_file)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            address_file.unlink(missing_ok=True)
            server.shutdown()
            for caller in () if finish_queries else server.callers.copy():
                with suppress(OSError):
                    caller.shutdown(socket.SHUT_RDWR)


def ask(address_file: Path, query: Query) -> Generator[bytes, None, None]:
    try:
        address = orjson.loads(address_file.read_bytes())
        with (
            socket.create_connection((_HOST, address["port"])) as link,
            link.makefile("rb") as reply,
        ):
            link.sendall(f"{address['token']}\n".encode() + query.to_bytes() + b"\n")
            while True:
                kind, length = _FRAME.unpack(reply.read(_FRAME.size))
                body = reply.read(length)
                if kind == _ERROR:
                    raise QueryError(body.decode(errors="replace"))
                if kind == _END:
                    return
                yield body
    except (OSError, struct.error) as error:
        raise UnreachableError(
            f"the process that has {address_file.parent} open did not answer"
        ) from error
