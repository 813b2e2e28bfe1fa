"""The client for code that is not async. It runs `AsyncClient` on a thread of its own."""

import asyncio
import atexit
import os
import selectors
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from holdgate.client import AsyncClient
from holdgate.schemas.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")
Work = Callable[[AsyncClient], Coroutine[Any, Any, T]]

# A forked child shares an epoll set with its parent, and tidying up would leave the parent deaf.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class _ClientThread(threading.Thread):
    def __init__(self, settings: Settings) -> None:
        super().__init__(name="holdgate", daemon=True)
        self.client = AsyncClient(settings)
        self.loop = asyncio.SelectorEventLoop(_Selector())
        self.process_id = os.getpid()
        self._stopping = asyncio.Event()

    def run(self) -> None:
        # On leaving, the runner cancels what is left, which releases every waiting caller.
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        async with self.client:
            await self._stopping.wait()

    def stop(self) -> None:
        self.loop.call_soon_threadsafe(self._stopping.set)
        self.join()


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], T]:
    @wraps(method)
    def call(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.run(lambda client: method(client, *args, **kwargs))

    return call


class Client:
    """`AsyncClient`'s methods, blocking. Safe from any thread, in a running loop and after a fork.

    with Client() as holdgate:
        status = holdgate.propose("email.send", {...}, session=token, request=request)
    """

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self._thread: _ClientThread | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    propose = _blocking(AsyncClient.propose)
    advise = _blocking(AsyncClient.advise)
    status = _blocking(AsyncClient.status)
    cancel = _blocking(AsyncClient.cancel)
    wait = _blocking(AsyncClient.wait)
    ask = _blocking(AsyncClient.ask)

    def run(self, work: Work[T]) -> T:
        future = self.start(work)
        try:
            return future.result()
        finally:
            future.cancel()  # After Ctrl-C, nothing may go on behind the caller's back.

    def start(self, work: Work[T]) -> Future[T]:
        with self._lock:
            # A forked child has its parent's object but not its thread.
            if self._thread is None or self._thread.process_id != os.getpid():
                self._thread = _ClientThread(self.settings)
                self._thread.start()
                atexit.register(self.close)
            return asyncio.run_coroutine_threadsafe(work(self._thread.client), self._thread.loop)

    def close(self) -> None:
        with self._lock:
            thread, self._thread = self._thread, None
            atexit.unregister(self.close)
        if thread and thread.process_id == os.getpid():
            thread.stop()
