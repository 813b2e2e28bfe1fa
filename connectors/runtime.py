"""What a running stage has to hand."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from holdgate.connectors.keys import Keys
from holdgate.rules.gate import Gate
from holdgate.schemas.settings import Settings


@dataclass(frozen=True)
class Runtime:
    """A stage is `async def run(runtime)`. It sets `ready`, and drains once `stopping` is set."""

    settings: Settings
    keys: Keys
    folder: Path
    """The gate's."""
    gate: Callable[[], Gate]
    """The gate as it stands now. It changes when its folder does."""
    partitions: int
    ready: asyncio.Event = field(default_factory=asyncio.Event)
    stopping: asyncio.Event = field(default_factory=asyncio.Event)


async def until_first(*waits: Awaitable[object]) -> None:
    """Ends with the first of `waits`, raising what it raised, and cancels the others."""
    futures = [asyncio.ensure_future(wait) for wait in waits]
    try:
        done, _ = await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for future in futures:
            future.cancel()
    for future in done:
        future.result()
