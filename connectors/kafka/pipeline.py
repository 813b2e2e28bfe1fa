"""The pipeline as seen from outside it: send a proposal or an update, and hear the answer."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from typing import Self

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from pydantic import ValidationError

from holdgate.connectors.kafka.clients import (
    REQUEST_TIMEOUT_S,
    new_consumer,
    partitions_of,
    poll,
    reconnecting,
    running,
)
from holdgate.connectors.kafka.publisher import Publisher
from holdgate.schemas.actions import Key, position_of
from holdgate.schemas.envelope import Headers
from holdgate.schemas.errors import SetupError, UnreachableError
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
        self._offsets: dict[TopicPartition, int] = {}
        """Where a new connection goes on, so that no status is missed."""

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as cleanup:
            await cleanup.enter_async_context(self.publisher)
            async with running(new_consumer(self.settings)) as consumer:
                try:
                    partitions = await partitions_of(consumer, self.settings.topic(Topic.STATUS))
                    self._offsets = await consumer.end_offsets(partitions)
                except KafkaError as error:
                    raise UnreachableError(f"cannot read statuses: {error!r}") from error
            listening = asyncio.create_task(self._keep_listening())
            cleanup.push_async_callback(asyncio.wait, [listening])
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

    async def _keep_listening(self) -> None:
        while True:
            try:
                await reconnecting(self._listen)
            except SetupError as error:
                # No caller could be told, and the permission may yet be given.
                log.error("cannot read statuses", extra={"cause": str(error)})
                await asyncio.sleep(REQUEST_TIMEOUT_S)

    async def _listen(self) -> None:
        async with running(new_consumer(self.settings)) as consumer:
            consumer.assign(list(self._offsets))
            for tp, offset in self._offsets.items():
                consumer.seek(tp, offset)
            while True:
                for tp, records in (await poll(consumer, wait_ms=1000)).items():
                    self._offsets[tp] = records[-1].offset + 1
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
