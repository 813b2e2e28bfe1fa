"""The embedded ClickHouse engine behind as much of the HTTP interface as the record stage uses.

Only one process may open the engine, so this is what lets two workers share it. The file `fault`
in its folder says how to misbehave.
"""

import random
import re
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import clickhouse_connect
from clickhouse_connect.driver.exceptions import ClickHouseError

_INSERT = re.compile(rb"INSERT INTO\s+(\S+)\s+FORMAT (\w+)\s")
_FORMAT = re.compile(r"\s+FORMAT (\w+)\s*$")
_SLOW_S = 4


class Engine:
    def __init__(self, folder):
        self._client = clickhouse_connect.get_client(interface="chdb", path=str(folder / "data"))
        self._fault_file = folder / "fault"
        self._random = random.Random(0)
        self._lock = threading.Lock()

    def answer(self, statement, database):
        fault = self._fault_file.read_text()
        if fault == "slow":
            time.sleep(_SLOW_S)
        with self._lock:
            self._client.database = database
            if insert := _INSERT.match(statement):
                table, fmt = insert[1].decode(), insert[2].decode()
                return self._insert(table, fmt, statement[insert.end() :].splitlines(), fault)
            sql = statement.decode()
            named = _FORMAT.search(sql)
            if named:
                return self._client.raw_query(sql[: named.start()], fmt=named[1])
            return self._client.raw_query(sql)

    def _insert(self, table, fmt, lines, fault):
        if fault == "forgetful":
            lines = lines[: len(lines) // 2 + 1]
        elif fault == "lying":
            lines = lines[: self._random.choice((len(lines), len(lines) // 2 + 1))]
        self._client.raw_insert(table, insert_block=b"\n".join(lines), fmt=fmt)
        if fault == "lying":
            raise ClickHouseError("Code: 319. DB::Exception: nothing was inserted")
        return b""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        options = dict(parse_qsl(urlsplit(self.path).query))
        statement = f"{options.get('query', '')}\n".encode().lstrip() + self._body()
        try:
            status, body = 200, self.server.engine.answer(statement, options.get("database"))
        except ClickHouseError as error:
            status, body = 500, str(error).encode()
        with suppress(ConnectionError):
            self.send_response_only(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST  # noqa: N815 - the base class chooses the name

    def _body(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionError("the client was killed in mid-request")
        return body


if __name__ == "__main__":
    folder, port = sys.argv[1:]
    engine = Engine(Path(folder))
    server = ThreadingHTTPServer(("127.0.0.1", int(port)), Handler)
    server.engine = engine
    server.serve_forever()
