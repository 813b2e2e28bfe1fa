import asyncio
import threading

import pytest

from holdgate.connectors.clickhouse import embedded
from holdgate.connectors.clickhouse.writer import Writer
from holdgate.consumers import record
from holdgate.schemas.errors import UnreachableError
from holdgate.schemas.observations import Observation
from holdgate.schemas.topics import Topic
from tests.support.chains import NOW_MS, Chain, decision, make_keys
from tests.support.recording import recording


@pytest.fixture
async def gate(kafka, tmp_path):
    async with recording(kafka, tmp_path) as gate:
        yield gate


async def test_only_what_the_stages_committed_is_stored(gate, tmp_path):
    chain = Chain()
    judged = decision(1, verdict={"model": "jev"}, question_versions={"harm": "v1"})
    seen = Observation.about(
        judged, "harm", at_ms=NOW_MS, source="judge", observer="big", label="no", sampling_rate=1
    ).to_bytes()
    strangers_keys = make_keys(gate.settings.model_copy(update={"state": tmp_path / "other"}))
    await gate.send(Topic.DECISIONS, *Chain().add(decision(8)), stamped=False)
    await gate.send(Topic.DECISIONS, *Chain().add(decision(9)), abort=True)
    await gate.send(Topic.DECISIONS, *chain.add(judged))
    await gate.send(Topic.OBSERVATIONS, seen.replace(b"big", b"bad"), None, stamped=False)
    await gate.send(Topic.OBSERVATIONS, seen, seen)
    _, genuine = chain.checkpoint(gate.settings, gate.keys)
    _, forged = chain.checkpoint(gate.settings, strangers_keys, at_ms=1)
    tokens = [forged.encode(), b"\xff", None, genuine.encode()]
    await gate.send(Topic.CHECKPOINTS, *tokens, stamped=False)

    async with gate.stage():
        assert [row["token"] for row in await gate.until(1, "checkpoint_log")] == [genuine]
        assert [row["observer"] for row in await gate.until(1, "observations")] == ["big"]
        assert await gate.rows("SELECT id FROM decisions") == [{"id": "call-1"}]


async def test_an_outage_of_clickhouse_loses_nothing(gate, monkeypatch):
    insert, failures = Writer.add_decisions, []

    def lose_the_reply_twice(writer, records):
        insert(writer, records)
        if len(failures) < 2:
            failures.append(records)
            raise UnreachableError("no reply")

    monkeypatch.setattr(Writer, "add_decisions", lose_the_reply_twice)
    chain = Chain()
    await gate.send(Topic.DECISIONS, *chain.add(decision(1)))
    async with gate.stage():
        await gate.until(1, "decisions")
        await gate.send(Topic.DECISIONS, *chain.add(decision(2)))
        rows = await gate.until(2, "decisions")
    assert len(failures) == 2
    assert sorted(row["id"] for row in rows) == ["call-1", "call-2"]


async def test_a_batch_that_was_never_inserted_is_read_again(gate, monkeypatch):
    tried = threading.Event()

    def fail(writer, records):
        tried.set()
        raise UnreachableError("down")

    await gate.send(Topic.DECISIONS, *Chain().add(decision(1)))
    with monkeypatch.context() as outage:
        outage.setattr(Writer, "add_decisions", fail)
        async with gate.stage():
            assert await asyncio.to_thread(tried.wait, 30)
    async with gate.stage():
        assert len(await gate.until(1, "decisions")) == 1


async def test_a_consumer_that_has_stopped_fetching_is_replaced(gate, monkeypatch):
    consumers, new_consumer = [], record.new_consumer

    def remembered(*args, **options):
        consumers.append(new_consumer(*args, **options))
        return consumers[-1]

    monkeypatch.setattr(record, "new_consumer", remembered)
    chain = Chain()
    await gate.send(Topic.DECISIONS, *chain.add(decision(1)))
    async with gate.stage():
        await gate.until(1, "decisions")
        consumers[0]._fetcher.error_future.cancel()
        await asyncio.sleep(1)  # For the fetch that was already on its way.
        await gate.send(Topic.DECISIONS, *chain.add(decision(2)))
        rows = await gate.until(2, "decisions")
    assert sorted(row["id"] for row in rows) == ["call-1", "call-2"]


async def test_a_second_worker_takes_over_and_stopping_drains(gate):
    chain = Chain()
    async with gate.stage() as first, gate.stage(wait=False) as second:
        await gate.send(Topic.DECISIONS, *chain.add(decision(1)))
        await gate.until(1, "decisions")
        assert not second.ready.is_set()
        first.stopping.set()
        await second.ready.wait()
        await gate.send(Topic.DECISIONS, *chain.add(decision(2)))
        await gate.until(2, "decisions")
        await gate.send(Topic.DECISIONS, *chain.add(decision(3)))
    assert len(await gate.rows("SELECT id FROM decisions")) == 3


async def test_a_checkpoint_is_stored_only_after_its_decisions(gate):
    chain = Chain()
    records = chain.add(decision(1))
    _, token = chain.checkpoint(gate.settings, gate.keys)
    await gate.send(Topic.CHECKPOINTS, token.encode(), stamped=False)
    await gate.send(Topic.DECISIONS, *Chain(1).add(decision(2)), partition=1)
    async with gate.stage():
        await gate.until(1, "decisions")
    assert await gate.rows("SELECT * FROM checkpoint_log") == []

    await gate.send(Topic.DECISIONS, *records)
    async with gate.stage():
        assert len(await gate.until(1, "checkpoint_log")) == 1


async def test_the_stage_waits_for_a_query_that_holds_the_engine(gate):
    async with asyncio.TaskGroup() as tasks:
        ready = asyncio.Event()

        async def start():
            async with gate.stage():
                ready.set()

        with embedded.owning(gate.settings):
            tasks.create_task(start())
            await asyncio.sleep(0.3)
            assert not ready.is_set()
    assert ready.is_set()
