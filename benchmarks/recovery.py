"""Times a worker's start on a long ledger: `python -m benchmarks.recovery`. The last line is JSON.

Half of the actions are reads. The others are mails that were granted, claimed and reported, so
the log holds each of them three times. All are in one partition, and each page is a transaction.
"""

import hashlib
import json
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import click
import httpx
import psutil
import uvloop
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.environment import forget_settings
from holdgate import Settings
from holdgate.connectors.gate_folder import load_gate
from holdgate.connectors.kafka.clock import BrokerClock
from holdgate.connectors.kafka.transactions import Outgoing, TransactionalWriter
from holdgate.connectors.keys import STAGE, Keys
from holdgate.infra.local_kafka import LocalKafka
from holdgate.infra.local_stack import LocalStack
from holdgate.infra.topics import create_topics
from holdgate.rules.enforce import Row
from holdgate.rules.facts import fact_from
from holdgate.rules.gate import Gate
from holdgate.rules.ledger import Head, Ledger
from holdgate.schemas.actions import Action, Key
from holdgate.schemas.events import Allowed
from holdgate.schemas.evidence import Fact
from holdgate.schemas.topics import Topic
from holdgate.schemas.updates import Claim, Command, Report, Sender
from holdgate.schemas.verdicts import Prompt, Verdict
from holdgate.streams.rehearsal import Rehearsal, scripted_answer

GATE = Path(__file__).parents[1] / "examples" / "procurement"
_TARGET_S = 30
_ID = "the-id-of-this-call-goes-in-here"
_MAIL = {"to": ["bob@acme.example"], "subject": "Renewal", "body": "As we discussed. " * 20}

Writes = dict[str, Row]


class _Services:
    """The example's records, and a Jev that calls everything safe."""

    def __init__(self, gate: Gate) -> None:
        self._sources = gate.config.sources
        self._records = {
            "employee": {"alice": {"active": True, "roles": []}},
            "document": json.loads((GATE / "documents.json").read_bytes()),
        }

    async def fetch(self, key: Key, wanted: list[tuple[str, str]]) -> dict[tuple[str, str], Fact]:
        return {
            (name, id): fact_from(name, self._sources[name], id, self._records[name][id])
            for name, id in wanted
        }

    async def ask(self, prompt: Prompt, *, within_s: float, tenant: str = "") -> Verdict:
        return Verdict(answers={name: scripted_answer(q) for name, q in prompt.questions.items()})


async def _real_writes(gate: Gate, now_ms: int) -> list[list[Writes]]:
    """What the state machine writes at each step of a read, and of a mail."""
    services, executor = _Services(gate), Sender(kind="executor", name="default")
    key = Key(tenant="acme", principal="alice", id=_ID)
    stories = []
    for tool, arguments in (("document.read", {"document": "renewal"}), ("email.send", _MAIL)):
        core = Rehearsal(gate, services, services, now_ms=now_ms)
        action = Action(
            key=key, position=f"0-1000000-{now_ms}", request="", tool=tool, arguments=arguments
        )
        allowed = dict(core.enforce(await core.enrich_proposal(action)))[Topic.ALLOWED]
        assert isinstance(allowed, Allowed)
        steps = [dict(core.ledger)]
        if tool == "email.send":
            claim = Claim(grant_id=f"{action.position}/0")
            report = Report(grant_id=claim.grant_id, claim=claim.nonce, outcome="executed")
            for update in (claim, report):
                command = Command(at_ms=now_ms, key=key, sender=executor, update=update)
                core.enforce(await core.enrich_update(command, allowed.sealed))
                steps.append(dict(core.ledger))
            assert all(row.keep_until_ms for row in core.ledger.values()), "the mail was sent"
        stories.append(steps)
    return stories


def _events(stories: list[list[Writes]], actions: int, events_per_page: int) -> Iterator[Writes]:
    """Copies under new ids. An action's steps fall in different pages, as they do in life."""
    for first in range(0, actions, 2 * events_per_page):
        numbers = range(first, min(first + 2 * events_per_page, actions))
        for step in range(max(map(len, stories))):
            for number in numbers:
                if step < len(story := stories[number % len(stories)]):
                    yield _copy(story[step], hashlib.sha256(str(number).encode()).hexdigest())


def _copy(writes: Writes, mark: str) -> Writes:
    """Each row's name ends in a hash. That and the action's id are swapped for as many digits."""
    return {
        name[:-16] + mark[:16]: row._replace(body=row.body.replace(_ID, mark[: len(_ID)]))
        for name, row in writes.items()
    }


async def _write_log(settings: Settings, events: Iterable[Writes], per_page: int) -> dict[str, int]:
    secret, clock, ledger = Keys(settings.keys_folder).stage_secret(), BrokerClock(), Ledger()
    writer = await TransactionalWriter.fence(settings, "enforce", 0, clock)
    size, rest = 0, iter(events)
    try:
        while batch := list(islice(rest, per_page)):
            writes = {name: row for event in batch for name, row in event.items()}
            pages = ledger.paginate(writes, Head(at_ms=clock.now_ms(), key_ids=secret.key_ids))
            values = [page.to_bytes() for page in pages]
            offsets = await writer.commit(Outgoing(Topic.LEDGER, v, stamp=secret) for v in values)
            for page in pages:
                ledger.fold(page, offsets[Topic.LEDGER])
            size += sum(map(len, values))
    finally:
        await writer.close()
    return {"rows": len(ledger), "pages": ledger.last_page, "log_mb": size // 2**20}


async def _rows_in(stack: LocalStack) -> int:
    async with httpx.AsyncClient(trust_env=False) as http:
        text = (await http.get(f"{stack.health_url('enforce')}/metrics")).text
    families = {family.name: family for family in text_string_to_metric_families(text)}
    return round(families["holdgate_ledger_rows"].samples[0].value)


async def measure(state: Path, actions: int, events_per_page: int) -> dict[str, Any]:
    stories = await _real_writes(load_gate(GATE), time.time_ns() // 1_000_000)
    async with LocalKafka(state / "kafka", flush=False) as kafka:
        settings = Settings(state=state, kafka=kafka.bootstrap, partitions=1)
        Keys(settings.keys_folder).ensure(STAGE)
        await create_topics(settings)
        events = _events(stories, actions, events_per_page)
        written = await _write_log(settings, events, events_per_page)
        click.echo(f"wrote {written}", err=True)

        start = time.monotonic()
        async with LocalStack(GATE, settings, stages=("enforce",)) as stack:
            seconds = time.monotonic() - start
            worker = psutil.Process(stack.processes["enforce"].pid)
            return {
                "actions": actions,
                **written,
                "recovered_rows": await _rows_in(stack),
                "seconds": round(seconds, 1),
                "cpu_seconds": round(sum(worker.cpu_times()[:2]), 1),
                "memory_mb": worker.memory_info().rss // 2**20,
            }


@click.command()
@click.option("--actions", type=click.IntRange(1), default=1_000_000)
@click.option(
    "--events-per-page",
    type=click.IntRange(1),
    default=40,
    help="A busy partition gathers dozens in a transaction, and a quiet one writes each alone.",
)
def main(actions: int, events_per_page: int) -> None:
    """Time Enforce from its launch until it is ready. Exits with 1 if that takes over 30 s."""
    forget_settings()
    with tempfile.TemporaryDirectory(prefix="holdgate-recovery-") as state:
        result = uvloop.run(measure(Path(state), actions, events_per_page))
    click.echo(json.dumps(result))
    is_whole = result["recovered_rows"] == result["rows"]
    sys.exit(0 if is_whole and result["seconds"] <= _TARGET_S else 1)


if __name__ == "__main__":
    main()
