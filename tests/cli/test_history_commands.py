"""`holdgate sql`, `report` and `audit verify`."""

import asyncio
import json

from click.testing import CliRunner

from holdgate.cli import main
from holdgate.connectors.clickhouse.writer import open_writer
from holdgate.schemas.settings import Settings
from holdgate.schemas.topics import Topic
from tests.support.chains import Chain, decision
from tests.support.recording import recording


def holdgate(settings, *arguments):
    env = {
        "HOLDGATE_STATE": str(settings.state),
        "HOLDGATE_PREFIX": settings.prefix,
        "HOLDGATE_KAFKA": settings.kafka,
    }
    return CliRunner().invoke(main, arguments, env=env)


def test_sql_and_report_read_a_stack_that_is_down(tmp_path):
    settings = Settings(state=tmp_path)
    with open_writer(settings) as writer:
        writer.add_decisions(Chain().add(decision(1, tool="clear\x1b[2J")))
    query = "SELECT id FROM actions"
    assert "│ call-1 │" in holdgate(settings, "sql", query).output
    assert holdgate(settings, "sql", query, "--format", "JSONEachRow").output == '{"id":"call-1"}\n'
    refused = holdgate(settings, "sql", "DROP TABLE decision_log")
    assert (refused.exit_code, "only queries that read" in refused.output) == (1, True)
    assert json.loads(holdgate(settings, "report", "--json").output)["usage"][0]["actions"] == 1
    assert "clear⟦U+001B⟧[2J" in holdgate(settings, "report").output
    assert "clear␛[2J" in holdgate(settings, "sql", "SELECT tool FROM actions").output


async def test_kafka_tells_truncated_rows_from_rows_not_yet_stored(kafka, tmp_path):
    async with recording(kafka, tmp_path) as gate:
        chain = Chain()

        async def decide(*numbers):
            await gate.send(Topic.DECISIONS, *chain.add(*map(decision, numbers)))
            _, token = chain.checkpoint(gate.settings, gate.keys)
            await gate.send(Topic.CHECKPOINTS, token.encode(), b"forged", stamped=False)

        async def verify(settings=gate.settings):
            return await asyncio.to_thread(holdgate, settings, "audit", "verify")

        await decide(1, 2, 3)
        async with gate.stage():
            await gate.until(1, "checkpoint_log")
        await decide(4, 5)
        await asyncio.sleep(0.2)
        behind = await verify()
        assert behind.exit_code == 0
        assert "2 from Kafka, 1 from ClickHouse" in behind.output
        assert "3 rows verified, 0 not yet signed, 2 not yet stored" in behind.output

        with open_writer(gate.settings) as writer:
            writer.execute("TRUNCATE TABLE checkpoint_log")
            writer.execute("TRUNCATE TABLE decision_log")
        emptied = await verify()
        assert emptied.exit_code == 1
        assert "truncated: rows 1 to 3 are missing" in emptied.output
        offline = await verify(gate.settings.model_copy(update={"kafka": None}))
        assert "Kafka was not read" in offline.output
