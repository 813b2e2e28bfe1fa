"""What several commands need."""

from collections.abc import Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from holdgate.infra.local_stack import LocalStack
    from holdgate.infra.processes import Child

gate_folder = click.argument(
    "folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)


def run_until_stopped(main: Coroutine[Any, Any, None]) -> None:
    """Ctrl-C and SIGTERM cancel `main` once, so that its clean-up is never cut short."""
    import asyncio
    import signal
    from contextlib import suppress

    async def supervise() -> None:
        task = asyncio.create_task(main)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(
                number, lambda: task.cancelling() or task.cancel()
            )
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(supervise())


def report_crash(child: "Child") -> None:
    click.echo(f"{child.name} stopped and will be started again:\n{child.log_tail(5)}", err=True)


async def stay_up(stack: "LocalStack") -> None:
    import asyncio

    click.echo("Holdgate is up. Ctrl-C stops it.")
    for name, address in stack.endpoints.items():
        click.echo(f"  {name:8} {address}")
    click.echo(f"  {'logs':8} {stack.settings.state / 'logs'}")
    await asyncio.Event().wait()
