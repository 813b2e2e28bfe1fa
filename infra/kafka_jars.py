"""Apache Kafka's jars, fetched once into the user's cache and checked against pinned hashes.

`kafka_jars.sha256` lists them in classpath order: the runtime dependencies of the broker, as
`jgo.resolve` gives them, and a logging back end.
"""

import fcntl
import hashlib
import shutil
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from platformdirs import user_cache_path

from holdgate.schemas.errors import SetupError, UnreachableError

_PARALLEL_DOWNLOADS = 8
_DOWNLOAD_TIMEOUT_S = 60


@dataclass(frozen=True)
class Jar:
    sha256: str
    coordinate: str
    """Maven's `group:artifact:version`."""

    @property
    def filename(self) -> str:
        _, artifact, version = self.coordinate.split(":")
        return f"{artifact}-{version}.jar"

    def matches(self, file: Path) -> bool:
        return file.exists() and hashlib.sha256(file.read_bytes()).hexdigest() == self.sha256


def pinned_jars() -> list[Jar]:
    pins = Path(__file__).with_suffix(".sha256").read_text()
    return [Jar(*line.split()) for line in pins.splitlines()]


def cache_folder() -> Path:
    return user_cache_path("holdgate").absolute() / "kafka"


def fetch_jars(jars: Sequence[Jar], cache: Path) -> list[Path]:
    """The verified file of each jar. Only those that are missing or damaged are downloaded."""
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "download.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if missing := [jar for jar in jars if not jar.matches(cache / jar.filename)]:
            print(f"Downloading Apache Kafka ({len(missing)} jars) to {cache}", file=sys.stderr)
            _download_all(missing, cache)
    return [cache / jar.filename for jar in jars]


def _download_all(jars: Sequence[Jar], cache: Path) -> None:
    # jgo trusts any file that it finds, even half of one, so it always gets an empty folder.
    staging = cache / "partial"
    shutil.rmtree(staging, ignore_errors=True)
    try:
        with ThreadPoolExecutor(_PARALLEL_DOWNLOADS) as pool:
            list(pool.map(partial(_download, staging=staging, cache=cache), jars))
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _download(jar: Jar, *, staging: Path, cache: Path) -> None:
    from jgo.maven import MavenContext  # Slow to import, and a warm start has no use for it.

    maven = MavenContext(repo_cache=staging, local_repos=[], timeout=_DOWNLOAD_TIMEOUT_S)
    try:
        file: Path = maven.create_dependency(jar.coordinate).artifact.resolve()
    except (OSError, RuntimeError) as error:
        raise UnreachableError(
            f"Could not download {jar.coordinate}: {error}\n"
            "Try again, or set HOLDGATE_KAFKA to use a cluster of your own."
        ) from error
    if not jar.matches(file):
        raise SetupError(f"The download of {jar.coordinate} does not have its pinned SHA-256.")
    file.replace(cache / jar.filename)
