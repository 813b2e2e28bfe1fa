"""A topic's genuine records, each once, and a note that is committed with the offsets."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Generic, TypeVar

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.structs import OffsetAndMetadata
from pydantic import ValidationError

from holdgate.connectors import metrics
from holdgate.connectors.kafka.clients import REQUEST_TIMEOUT_S, poll
from holdgate.schemas.base import MINUTE_MS, Frozen, JsonObject
from holdgate.schemas.envelope import StageSecret
from holdgate.schemas.errors import UnreachableError

log = logging.getLogger(__name__)

# A stage's transaction times out long before this, so a record that is appended later than this
# after its origin is a copy. One that is appended sooner is known by its hash.
LONGEST_APPEND_DELAY_MS = MINUTE_MS
_MEMORY_MS = 2 * LONGEST_APPEND_DELAY_MS
_PAUSE_S = 0.1
_POLL_MS = 500
_MAX_RECORDS = 200

Event = TypeVar("Event")
Reader = Callable[[bytes], tuple[Event, int] | None]
"""From a record's value to its event and its origin time, or None if it is of no interest."""


@dataclass(frozen=True)
class Item(Generic[Event]):
    event: Event
    source: TopicPartition
    offset: int
    appended_ms: int


class _Bookmark(Frozen):
    """The metadata of a committed offset."""

    version: int = 1
    appended_ms: int
    """No record at or past the offset is older than this."""
    note: JsonObject


@dataclass
class _Place:
    offset: int
    appended_ms: int
    seen: OrderedDict[bytes, int] = field(default_factory=OrderedDict)

    def is_repeat(self, record: ConsumerRecord, origin_ms: int) -> bool:
        while self.seen and next(iter(self.seen.values())) < record.timestamp - _MEMORY_MS:
            self.seen.popitem(last=False)
        digest = sha256(record.value).digest()
        if digest in self.seen or record.timestamp - origin_ms > LONGEST_APPEND_DELAY_MS:
            return True
        self.seen[digest] = record.timestamp
        return False


class Feed(Generic[Event]):
    """For a consumer that has every partition of its topic."""

    def __init__(
        self, consumer: AIOKafkaConsumer, read: Reader[Event], secret: Callable[[], StageSecret]
    ) -> None:
        self.note: JsonObject = {}
        """As it was last committed, by any worker."""
        self.is_behind = False
        """Whether the last poll left records waiting."""
        self._consumer = consumer
        self._read = read
        self._secret = secret
        self._places: dict[TopicPartition, _Place] = {}
        self._committed: dict[TopicPartition, OffsetAndMetadata] = {}

    async def resume(self, wanted_since_ms: int) -> None:
        """From the last commit, or in a new group from just before `wanted_since_ms`."""
        sources = sorted(self._consumer.assignment())
        async with _in_time():
            # The consumer's public call leaves the metadata out.
            committed = await self._consumer._coordinator.fetch_committed_offsets(sources)
            for source in sources:
                offset, metadata = committed.get(source) or (-1, "")
                try:
                    bookmark = _Bookmark.model_validate_json(metadata)
                    self.note = self.note or bookmark.note
                except ValidationError:  # A new group, or offsets that were set by hand.
                    bookmark = _Bookmark(appended_ms=wanted_since_ms, note={})
                # Reading the last minutes again restores the memory of their hashes.
                start = await self._offset_at(source, bookmark.appended_ms - _MEMORY_MS)
                offset = start if offset < 0 else offset
                self._places[source] = _Place(offset, bookmark.appended_ms)
                self._consumer.seek(source, min(start, offset))
        await self.commit(self.note)

    async def poll(self) -> list[Item[Event]]:
        """Whatever has come, after a short wait."""
        # Makes for fewer commits. Even in a backlog it yields, since other stages share the loop.
        await asyncio.sleep(0 if self.is_behind else _PAUSE_S)
        batches = await poll(self._consumer, wait_ms=_POLL_MS, max_records=_MAX_RECORDS)
        self.is_behind = sum(map(len, batches.values())) == _MAX_RECORDS
        items = (self._take(source, r) for source, records in batches.items() for r in records)
        return [item for item in items if item]

    async def commit(self, note: JsonObject, *, but_for: Sequence[Item[Event]] = ()) -> None:
        """Everything polled so far. Fails if another worker has taken over."""
        places = {source: (at.offset, at.appended_ms) for source, at in self._places.items()}
        places |= {item.source: (item.offset, item.appended_ms) for item in reversed(but_for)}
        offsets = {
            source: OffsetAndMetadata(
                offset, _Bookmark(appended_ms=appended_ms, note=note).model_dump_json()
            )
            for source, (offset, appended_ms) in places.items()
        }
        if offsets != self._committed:
            async with _in_time():
                await self._consumer.commit(offsets)
            self._committed, self.note = offsets, note

    async def _offset_at(self, source: TopicPartition, at_ms: int) -> int:
        end: int = (await self._consumer.end_offsets([source]))[source]
        found = (await self._consumer.offsets_for_times({source: at_ms}))[source]
        return found.offset if found else end

    def _take(self, source: TopicPartition, record: ConsumerRecord) -> Item[Event] | None:
        place = self._places[source]
        is_new = record.offset >= place.offset
        if is_new:
            place.offset, place.appended_ms = record.offset + 1, record.timestamp
        if not self._secret().is_genuine(
            source.topic, source.partition, record.value, record.headers
        ):
            metrics.FORGED.labels(source.topic).inc(is_new)
            return None
        try:
            found = self._read(record.value)
        except ValidationError:
            log.warning("unreadable record", extra={"topic": source.topic, "offset": record.offset})
            return None
        if found is None or place.is_repeat(record, found[1]) or not is_new:
            return None
        return Item(found[0], source, record.offset, record.timestamp)


@asynccontextmanager
async def _in_time() -> AsyncIterator[None]:
    """aiokafka would wait for ever on a broker that has been replaced."""
    try:
        async with asyncio.timeout(3 * REQUEST_TIMEOUT_S):
            yield
    except TimeoutError:
        raise UnreachableError("Kafka did not answer about offsets") from None
