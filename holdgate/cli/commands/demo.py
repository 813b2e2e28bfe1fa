import click

from holdgate.cli.shared import report_crash, run_until_stopped, stay_up


@click.command()
@click.option("--serve", is_flag=True, help="Start the stack, play nothing, and stay up.")
def command(serve: bool) -> None:
    """Play the procurement story on a local stack."""
    from holdgate import AsyncClient, Settings
    from holdgate.demo import demo_stack
    from holdgate.demo.story import Story

    async def main() -> None:
        async with (
            demo_stack(Settings(), report_crash) as stack,
            AsyncClient(stack.settings) as client,
        ):
            await (stay_up(stack) if serve else Story(stack, client).play())

    run_until_stopped(main())
