"""The pipeline as seen from outside it: send a proposal or an update, and hear the answer."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from typing import Self

from aiokafka import AIOKafkaConsumer
from aiokafka.errors import KafkaError
from pydantic import ValidationError

from holdgate.connectors.kafka.clients import next_records, reading
from holdgate.connectors.kafka.publisher import Publisher
from holdgate.schemas.actions import Key, position_of
from holdgate.schemas.envelope import Headers
from holdgate.schemas.events import Status
from holdgate.schemas.jws import Sign, TokenType
from holdgate.schemas.settings import Settings
from holdgate.schemas.topics import Topic
from holdgate.schemas.updates import Asked, FromKeyHolder, FromRequester, SignedUpdate

log = logging.getLogger(__name__)


class Pipeline:
    """Its calls wait for as long as it takes, so make them under a timeout."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.publisher = Publisher(settings)
        self._watchers: dict[bytes, list[asyncio.Queue[Status]]] = {}

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as cleanup:
            await cleanup.enter_async_context(self.publisher)
            statuses = reading(self.settings, Topic.STATUS, from_start=False)
            listening = asyncio.create_task(
                self._listen(await cleanup.enter_async_context(statuses))
            )
            cleanup.callback(listening.cancel)
            self._cleanup = cleanup.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._cleanup.aclose()

    @contextmanager
    def watching(self, id: str) -> Iterator[asyncio.Queue[Status]]:
        """Every status from now on that bears this id, whoever's action it is."""
        queue: asyncio.Queue[Status] = asyncio.Queue()
        watchers = self._watchers.setdefault(id.encode(), [])
        watchers.append(queue)
        try:
            yield queue
        finally:
            watchers.remove(queue)
            if not watchers:
                del self._watchers[id.encode()]

    async def propose(self, id: str, proposal: bytes, headers: Headers = ()) -> Status:
        with self.watching(id) as statuses:
            record = await self.publisher.send(Topic.PROPOSED, proposal, headers=headers)
            position = position_of(record.partition, record.offset, record.timestamp)
            while (status := await statuses.get()).position != position:
                pass
            return status

    async def send(self, update: FromRequester | FromKeyHolder) -> None:
        await self.publisher.send(Topic.UPDATES, update.to_bytes())

    async def ask(self, id: str, nonce: str, update: FromRequester | FromKeyHolder) -> Status:
        with self.watching(id) as statuses:
            await self.send(update)
            while not (status := await statuses.get()).reply or status.reply.nonce != nonce:
                pass
            return status

    def signed(
        self,
        sign: Sign,
        key: Key,
        update: Asked,
        *,
        sealed: str | None = None,
        reviewer: str | None = None,
        roles: tuple[str, ...] = (),
    ) -> FromKeyHolder:
        payload = SignedUpdate(
            aud=self.settings.prefix, key=key, update=update, reviewer=reviewer, roles=roles
        )
        return FromKeyHolder(signed=sign(TokenType.UPDATE, payload), sealed=sealed)

    async def _listen(self, consumer: AIOKafkaConsumer) -> None:
        while True:
            try:
                records = await next_records(consumer)
            except KafkaError as error:
                log.warning("cannot read statuses", extra={"cause": repr(error)})
                await asyncio.sleep(1)
                continue
            for record in records:
                if record.key in self._watchers:
                    self._hand_out(record.key, record.value)

    def _hand_out(self, key: bytes, value: bytes | None) -> None:
        try:
            status = Status.model_validate_json(value or b"")
        except ValidationError:
            log.warning("unreadable status")
            return
        for queue in self._watchers[key]:
            queue.put_nowait(status)
