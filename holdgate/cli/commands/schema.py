import click


@click.command()
@click.argument(
    "name", type=click.Choice(["gate", "cases", "proposal", "status", "held", "allowed"])
)
def command(name: str) -> None:
    """Print the JSON Schema of gate.yaml, cases.yaml, a proposal or a public event."""
    from holdgate.authoring.schemas import json_schema_text

    click.echo(json_schema_text(name), nl=False)
