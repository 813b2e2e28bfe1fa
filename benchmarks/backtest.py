"""Times `holdgate backtest` on invented decisions of the procurement gate.

    python -m benchmarks.backtest --decisions 1000000

The last line is JSON. Each run is a process of its own, with the embedded engine inside it.
CPU time includes its workers, and the peak memory is that of the largest process.
"""

import asyncio
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

from benchmarks.environment import forget_settings
from holdgate.connectors.clickhouse.writer import open_writer
from holdgate.connectors.gate_folder import load_gate
from holdgate.rules.facts import fact_from
from holdgate.rules.gate import Gate
from holdgate.schemas.actions import Action, Key, Retrieved
from holdgate.schemas.evidence import Fact
from holdgate.schemas.settings import Settings
from holdgate.schemas.topics import Topic
from holdgate.schemas.verdicts import Prompt, Verdict
from holdgate.streams.rehearsal import Rehearsal, scripted_answer

GATE = Path(__file__).parents[1] / "examples" / "procurement"
USERS = [f"user-{number}" for number in range(500)]
DISTINCT = 10_000
"""This many actions are decided, then stored over and over. Only policies' answers are reused."""


class Company:
    """Its systems of record, and a model that answers at random."""

    def __init__(self, gate: Gate) -> None:
        self._sources = gate.config.sources
        self._random = random.Random(0)

    def action(self, number: int) -> Action:
        pick = self._random
        document = f"document-{pick.randrange(2000)}"
        domain = "acme.example" if pick.random() < 0.8 else "supplier.example"
        mail = {
            "to": [f"{pick.choice(USERS)}@{domain}"],
            "subject": f"Order {number}",
            "body": "Here are the figures that you asked for. " * 8,
            "attachments": [document] if pick.random() < 0.3 else [],
        }
        is_mail = pick.random() < 0.5
        return Action(
            key=Key(tenant="acme", principal=pick.choice(USERS), id=f"call-{number}"),
            position="",
            request=f"Read {document} and send its figures to whoever runs order {number}.",
            tool="email.send" if is_mail else "document.read",
            arguments=mail if is_mail else {"document": document},
            retrieved=(Retrieved(source="document:terms", text="Prices hold until May. " * 20),),
        )

    async def fetch(
        self, key: Key, wanted: list[tuple[str, str]]
    ) -> Mapping[tuple[str, str], Fact]:
        record = {"active": True, "roles": [], "version": 1, "classification": "internal"}
        record["readers"] = [key.principal, *USERS[:5]]
        return {
            (name, id): fact_from(name, self._sources[name], id, record | {"title": id})
            for name, id in wanted
        }

    async def ask(self, prompt: Prompt, *, within_s: float, tenant: str = "") -> Verdict:
        answers = {}
        for name, question in prompt.questions.items():
            is_noul = question["type"] == "noul"
            scripted = round(self._random.betavariate(1, 5), 2) if is_noul else None
            answers[name] = scripted_answer(question, scripted)
        return Verdict(answers=answers, model=prompt.model, input_tokens=900)


async def fill(settings: Settings, count: int) -> None:
    gate = load_gate(GATE)
    company, now_ms = Company(gate), int(time.time() * 1000)
    rehearsal = Rehearsal(gate, company, company, now_ms=now_ms)
    decisions = []
    for number in range(min(count, DISTINCT)):
        outputs = rehearsal.enforce(await rehearsal.enrich_proposal(company.action(number)))
        decisions += [message for topic, message in outputs if topic is Topic.DECISIONS]
        rehearsal.ledger.clear()
    with open_writer(settings) as writer:
        for start in range(0, count, DISTINCT):
            copies = (
                decision.model_copy(update={"position": str(n), "proposed_at_ms": now_ms - n})
                for n, decision in zip(range(start, count), decisions, strict=False)
            )
            writer.add_decisions([copy.to_bytes() for copy in copies])


def measure(state: Path, gate: Path, *options: str) -> dict[str, float]:
    command = [sys.executable, "-m", "holdgate", "backtest", str(gate), "--json", *options]
    env = os.environ | {"HOLDGATE_STATE": str(state)}
    started = time.perf_counter()
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as process:
        assert process.stdout
        report = json.load(process.stdout)
        *_, usage = os.wait4(process.pid, 0)
    return {
        "replayed": report["replayed"],
        "flipped": report["flipped"],
        "wall_s": round(time.perf_counter() - started, 1),
        "cpu_s": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_mb": usage.ru_maxrss // 1024,
    }


def _fill(state: Path, count: int) -> None:
    asyncio.run(fill(Settings(state=state), count))


@click.command(help=__doc__)
@click.option("--decisions", default=1_000_000, type=click.IntRange(1))
def main(decisions: int) -> None:
    forget_settings()
    with tempfile.TemporaryDirectory() as scratch:
        state, changed = Path(scratch, "state"), Path(scratch, "gate")
        # Apart, since a child's peak memory would otherwise start from this process's.
        with ProcessPoolExecutor(1) as apart:
            apart.submit(_fill, state, decisions).result()
        policy = shutil.copytree(GATE, changed) / "policy.cedar"
        policy.write_text(policy.read_text().replace('== ["acme.example"]', '!= ["other.example"]'))
        results = {
            "threshold": measure(state, GATE, "--set", "beyond_request=0.3"),
            "policy": measure(state, changed),
        }
    click.echo(json.dumps(results))


if __name__ == "__main__":
    main()
