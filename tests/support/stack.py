"""A whole pipeline for one gate: real processes on the shared broker, with the Jev stand-in."""

import asyncio
import email.policy
import inspect
import json
import mailbox
import time
import uuid
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from holdgate import AsyncClient, SessionSigner, Settings
from holdgate.connectors.kafka.clients import reading, records_so_far
from holdgate.connectors.kafka.pipeline import Pipeline
from holdgate.connectors.keys import CONSOLE, Keys
from holdgate.infra.jev_standin import JevStandIn
from holdgate.infra.local_stack import LocalStack
from holdgate.schemas.events import Held
from holdgate.schemas.topics import Topic
from holdgate.schemas.updates import Approve

EXAMPLES = Path(__file__).parents[2] / "examples"
PROCUREMENT = EXAMPLES / "procurement"
CORE = ("enrich", "enforce", "record", "execute")


def unique(name="id"):
    return f"{name}-{uuid.uuid4().hex[:10]}"


async def eventually(check, timeout=30):
    """The first true value that `check`, sync or async, returns."""
    give_up_at = time.monotonic() + timeout
    while True:
        value = check()
        if value := (await value if inspect.isawaitable(value) else value):
            return value
        assert time.monotonic() < give_up_at, f"{check} never came true"
        await asyncio.sleep(0.1)


async def records_of(settings, topic):
    async with reading(settings, topic, from_start=True) as consumer:
        return [record async for record in records_so_far(consumer)]


@dataclass
class Stack:
    local: LocalStack
    jev: JevStandIn
    client: AsyncClient
    pipeline: Pipeline

    @property
    def settings(self):
        return self.local.settings

    @property
    def keys(self):
        return Keys(self.settings.keys_folder)

    @property
    def env(self):
        """What a command or another process needs to find this stack."""
        return {"HOLDGATE_STATE": str(self.settings.state), "HOLDGATE_PREFIX": self.settings.prefix}

    def token(self, user="alice", request="", tenant="acme", **options):
        signer = SessionSigner(self.settings.keys_folder)
        return signer.sign(user=user, tenant=tenant, request=request, **options)

    async def propose(self, tool, arguments, *, user="alice", request="", **options):
        session = self.token(user, request)
        return await self.client.propose(
            tool, arguments, session=session, request=request, **options
        )

    async def wait(self, status, **options):
        session = self.token(status.principal, tenant=status.tenant)
        return await self.client.wait(status.id, session=session, **options)

    async def records(self, topic):
        return await records_of(self.settings, topic)

    async def events(self, topic, id=None):
        found = [json.loads(record.value) for record in await self.records(topic)]
        return [event for event in found if id in (None, event.get("id"))]

    async def held(self, status):
        """The newest held event of an action."""
        return Held(**(await eventually(lambda: self.events(Topic.HELD, status.id)))[-1])

    def approval(self, held, reviewer="dana", roles=("finance_director",)):
        approve = Approve(
            position=held.position, revision=held.revision, digest=held.digest, reasons=held.reasons
        )
        sign = self.keys.signer(CONSOLE)
        return approve.nonce, self.pipeline.signed(
            sign, held.key, approve, sealed=held.sealed, reviewer=reviewer, roles=roles
        )

    async def approve(self, status, **reviewer):
        return await self.pipeline.ask(
            status.id, *self.approval(await self.held(status), **reviewer)
        )

    def mails(self, subject):
        """From the procurement example's outbox."""
        outbox = mailbox.Maildir(self.settings.state / "outbox")
        read = (outbox.get_bytes(key) for key in outbox.iterkeys())
        mails = (email.message_from_bytes(raw, policy=email.policy.default) for raw in read)
        return [mail for mail in mails if mail["Subject"] == subject]

    def edit_document(self, name, **fields):
        """In the procurement example's document service."""
        path = self.settings.state / "documents.json"
        documents = json.loads(path.read_text())
        documents[name] = documents.get(name, documents["pricing"]) | fields
        path.with_suffix(".draft").write_text(json.dumps(documents))
        path.with_suffix(".draft").replace(path)


@asynccontextmanager
async def running_stack(kafka, folder, state, *, stages=CORE, env=None, partitions=2):
    settings = Settings(state=state, kafka=kafka, prefix=unique("gate"), partitions=partitions)
    async with JevStandIn() as jev:
        jev_env = {"TYPESAFE_API_KEY": "test", "TYPESAFE_BASE_URL": jev.url}
        async with (
            LocalStack(folder, settings, env=jev_env | (env or {}), stages=stages) as local,
            AsyncClient(local.settings) as client,
            Pipeline(local.settings) as pipeline,
        ):
            yield Stack(local, jev, client, pipeline)
