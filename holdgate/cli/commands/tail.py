import click

from holdgate.cli.shared import run_until_stopped


@click.command()
@click.option("--tenant")
@click.option("--principal")
@click.option("--tool")
def command(**filters: str | None) -> None:
    """Follow decisions as they are made, one to a line, until Ctrl-C."""
    from holdgate.cli.stories import headline
    from holdgate.connectors.kafka.clients import next_records, reading
    from holdgate.connectors.kafka.feed import LONGEST_APPEND_DELAY_MS
    from holdgate.connectors.keys import Keys
    from holdgate.schemas.decisions import Decision
    from holdgate.schemas.settings import Settings
    from holdgate.schemas.topics import Topic

    settings = Settings()
    keys = Keys(settings.keys_folder)
    last_sequences: dict[int, int] = {}

    def is_news(decision: Decision, appended_ms: int) -> bool:
        """A copy of a genuine record has a genuine MAC, but no new place in the chain."""
        link = decision.link
        if link is None or appended_ms - decision.at_ms > LONGEST_APPEND_DELAY_MS:
            return False
        if link.sequence <= last_sequences.get(link.partition, 0):
            return False
        last_sequences[link.partition] = link.sequence
        return True

    def is_wanted(decision: Decision) -> bool:
        return all(value in (None, getattr(decision, name)) for name, value in filters.items())

    async def follow() -> None:
        keys.stage_secret()  # A missing key should stop the start, not the first decision.
        async with reading(settings, Topic.DECISIONS, from_start=False) as consumer:
            click.echo("Following decisions. Ctrl-C stops it.", err=True)
            while True:
                for r in await next_records(consumer):
                    if not keys.stage_secret().is_genuine(r.topic, r.partition, r.value, r.headers):
                        click.echo(
                            f"Skipped a forged record at {r.partition}:{r.offset}.", err=True
                        )
                        continue
                    decision = Decision.model_validate_json(r.value)
                    if is_news(decision, r.timestamp) and is_wanted(decision):
                        click.echo(headline(decision))

    run_until_stopped(follow())
