"""Every stage of one gate on this machine, each busy one in a process of its own."""

import asyncio
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Self

import httpx
import orjson

from holdgate.connectors import keys
from holdgate.connectors.gate_folder import load_function, load_gate
from holdgate.infra.local_kafka import LocalKafka
from holdgate.infra.processes import LOOPBACK, Child, free_port, sole_holder
from holdgate.infra.stage_names import STAGES
from holdgate.infra.topics import create_topics
from holdgate.schemas.errors import SetupError
from holdgate.schemas.gate import GateConfig
from holdgate.schemas.settings import Settings

_OWN_PROCESS = ("enrich", "enforce", "record", "execute")
# In the order of the flow, so that what one stage finishes the next still takes in.
_STOPPED_LAST = ("enrich", "enforce", "record")
_READY_TIMEOUT_S = 120
_RESTART_PAUSE_S = 1.0


class LocalStack:
    """Starts Kafka too, unless the settings name a cluster. `env` reaches every stage."""

    def __init__(
        self,
        folder: Path,
        settings: Settings,
        *,
        env: Mapping[str, str] | None = None,
        stages: Sequence[str] = tuple(STAGES),
        on_crash: Callable[[Child], None] = lambda _: None,
    ) -> None:
        self.settings = settings.model_copy(update={"state": settings.state.absolute()})
        self.endpoints: dict[str, str] = {}
        self.processes: dict[str, Child] = {}
        """By the stages that each runs, joined with commas."""
        self._folder = folder.absolute()
        self._env = dict(env or {})
        self._endpoints_file = self.settings.state / "endpoints.json"
        self._groups = [name for name in _OWN_PROCESS if name in stages]
        if sharing := [name for name in stages if name not in _OWN_PROCESS]:
            self._groups.append(",".join(sharing))
        self._on_crash = on_crash
        self._health: dict[str, str] = {}
        self._keepers: dict[str, asyncio.Task[None]] = {}

    async def __aenter__(self) -> Self:
        config = load_gate(self._folder).config
        async with AsyncExitStack() as cleanup:
            self._claim_state_folder(cleanup)
            self._make_keys(config)
            if config.local_services:
                services = load_function(self._folder, config.local_services)(self.settings.state)
                self._env = await cleanup.enter_async_context(services) | self._env
            if self.settings.kafka is None:
                kafka = await cleanup.enter_async_context(LocalKafka(self.settings.state / "kafka"))
                self.settings = self.settings.model_copy(update={"kafka": kafka.bootstrap})
            await create_topics(self.settings)

            cleanup.push_async_callback(self._stop_stages)
            await self._start_stages()
            cleanup.callback(self._withdraw)
            self._announce()
            self._cleanup = cleanup.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._cleanup.aclose()

    async def restart(self, group: str, *, env: Mapping[str, str] | None = None) -> None:
        self._keepers[group].cancel()
        await self.processes[group].stop()
        await self._start(group, env or {})

    def _claim_state_folder(self, cleanup: AsyncExitStack) -> None:
        state = self.settings.state
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (ignore := state / ".gitignore").exists():
            ignore.write_text("*\n")  # It holds private keys.
        busy = f"a stack is already running in {state}; stop it, or set HOLDGATE_STATE"
        cleanup.enter_context(sole_holder(state / "stack.lock", or_else=busy))
        self._withdraw()  # A stack that was killed could not.

    def _make_keys(self, config: GateConfig) -> None:
        if self.settings.keys is None:
            folder = keys.Keys(self.settings.keys_folder)
            for name in keys.names_for(config):
                folder.ensure(name)

    async def _start_stages(self) -> None:
        settings = self.settings
        self.endpoints = {"kafka": settings.kafka or ""}
        self._env |= {
            "HOLDGATE_STATE": str(settings.state),
            "HOLDGATE_KAFKA": settings.kafka or "",
            "HOLDGATE_PREFIX": settings.prefix,
        }
        for name in ("console", "api"):
            variable = f"HOLDGATE_{name.upper()}_ADDRESS"
            address = self._env.get(variable) or os.environ.get(variable)
            self._env[variable] = address or f"{LOOPBACK}:{free_port()}"
            self.endpoints[name] = f"http://{self._env[variable]}"
        starts = [asyncio.create_task(self._start(group, {})) for group in self._groups]
        try:
            await asyncio.gather(*starts)
        finally:
            for start in starts:
                start.cancel()

    async def _start(self, group: str, env: Mapping[str, str]) -> None:
        address = self._health[group] = f"{LOOPBACK}:{free_port()}"
        child = self.processes[group] = Child(
            group,
            [sys.executable, "-m", "holdgate", "run", group, self._folder],
            log=self.settings.state / "logs" / f"{group.partition(',')[0]}.log",
            env={**self._env, **env, "HOLDGATE_METRICS_ADDRESS": address},
        )
        await child.start()
        await self.wait_until_ready(group)
        self._keepers[group] = asyncio.create_task(self._keep_running(child))

    async def wait_until_ready(self, group: str) -> None:
        child = self.processes[group]
        give_up_at = time.monotonic() + _READY_TIMEOUT_S
        async with httpx.AsyncClient(verify=False, trust_env=False) as http:  # Plain loopback.
            while child.running and time.monotonic() < give_up_at:
                with suppress(httpx.TransportError):
                    if (await http.get(f"{self.health_url(group)}/ready")).is_success:
                        return
                await asyncio.sleep(0.05)
        raise SetupError(f"{group} did not start. The end of {child.log}:\n{child.log_tail()}")

    def health_url(self, group: str) -> str:
        return f"http://{self._health[group]}"

    async def _keep_running(self, child: Child) -> None:
        while True:
            await child.wait()
            self._on_crash(child)
            await asyncio.sleep(_RESTART_PAUSE_S)
            await child.start()

    def _announce(self) -> None:
        """Lets other commands find this stack. Those that wait for it watch `endpoints.json`."""
        self.settings.running_gate_file.write_bytes(bytes(self._folder))
        draft = self._endpoints_file.with_suffix(".draft")
        draft.write_bytes(orjson.dumps(self.endpoints))
        draft.replace(self._endpoints_file)

    def _withdraw(self) -> None:
        self._endpoints_file.unlink(missing_ok=True)
        self.settings.running_gate_file.unlink(missing_ok=True)

    async def _stop_stages(self) -> None:
        for keeper in self._keepers.values():
            keeper.cancel()
        others = (child for group, child in self.processes.items() if group not in _STOPPED_LAST)
        await asyncio.gather(*(child.stop() for child in others))
        for group in _STOPPED_LAST:
            if group in self.processes:
                await self.processes[group].stop()
