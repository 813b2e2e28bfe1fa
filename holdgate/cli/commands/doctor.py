from pathlib import Path

import click

from holdgate.cli.shared import gate_folder

_COLOURS = {"ok": "green", "note": "yellow", "fail": "red"}


@click.command()
@gate_folder
def command(folder: Path) -> None:
    """Check a gate's keys, topics, stages, sources, ClickHouse and Jev."""
    import asyncio
    import logging

    from holdgate.doctor import examine
    from holdgate.schemas.settings import Settings

    async def main() -> bool:
        has_failed = False
        async for name, finding in examine(folder, Settings()):
            level = click.style(f"{finding.level:4}", fg=_COLOURS[finding.level])
            click.echo(f"{level}  {name:10}  {finding.text}")
            has_failed |= finding.level == "fail"
        return has_failed

    logging.disable()  # The findings say it better than the clients' own complaints.
    if asyncio.run(main()):
        raise SystemExit(1)
