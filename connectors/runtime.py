"""What a running stage has to hand."""

import asyncio
from collections.abc import Callable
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
