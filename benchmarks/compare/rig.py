"""What the rows share: a warm broker, the Jev stand-in, keys and prepared actions."""

import asyncio
import re
import shutil
import socket
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp

import orjson

from benchmarks.compare import workload
from benchmarks.compare.load import saturate
from benchmarks.compare.meter import BenchError, Window
from benchmarks.compare.plan import Plan
from holdgate import AsyncClient, SessionSigner, Settings
from holdgate.connectors import keys
from holdgate.connectors.gate_folder import load_gate
from holdgate.infra.local_kafka import LocalKafka
from holdgate.infra.local_stack import LocalStack
from holdgate.infra.processes import LOOPBACK, Child, free_port

GATE = Path(__file__).parent / "gate"
DECIDING = ("enrich", "enforce", "record")
DECIDED = (b"allowed", b"pending_review", b"denied")
VERDICT_MS = 300
_START_TIMEOUT_S = 120
_LONGEST_WARM_UP = Window(settle_s=0, measure_s=40)


@dataclass
class Rig:
    plan: Plan
    folder: Path
    jev_url: str
    jev_pid: int
    kafka: str | None = None
    broker_pid: int | None = None
    warnings: list[str] = field(default_factory=list)
    """What a reader must know before quoting this run."""
    policy_answers: dict[bytes, bytes] = field(default_factory=dict)
    """What Holdgate said with no verdict, to hold against what OPA says."""

    @property
    def bystanders(self) -> dict[str, int]:
        """Processes whose CPU is reported, but not charged to the system under test."""
        return {"stand-in": self.jev_pid} | ({"broker": self.broker_pid} if self.broker_pid else {})

    @property
    def jev_env(self) -> dict[str, str]:
        return {"TYPESAFE_API_KEY": "bench", "TYPESAFE_BASE_URL": self.jev_url}

    def new_folder(self, name: str) -> Path:
        return Path(mkdtemp(prefix=f"{name}-", dir=self.folder))

    def new_settings(self) -> Settings:
        """The defaults, with topics and a state folder that nothing has used."""
        state = self.new_folder("stack")
        return Settings(state=state, keys=_keys(self.folder), kafka=self.kafka, prefix=state.name)

    def write_gate(self, *, verdict: bool, policy_copies: int = 1) -> Path:
        gate = self.new_folder("gate")
        shutil.copy(GATE / "tools.py", gate)
        config, policies = (GATE / "gate.yaml").read_text(), (GATE / "policy.cedar").read_text()
        (gate / "gate.yaml").write_text(
            config if verdict else re.sub(r"(?m)^ +questions: .*\n", "", config)
        )
        for copy in range(policy_copies):
            renamed = policies.replace('@id("', f'@id("copy{copy}_') if copy else policies
            (gate / f"policy{copy}.cedar").write_text(renamed)
        for name, records in workload.facts().items():
            (gate / f"{name}.json").write_bytes(orjson.dumps(records))
        return gate

    def stack(
        self, gate: Path, stages: Sequence[str] = DECIDING, settings: Settings | None = None
    ) -> LocalStack:
        def note_crash(child: Child) -> None:
            self.warnings.append(f"{child.name} crashed: {child.log_tail(3)}")

        env = self.jev_env | {
            "HOLDGATE_KEYS": str(_keys(self.folder)),
            "HOLDGATE_JEV_RATE_LIMIT": "0",
        }
        settings = settings or self.new_settings()
        return LocalStack(gate, settings, env=env, stages=stages, on_crash=note_crash)

    def proposals(self, count: int, **size: int) -> list[bytes]:
        """Rows share them, as each row has a ledger of its own."""
        return _proposals(_keys(self.folder), count, **size)


@cache
def _keys(folder: Path) -> Path:
    store = keys.Keys(folder / "keys")
    for name in keys.names_for(load_gate(GATE).config):
        store.ensure(name)
    return folder / "keys"


@cache
def _proposals(keys_folder: Path, count: int, **size: int) -> list[bytes]:
    signer = SessionSigner(keys_folder)

    @cache
    def token(session: workload.Session) -> str:
        return signer.sign(
            user=session.user,
            tenant=workload.TENANT,
            request=session.request,
            conversation=session.id,
        )

    return [
        orjson.dumps(
            {
                "id": action.id,
                "session": token(action.session),
                "request": action.session.request,
                "tool": action.tool,
                "arguments": action.arguments,
                "retrieved": action.retrieved,
            }
        )
        for action in islice(workload.actions(**size), count)
    ]


@asynccontextmanager
async def started(child: Child, is_ready: Callable[[], bool]) -> AsyncIterator[None]:
    await child.start()
    try:
        async with asyncio.timeout(_START_TIMEOUT_S):
            while not is_ready():
                if not child.running:
                    raise BenchError(f"{child.name} did not start:\n{child.log_tail()}")
                await asyncio.sleep(0.02)
        yield
    finally:
        await child.stop(grace_s=60)


@asynccontextmanager
async def brokerless_rig(plan: Plan, folder: Path) -> AsyncIterator[Rig]:
    port = free_port()
    argv = [sys.executable, "-m", "holdgate.infra.jev_standin"]
    argv += [f"--port={port}", f"--latency-ms={VERDICT_MS}"]
    stand_in = Child("the stand-in", argv, log=folder / "jev.log")

    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, port)) == 0

    async with started(stand_in, listens):
        yield Rig(plan, folder, f"http://{LOOPBACK}:{port}", stand_in.pid)


@asynccontextmanager
async def warm_rig(plan: Plan, folder: Path, *, flush: bool = False) -> AsyncIterator[Rig]:
    async with (
        brokerless_rig(plan, folder) as rig,
        LocalKafka(folder / "kafka", flush=flush) as kafka,
    ):
        rig.kafka, rig.broker_pid = kafka.bootstrap, kafka.brokers[0].pid
        await _warm_up(rig)
        yield rig


async def _warm_up(rig: Rig) -> None:
    """The JVM compiles the paths of large batches and of small transactions separately."""
    plan = rig.plan
    proposals = rig.proposals(plan.warm_actions + plan.warm_transactions)
    many = proposals[: plan.warm_actions]
    async with rig.stack(rig.write_gate(verdict=False), ("enrich", "enforce")) as stack:
        await saturate(stack.settings, many, _LONGEST_WARM_UP, {}, counted=DECIDED)
        async with AsyncClient(stack.settings) as client:
            for proposal in proposals[plan.warm_actions :]:
                await client.propose(**orjson.loads(proposal))
    # It compiles much of the first again after the second, which the first row would pay for.
    async with rig.stack(rig.write_gate(verdict=True)) as stack:
        await saturate(stack.settings, many, _LONGEST_WARM_UP, {}, counted=DECIDED)
