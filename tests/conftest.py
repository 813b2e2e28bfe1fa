import asyncio
import os
from pathlib import Path

import pytest

from holdgate.infra.local_kafka import LocalKafka

pytest_plugins = ["tests.support.fixtures"]


def pytest_configure():
    """Keep the developer's own cluster, state and keys out of the tests and their children."""
    for name in list(os.environ):
        variable = name.upper()  # Settings ignores case.
        if variable.startswith(("HOLDGATE_", "TYPESAFE_")) and not name.startswith(
            "HOLDGATE_TEST_"
        ):
            del os.environ[name]
    # A test's broker does not live long enough to repay the optimizing compiler.
    os.environ["JDK_JAVA_OPTIONS"] = "-XX:TieredStopAtLevel=1"


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """The address of a real broker. It is shared, so give each test a prefix of its own."""
    cluster = LocalKafka(tmp_path_factory.mktemp("kafka"), flush=False)
    # A loop factory keeps the runner from replacing the loop that async tests use.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        runner.run(cluster.__aenter__())
        yield cluster.bootstrap
        runner.run(cluster.__aexit__())


@pytest.fixture(scope="session")
def shared_data(pytestconfig):
    """The folder of outside test data, which is not part of the repository."""
    default = pytestconfig.rootpath.parent / "shared" / "data"
    folder = Path(os.environ.get("HOLDGATE_TEST_DATA") or default).absolute()
    if not folder.is_dir():
        pytest.skip(f"No test data at {folder}. Set HOLDGATE_TEST_DATA to its folder.")
    return folder
