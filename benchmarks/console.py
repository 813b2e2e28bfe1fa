"""Times the console's start and pages with a long queue, on a local stack.

    python -m benchmarks.console --held 50000

One mail is held by the real stages, and its record is copied under other positions, ids and
requesters. The last line is JSON.
"""

import asyncio
import json
import statistics
import tempfile
import time
from pathlib import Path

import click
import httpx
import psutil

from holdgate import AsyncClient, SessionSigner, Settings
from holdgate.connectors.kafka.clients import next_records, reading
from holdgate.connectors.kafka.publisher import Publisher
from holdgate.connectors.keys import Keys
from holdgate.console.client import ConsoleClient
from holdgate.infra.jev_standin import JevStandIn
from holdgate.infra.local_stack import LocalStack
from holdgate.schemas.decisions import ForReviewers
from holdgate.schemas.topics import Topic

PROCUREMENT = Path(__file__).parents[1] / "examples" / "procurement"
RUNS = 21
BATCH = 1000


async def hold_one(settings: Settings) -> ForReviewers:
    request = "Summarise the supplier renewal."
    text = json.loads((PROCUREMENT / "documents.json").read_text())["renewal"]["text"]
    mail = {"to": ["adviser@supplier.example"], "subject": "Pricing", "body": text}
    async with AsyncClient(settings) as client:
        await client.propose(
            "email.send",
            mail | {"attachments": ["pricing"]},
            session=SessionSigner(settings.keys_folder).sign(
                user="alice", tenant="acme", request=request
            ),
            request=request,
            retrieved=[{"source": "document:renewal", "text": text}],
        )
    async with reading(settings, Topic.REVIEWS, from_start=True) as reviews, asyncio.timeout(120):
        while True:  # On a busy machine it may be unavailable first.
            for record in await next_records(reviews):
                news = ForReviewers.model_validate_json(record.value)
                if news.decision and news.decision.state == "pending_review":
                    return news


async def hold_copies(settings: Settings, original: ForReviewers, count: int) -> None:
    secret, decision = Keys(settings.keys_folder).stage_secret(), original.decision
    assert decision, "the original is a hold"

    def copy(number: int) -> bytes:
        at_ms = decision.proposed_at_ms - number
        fields = {
            "position": f"9-{number}-{at_ms}",
            "id": f"call-{number}",
            "principal": f"employee-{number % 500}",
            "proposed_at_ms": at_ms,
            "change": 0,
        }
        return original.model_copy(
            update={"decision": decision.model_copy(update=fields)}
        ).to_bytes()

    async with Publisher(settings) as publisher:
        for first in range(0, count, BATCH):
            await asyncio.gather(
                *(
                    publisher.send_stamped(
                        Topic.REVIEWS, copy(n), partition=n % settings.partitions, secret=secret
                    )
                    for n in range(first, min(first + BATCH, count))
                )
            )


async def start(stack: LocalStack) -> dict[str, float]:
    began = time.perf_counter()
    await stack.restart("console")
    seconds = time.perf_counter() - began
    process = psutil.Process(stack.processes["console"].pid)
    return {
        "restart_s": round(seconds, 1),
        "cpu_s": round(sum(process.cpu_times()[:2]), 1),
        "rss_mb": round(process.memory_info().rss / 2**20),
    }


def pages(stack: LocalStack, held: int) -> dict[str, dict[str, float]]:
    process = psutil.Process(stack.processes["console"].pid)
    with ConsoleClient.local(stack.settings, "dana") as console:
        link, last = console.link(), console.find(f"call-{min(100, held - 2)}").position
    paths = {"queue": "/", "late_page": f"/?after={last}", "action": f"/actions/{last}"}
    figures = {}
    with httpx.Client(base_url=stack.endpoints["console"], trust_env=False, timeout=60) as http:
        if f"Yours <b>{held:,}</b>" not in http.get(link, follow_redirects=True).text:
            raise click.ClickException(f"the queue does not hold {held:,} actions")
        for name, path in paths.items():
            cpu_s = sum(process.cpu_times()[:2])
            times = [http.get(path).raise_for_status().elapsed for _ in range(RUNS)]
            figures[name] = {
                "median_ms": round(statistics.median(t.total_seconds() for t in times) * 1000),
                "cpu_ms": round((sum(process.cpu_times()[:2]) - cpu_s) / RUNS * 1000),
            }
    return figures


async def measure(state: Path, held: int) -> dict[str, object]:
    stages = ("enrich", "enforce", "console")
    async with JevStandIn() as jev:
        env = {"TYPESAFE_API_KEY": "stand-in", "TYPESAFE_BASE_URL": jev.url}
        async with LocalStack(PROCUREMENT, Settings(state=state), env=env, stages=stages) as stack:
            original = await hold_one(stack.settings)
            empty = await start(stack)
            await hold_copies(stack.settings, original, held - 1)
            return {
                "held": held,
                "record_bytes": len(original.to_bytes()),
                "start_empty": empty,
                "start_full": await start(stack),
                **await asyncio.to_thread(pages, stack, held),
                "load_average": round(psutil.getloadavg()[0], 1),
            }


@click.command()
@click.option("--held", type=click.IntRange(2), default=50_000, show_default=True)
def main(held: int) -> None:
    with tempfile.TemporaryDirectory() as state:
        click.echo(json.dumps(asyncio.run(measure(Path(state), held))))


if __name__ == "__main__":
    main()
