"""Tests run on the embedded engine, and on a server when HOLDGATE_TEST_CLICKHOUSE_URL is set."""

import os
import secrets
from pathlib import Path

import pytest

from holdgate.connectors.clickhouse import open_reader
from holdgate.connectors.clickhouse.engine import database_of
from holdgate.connectors.clickhouse.writer import open_writer
from holdgate.schemas.settings import Settings


@pytest.fixture(params=["embedded", "server"])
def settings(request, tmp_path):
    prefix = f"test-{secrets.token_hex(4)}"
    if request.param == "embedded":
        yield Settings(state=tmp_path, prefix=prefix)
        return
    url = os.environ.get("HOLDGATE_TEST_CLICKHOUSE_URL")
    if not url:
        pytest.skip("HOLDGATE_TEST_CLICKHOUSE_URL is not set")
    ca_file = os.environ.get("HOLDGATE_TEST_CLICKHOUSE_CA_FILE")
    settings = Settings(
        state=tmp_path,
        prefix=prefix,
        clickhouse_url=url,
        clickhouse_ca_file=Path(ca_file) if ca_file else None,
    )
    with open_writer(settings) as janitor:
        yield settings
        janitor.execute(f"DROP DATABASE `{database_of(settings)}`")


@pytest.fixture
def writer(settings):
    with open_writer(settings) as writer:
        yield writer


@pytest.fixture
def reader(settings, writer):
    with open_reader(settings) as reader:
        yield reader
