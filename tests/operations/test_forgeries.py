"""Write access to a topic gains nothing."""

import asyncio

import orjson
from nacl.signing import SigningKey

from holdgate import State
from holdgate.connectors.clickhouse import open_reader
from holdgate.schemas import jws
from holdgate.schemas.events import Allowed
from holdgate.schemas.topics import Topic
from holdgate.schemas.updates import Approve, FromRequester
from tests.support.stack import eventually, unique


def mail(to):
    return {"to": [to], "subject": unique(), "body": "Hello."}


async def everything_is_read(stack):
    """Sends an honest mail after the forgeries, and waits for it to reach ClickHouse."""
    status = await stack.wait(await stack.propose("email.send", mail("bob@acme.example")))
    assert status.state == State.EXECUTED

    def rows():
        with open_reader(stack.settings) as reader:
            return reader.rows("SELECT id, state FROM decisions")

    async def recorded():
        found = await asyncio.to_thread(rows)
        return found if {"id": status.id, "state": "executed"} in found else None

    return await eventually(recorded)


async def test_an_edited_or_moved_record_is_ignored_on_every_internal_topic(procurement):
    arguments = mail("adviser@supplier.example")
    status = await procurement.propose("email.send", arguments)
    await procurement.held(status)
    send, forged = procurement.pipeline.publisher.send, 0
    for topic in (Topic.ENRICHED, Topic.LEDGER, Topic.DECISIONS, Topic.REVIEWS):
        for record in await procurement.records(topic):
            if status.id.encode() not in record.value:
                continue
            forged += 1
            edited = record.value.replace(status.id.encode(), b"forged")
            edited = edited.replace(b"pending_review", b"allowed").replace(b'"holds"', b'"x"')
            for headers in (record.headers, ()):
                await send(topic, edited, partition=record.partition, headers=headers)
            await send(topic, record.value, partition=1 - record.partition, headers=record.headers)
            await send(
                Topic.UPDATES, record.value, partition=record.partition, headers=record.headers
            )
    assert forged == 4
    for topic in set(Topic) - {Topic.PROPOSED, Topic.HELD}:
        await send(topic, b"\xff not JSON")
    # The ledger is only read when a partition changes hands.
    await procurement.local.restart("enforce")

    rows = await everything_is_read(procurement)
    assert [row["state"] for row in rows if row["id"] in (status.id, "forged")] == [
        "pending_review"
    ]
    assert procurement.mails(arguments["subject"]) == []
    assert (await procurement.wait(await procurement.approve(status))).state == State.EXECUTED


async def test_only_the_consoles_key_can_approve(procurement):
    arguments = mail("adviser@supplier.example")
    status = await procurement.propose("email.send", arguments)
    held, pipeline = await procurement.held(status), procurement.pipeline
    approve = Approve(**held.model_dump(include={"position", "revision", "digest", "reasons"}))
    console_key_id, _ = procurement.keys.signing_key("console")
    signers = [
        lambda *token: jws.sign(*token, console_key_id, SigningKey.generate()),
        *map(procurement.keys.signer, ("executor.default", "session", "grant")),
    ]
    dana = {"sealed": held.sealed, "reviewer": "dana", "roles": ("finance_director",)}
    for sign in signers:
        await pipeline.send(pipeline.signed(sign, held.key, approve, **dana))
    for user in ("alice", "dana"):
        session = procurement.token(user)
        await pipeline.send(
            FromRequester(session=session, id=held.id, update=approve, sealed=held.sealed)
        )

    rows = await everything_is_read(procurement)
    assert [row["state"] for row in rows if row["id"] == status.id] == ["pending_review"]


async def test_a_held_action_copied_to_the_allowed_topic_does_not_run(procurement):
    honest = await procurement.wait(
        await procurement.propose("email.send", mail("bob@acme.example"))
    )
    (event,) = [
        r for r in await procurement.records(Topic.ALLOWED) if honest.id.encode() in r.value
    ]
    arguments = mail("adviser@supplier.example")
    status = await procurement.propose("email.send", arguments)
    held = (await procurement.held(status)).model_dump()
    forged = Allowed(**held | {"state": "allowed", "grant": orjson.loads(event.value)["grant"]})
    await procurement.pipeline.publisher.send(Topic.ALLOWED, forged.to_bytes())

    await everything_is_read(procurement)
    assert procurement.mails(arguments["subject"]) == []
