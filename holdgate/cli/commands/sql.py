"""`holdgate sql`"""

import click


@click.command()
@click.argument("query")
@click.option(
    "--format",
    "fmt",
    default="PrettyCompactNoEscapesMonoBlock",
    metavar="FORMAT",
    help="Any ClickHouse format, such as JSONEachRow or CSVWithNames. Default: a table.",
)
def command(query: str, fmt: str) -> None:
    """Run a read-only query over the decisions, whether the stack is up or down."""
    from holdgate.connectors.clickhouse import open_reader
    from holdgate.schemas.settings import Settings

    with open_reader(Settings()) as reader:
        for chunk in reader.chunks(query, fmt):
            click.echo(chunk, nl=False)
