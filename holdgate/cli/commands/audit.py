"""`holdgate audit`"""

from datetime import UTC, datetime

import click


@click.group()
def command() -> None:
    """Check the record of decisions."""


@command.command()
@click.option(
    "--since",
    type=click.DateTime(),
    help="Check from this time (UTC), if a shorter retention has already removed older rows.",
)
def verify(since: datetime | None) -> None:
    """Find edited, removed or truncated rows. Exits with 1 if there are any."""
    from holdgate.connectors.audit import audit
    from holdgate.connectors.keys import Keys
    from holdgate.schemas.settings import Settings

    settings = Settings()
    since_ms = int(since.replace(tzinfo=UTC).timestamp() * 1000) if since else 0
    result = audit(settings, Keys(settings.keys_folder), since_ms=since_ms)

    click.echo(
        f"Checkpoints used: {result.kafka_checkpoints} from Kafka, "
        f"{result.stored_checkpoints} from ClickHouse."
    )
    if result.ignored_checkpoints:
        click.echo(f"Ignored {result.ignored_checkpoints} that no listed key of this gate signed.")
    if result.kafka_error:
        click.echo(
            "Kafka was not read, so rows that were dropped together with their checkpoints would "
            f"go unnoticed. {result.kafka_error}"
        )
    for chain in result.chains:
        counts = (
            f"{chain.verified} rows verified, {chain.unsigned} not yet signed, "
            f"{chain.awaited} not yet stored, {chain.expired} too old to check"
        )
        click.echo(f"Partition {chain.partition}: {'FAILED' if chain.findings else counts}")
        for finding in chain.findings:
            click.echo(f"  {finding.kind}: {finding.problem}")
    if result.lacks_checkpoints:
        click.echo("No checkpoint vouches for any row.")
    if not result.passed:
        raise click.ClickException("the record of decisions does not verify")
    click.echo("No sign of tampering.")
