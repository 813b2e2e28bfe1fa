from pathlib import Path

import click

from holdgate.cli.shared import gate_folder, report_crash, run_until_stopped, stay_up


@click.command()
@gate_folder
def command(folder: Path) -> None:
    """Run every stage of a gate on this machine.

    Uses a local Kafka and the embedded ClickHouse unless others are configured.
    """
    from holdgate.infra.local_stack import LocalStack
    from holdgate.schemas.settings import Settings

    async def main() -> None:
        settings = Settings()
        async with LocalStack(folder, settings, on_crash=report_crash) as stack:
            if settings.jev_api_key is None:
                click.echo(
                    "TYPESAFE_API_KEY is not set, so Jev is not asked. A required question holds "
                    "its action, and an advisory one is skipped."
                )
            await stay_up(stack)

    run_until_stopped(main())
