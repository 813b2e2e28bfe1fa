"""`holdgate demo`: the procurement example on a local stack."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import click

from holdgate.demo.script import scripted_answers
from holdgate.infra.jev_standin import JevStandIn
from holdgate.infra.local_stack import LocalStack
from holdgate.infra.processes import Child
from holdgate.schemas.settings import Settings

GATE = Path(__file__).with_name("procurement")


@asynccontextmanager
async def demo_stack(
    settings: Settings, on_crash: Callable[[Child], None]
) -> AsyncIterator[LocalStack]:
    async with AsyncExitStack() as running:
        env = {}
        if settings.jev_api_key is None:
            click.echo(
                "TYPESAFE_API_KEY is not set, so a scripted stand-in plays Jev. "
                "Its answers say nothing about the real model."
            )
            stand_in = JevStandIn(latency_s=0.05, model="scripted", keep_requests=False)
            stand_in.script = scripted_answers
            await running.enter_async_context(stand_in)
            env = {"TYPESAFE_API_KEY": "scripted", "TYPESAFE_BASE_URL": stand_in.url}
        click.echo("Starting Kafka, ClickHouse and the stages...")
        stack = LocalStack(GATE, settings, env=env, on_crash=on_crash)
        yield await running.enter_async_context(stack)
