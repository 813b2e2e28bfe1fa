from dataclasses import replace

import pytest
from anyio.from_thread import start_blocking_portal

from holdgate import AsyncClient, Guard
from holdgate.connectors.kafka.pipeline import Pipeline
from tests.support.office import GATE
from tests.support.stack import running_stack


@pytest.fixture(scope="session")
def office_services(kafka, tmp_path_factory):
    """In a thread, so that it outlives each module's loop and Jev answers while a test blocks."""
    stages = ("enrich", "enforce", "execute", "api")
    stack = running_stack(kafka, GATE, tmp_path_factory.mktemp("state"), stages=stages)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(stack) as running:
        yield running


@pytest.fixture(scope="module")
async def office_stack(office_services):
    settings = office_services.settings
    async with AsyncClient(settings) as client, Pipeline(settings) as pipeline:
        yield replace(office_services, client=client, pipeline=pipeline)


@pytest.fixture
def office(office_stack, monkeypatch):
    office_stack.jev.requests.clear()
    quiet = {"LANGSMITH_TRACING": "false", "OPENAI_AGENTS_DISABLE_TRACING": "1"}
    for name, value in (office_stack.env | quiet).items():
        monkeypatch.setenv(name, value)
    return office_stack


@pytest.fixture(scope="module")
def guard(office_stack):
    with Guard(office_stack.settings) as guard:
        yield guard
