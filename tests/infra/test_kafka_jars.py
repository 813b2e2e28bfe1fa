import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from holdgate.infra.kafka_jars import Jar, fetch_jars
from holdgate.schemas.errors import SetupError, UnreachableError

CONTENT = b"the bytes of a jar"
JAR = Jar(hashlib.sha256(CONTENT).hexdigest(), "org.example:broker:1.0")


class Repository(BaseHTTPRequestHandler):
    def do_GET(self):
        if not self.path.endswith("/org/example/broker/1.0/broker-1.0.jar"):
            self.send_error(404)
            return
        self.server.downloads += 1
        self.send_response(200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(self.server.content)


@pytest.fixture
def repository(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Repository) as server:
        server.content, server.downloads = CONTENT, 0
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr("jgo.maven._core.DEFAULT_REMOTE_REPOS", {"test": url})
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_concurrent_and_later_starts_share_one_download(repository, tmp_path, capsys):
    with ThreadPoolExecutor(3) as pool:
        contents = pool.map(lambda _: fetch_jars([JAR], tmp_path)[0].read_bytes(), range(6))
        assert set(contents) == {CONTENT}
    assert repository.downloads == 1
    assert capsys.readouterr().err.count("Downloading Apache Kafka") == 1


def test_a_damaged_jar_and_a_killed_download_are_replaced(repository, tmp_path):
    leftover = tmp_path / "partial/org/example/broker/1.0" / JAR.filename
    leftover.parent.mkdir(parents=True)
    leftover.write_bytes(CONTENT[:5])
    (tmp_path / JAR.filename).write_bytes(b"damaged")
    assert fetch_jars([JAR], tmp_path)[0].read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("content", "error", "cause"),
    [
        (CONTENT.upper(), SetupError, "pinned SHA-256"),
        (CONTENT[:5], UnreachableError, "Could not download org.example:broker"),
    ],
)
def test_a_bad_download_is_refused_and_not_kept(repository, tmp_path, content, error, cause):
    repository.content = content
    with pytest.raises(error, match=cause):
        fetch_jars([JAR], tmp_path)
    assert not list(tmp_path.rglob("*.jar"))
