import shlex

import click


@click.command()
@click.option("--acls-only", is_flag=True, help="Print the ACLs and contact no broker.")
def command(acls_only: bool) -> None:
    """Create the gate's topics, and print least-privilege ACLs for them.

    The ACLs are a shell script for Kafka's own kafka-acls.sh, which gets the script's arguments.
    Each part signs in as the user PREFIX-PART, such as actions-enrich.
    """
    import asyncio

    from holdgate.infra.access import ACCESS, acls_for
    from holdgate.infra.topics import check_topics, create_topics
    from holdgate.schemas.settings import Settings

    settings = Settings()
    if not acls_only:
        asyncio.run(create_topics(settings))
        partitions = asyncio.run(check_topics(settings))
        click.echo(
            f"The topics {settings.prefix}.* are ready, {partitions} partitions each.", err=True
        )

    click.echo("set -e")
    for part in ACCESS:
        for acl in acls_for(part, settings.prefix):
            options = {
                "--allow-principal": f"User:{settings.prefix}-{part}",
                "--operation": acl.operation,
                f"--{acl.resource}": acl.name,
                "--resource-pattern-type": acl.pattern,
            }
            words = shlex.join(word for option in options.items() for word in option)
            click.echo(f'kafka-acls.sh "$@" --add {words}')
