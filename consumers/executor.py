"""Turns Python functions into an executor that reads the allowed topic."""

import asyncio
import inspect
import logging
import signal
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError
from pydantic import ValidationError

from holdgate.connectors.kafka.clients import new_consumer, poll, reconnecting, running
from holdgate.connectors.kafka.pipeline import Pipeline
from holdgate.connectors.keys import EXECUTOR_PREFIX, GRANT, Keys
from holdgate.consumers import execution
from holdgate.consumers.binding import Binding
from holdgate.consumers.execution import Call, GoneAhead
from holdgate.schemas.canonical import fingerprint
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.events import Allowed, Status
from holdgate.schemas.gate import CONCURRENCY
from holdgate.schemas.grants import Grant, verify_grant
from holdgate.schemas.settings import Settings
from holdgate.schemas.states import State
from holdgate.schemas.topics import Topic
from holdgate.schemas.updates import Claim, Report

log = logging.getLogger(__name__)

_MAX_WAITING = 20_000
_COMMIT_EVERY_S = 1.0
_DRAIN_S = 30
_CLOCK_DOUBT_MS = 5000
_INQUIRIES_AT_ONCE = 64

Function = TypeVar("Function", bound=Callable[..., Any])
Runner = Callable[[Call], Awaitable[Any]]


class _Tool:
    def __init__(
        self, function: Callable[..., Any], lookup: Callable[..., Any] | None, concurrency: int
    ) -> None:
        # A thread for every slot, so that no call waits between its go-ahead and its start.
        threads = ThreadPoolExecutor(concurrency)
        self.slots = asyncio.Semaphore(concurrency)
        self.run = _runner(function, threads)
        self.lookup = _runner(lookup, threads) if lookup else None


def _runner(function: Callable[..., Any], threads: ThreadPoolExecutor) -> Runner:
    binding = Binding(function)

    def run_in_thread(call: Call) -> Any:
        try:
            return binding.run(call)
        except (StopIteration, SystemExit) as error:
            # asyncio cannot carry these: one hangs the caller and the other ends the loop.
            raise RuntimeError(type(error).__name__) from error

    async def run(call: Call) -> Any:
        if binding.is_async:
            return await binding.run(call)
        result = await asyncio.get_running_loop().run_in_executor(threads, run_in_thread, call)
        return await result if inspect.isawaitable(result) else result

    return run


class Executor:
    """Runs the tools that a gate assigns to `name`. It needs that name's key and no policy.

    executor = Executor("mailer")

    @executor.tool("email.send")
    def send(to: list[str], subject: str, body: str, call: Call) -> None: ...

    executor.run()
    """

    def __init__(self, name: str = "default", *, settings: Settings | None = None) -> None:
        self.name = name
        self._settings = settings or Settings()
        self._tools: dict[str, _Tool] = {}

    def tool(
        self, name: str, *, lookup: Callable[..., Any] | None = None, concurrency: int = CONCURRENCY
    ) -> Callable[[Function], Function]:
        """`lookup` settles an unknown outcome. It is called like the tool, and returns the result
        if the call took effect, raises `ToolFailedError` if it did not, or anything else if unsure.
        """

        def register(function: Function) -> Function:
            self._tools[name] = _Tool(function, lookup, concurrency)
            return function

        return register

    def run(self) -> None:
        """Serves until SIGINT or SIGTERM, then finishes the calls that are under way."""

        async def main() -> None:
            stopping = asyncio.Event()
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, stopping.set)
            await self.serve(stopping=stopping)

        asyncio.run(main())

    async def serve(
        self, *, stopping: asyncio.Event | None = None, ready: asyncio.Event | None = None
    ) -> None:
        settings = self._settings
        # Workers with different tools must each see every record, so they get different groups.
        group = settings.group(f"executor.{self.name}.{fingerprint(sorted(self._tools))[:8]}")
        stopping = stopping or asyncio.Event()
        async with Pipeline(settings) as pipeline:
            worker = _Worker(self.name, self._tools, pipeline, stopping)

            async def consume() -> None:
                async with running(new_consumer(settings, group=group)) as consumer:
                    consumer.subscribe([settings.topic(Topic.ALLOWED)])
                    if ready:
                        ready.set()
                    await worker.consume(consumer)

            # Calls under way outlast a consumer, so that their outcomes are still reported.
            try:
                await reconnecting(consume, stopping)
                await worker.drain()
            finally:
                worker.cancel()


class _Worker:
    def __init__(
        self, name: str, tools: dict[str, _Tool], pipeline: Pipeline, stopping: asyncio.Event
    ) -> None:
        keys = Keys(pipeline.settings.keys_folder)
        self._name = name
        self._tools = tools
        self._pipeline = pipeline
        self._stopping = stopping
        self._sign = keys.signer(EXECUTOR_PREFIX + name)
        self._find_key = keys.verifier(GRANT)
        self._tasks: set[asyncio.Task[None]] = set()
        self._running: set[asyncio.Task[Any] | None] = set()
        self._read: dict[TopicPartition, deque[tuple[int, asyncio.Task[None] | None]]]
        self._read = defaultdict(deque)
        self._inquiries = asyncio.Semaphore(_INQUIRIES_AT_ONCE)
        self._setting_the_clock = asyncio.Lock()

    async def consume(self, consumer: AIOKafkaConsumer) -> None:
        committed_at = time.monotonic()
        while not self._stopping.is_set():
            is_full = len(self._tasks) > _MAX_WAITING
            (consumer.pause if is_full else consumer.resume)(*consumer.assignment())
            for tp, records in (await poll(consumer, wait_ms=100)).items():
                self._read[tp].extend((record.offset, self._start(record)) for record in records)
            if time.monotonic() > committed_at + _COMMIT_EVERY_S:
                committed_at = time.monotonic()
                await self._commit(consumer)
        await self.drain()
        await self._commit(consumer)

    async def drain(self) -> None:
        for task in self._tasks - self._running:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_DRAIN_S)
        self.cancel()

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _commit(self, consumer: AIOKafkaConsumer) -> None:
        """Up to the oldest unfinished action, so that a successor reads that one again."""
        offsets = {}
        for tp, read in self._read.items():
            if tp not in consumer.assignment():
                read.clear()
            while read and ((task := read[0][1]) is None or (task.done() and not task.cancelled())):
                if task:
                    task.result()  # An action that could not be handled must not be passed over.
                offsets[tp] = read.popleft()[0] + 1
        if offsets:
            with suppress(KafkaError, TimeoutError):
                await asyncio.wait_for(consumer.commit(offsets), _COMMIT_EVERY_S)

    def _start(self, record: ConsumerRecord) -> asyncio.Task[None] | None:
        try:
            allowed = Allowed.model_validate_json(record.value or b"")
            if allowed.tool not in self._tools:
                return None
            prefix = self._pipeline.settings.prefix
            grant = verify_grant(allowed, self._find_key, prefix=prefix, executor=self._name)
        except (ValidationError, RefusedError) as error:
            cause = error.code if isinstance(error, RefusedError) else "unreadable"
            log.warning("allowed event dropped", extra={"cause": cause})
            return None
        task = asyncio.create_task(self._handle(allowed, grant, record.timestamp))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _handle(self, allowed: Allowed, grant: Grant, appended_ms: int) -> None:
        tool, call = self._tools[allowed.tool], execution.call_of(allowed, grant)
        try:
            await self._check_the_clock(allowed, appended_ms)
            # An expired grant cannot run, but it may have, and so may still need its lookup.
            is_in_doubt = grant.consequential
            if not self._has_expired(grant):
                async with tool.slots:
                    if not self._has_expired(grant):
                        is_in_doubt = await self._carry_out(allowed, grant, partial(tool.run, call))
            if is_in_doubt and tool.lookup:
                await self._look_up(allowed, grant, partial(tool.lookup, call))
        except (RefusedError, TimeoutError) as error:
            log.warning("claim abandoned", extra={"grant": grant.jti, "cause": repr(error)})

    def _has_expired(self, grant: Grant) -> bool:
        return self._pipeline.publisher.clock.now_ms() > grant.exp * 1000

    async def _check_the_clock(self, allowed: Allowed, appended_ms: int) -> None:
        """Either the record is old or this machine's clock is wrong. Only a write tells which."""
        clock = self._pipeline.publisher.clock
        if not clock.is_set and abs(clock.now_ms() - appended_ms) > _CLOCK_DOUBT_MS:
            async with self._setting_the_clock:
                if not clock.is_set:
                    # It names no grant, so Enforce refuses it.
                    await self._report(allowed, Report(grant_id="clock", outcome="not_run"))

    async def _carry_out(
        self, allowed: Allowed, grant: Grant, run: Callable[[], Awaitable[Any]]
    ) -> bool:
        """Whether the outcome is in doubt, be it of this run or of another worker's."""
        self._running.add(asyncio.current_task())
        try:
            permission = await execution.claim(grant, partial(self._ask, allowed), self._find_key)
            if isinstance(permission, Status):
                return permission.state in (State.EXECUTING, State.OUTCOME_UNKNOWN)
            report = await execution.run_once(permission, run)
            await self._report(allowed, report)
            return report.outcome == "unknown" and grant.consequential
        finally:
            self._running.discard(asyncio.current_task())

    async def _look_up(
        self, allowed: Allowed, grant: Grant, lookup: Callable[[], Awaitable[Any]]
    ) -> None:
        # While it is `executing`, the tool may yet take effect, so "it did not" would be a guess.
        with self._pipeline.watching(allowed.id) as statuses:
            # This claim cannot succeed. Its refusal says what state the action is in.
            async with self._inquiries:
                status = await self._ask(allowed, Claim(grant_id="lookup"))
            while status.state is State.EXECUTING:
                news = await statuses.get()
                if news.position == status.position and news.change > status.change:
                    status = news
        if status.state is State.OUTCOME_UNKNOWN:
            report = await execution.run_once(GoneAhead(grant), lookup)
            if report.outcome != "unknown":
                await self._report(allowed, report)

    async def _ask(self, allowed: Allowed, claim: Claim) -> Status:
        signed = self._pipeline.signed(self._sign, allowed.key, claim, sealed=allowed.sealed)
        async with asyncio.timeout(execution.LONGEST_WAIT_FOR_REPLY_S):
            return await self._pipeline.ask(allowed.id, claim.nonce, signed)

    async def _report(self, allowed: Allowed, report: Report) -> None:
        await self._pipeline.send(self._pipeline.signed(self._sign, allowed.key, report))
