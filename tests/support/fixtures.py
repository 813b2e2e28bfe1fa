"""Fixtures that several test modules share."""

import pytest

from tests.support.stack import PROCUREMENT, running_stack


@pytest.fixture(scope="module")
async def procurement_stack(kafka, tmp_path_factory):
    async with running_stack(kafka, PROCUREMENT, tmp_path_factory.mktemp("state")) as stack:
        yield stack


@pytest.fixture
def procurement(procurement_stack):
    """The procurement example under default settings, with a Jev that calls everything safe."""
    jev = procurement_stack.jev
    jev.script, jev.fault, jev.latency_s = None, None, 0.0
    jev.requests.clear()
    return procurement_stack
