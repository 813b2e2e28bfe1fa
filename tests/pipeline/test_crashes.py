"""Promise 7 across `kill -9`. The fault suite in tests/chaos does this at scale."""

import asyncio
import json
from collections import Counter

from holdgate.connectors.clickhouse import open_reader
from holdgate.schemas.actions import position_of
from holdgate.schemas.topics import Topic
from tests.support.stack import eventually, unique


async def test_each_proposal_has_one_first_decision_after_every_stage_is_killed(procurement):
    procurement.jev.latency_s = 0.3
    session, positions = procurement.token(), []

    async def publish():
        while True:
            mail = {"to": ["adviser@supplier.example"], "subject": unique(), "body": "Hello."}
            for call in (
                {"tool": "email.send", "arguments": mail},
                {"tool": "document.read", "arguments": {"document": "renewal"}},
                {"tool": "no.such", "arguments": {}},
            ):
                value = json.dumps({"id": unique(), "session": session, **call}).encode()
                sent = await procurement.pipeline.publisher.send(Topic.PROPOSED, value)
                positions.append(position_of(sent.partition, sent.offset, sent.timestamp))
            await asyncio.sleep(0.03)

    def first_decisions():
        with open_reader(procurement.settings) as reader:
            rows = reader.rows("SELECT position FROM decisions WHERE change = 0")
        return Counter(row["position"] for row in rows)

    load = asyncio.create_task(publish())
    for stage in ("enrich", "enforce", "record", "execute"):
        await asyncio.sleep(1.5)
        await procurement.local.processes[stage].kill()
    await asyncio.sleep(1.5)
    load.cancel()

    async def all_recorded():
        return (await asyncio.to_thread(first_decisions)).keys() >= set(positions)

    await eventually(all_recorded, timeout=90)
    assert len(positions) > 100
    assert set((await asyncio.to_thread(first_decisions)).values()) == {1}
    # ClickHouse would hide a second one, so look at what Enforce itself wrote too.
    written = await procurement.events(Topic.DECISIONS)
    assert set(Counter((d["position"], d["change"]) for d in written).values()) == {1}
