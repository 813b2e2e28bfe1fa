"""`holdgate explain`"""

import click

_MAX_LISTED = 20
_ACTIONS = """
    SELECT groupArray(record) AS records FROM decisions
    WHERE id = {id:String}
        AND ({tenant:String} = '' OR tenant = {tenant:String})
        AND ({principal:String} = '' OR principal = {principal:String})
        AND ({position:String} = '' OR position = {position:String})
    GROUP BY position ORDER BY max(state != 'rejected') DESC, max(proposed_at) DESC
    LIMIT {limit:UInt32}"""


@click.command()
@click.argument("id")
@click.option("--tenant", default="", help="Needed only if several tenants have this id.")
@click.option("--principal", default="", help="Whose action, if several have this id.")
@click.option("--position", default="", help="Tells apart one user's actions that share an id.")
def command(id: str, tenant: str, principal: str, position: str) -> None:
    """Tell one action's story: what was asked, what was known, and who decided what."""
    from holdgate.cli.stories import headline, story
    from holdgate.connectors.clickhouse import open_reader
    from holdgate.schemas.decisions import Decision
    from holdgate.schemas.settings import Settings

    wanted = {"id": id, "tenant": tenant, "principal": principal, "position": position}
    with open_reader(Settings()) as reader:
        rows = reader.rows(_ACTIONS, wanted | {"limit": _MAX_LISTED})
    found = [
        sorted(map(Decision.model_validate_json, row["records"]), key=lambda one: one.change)
        for row in rows
    ]
    if not found:
        raise click.ClickException(
            f"no such action is recorded: {id!r}. A decision takes a moment to reach ClickHouse"
        )

    def listed(actions: list[list[Decision]]) -> str:
        return "".join(f"\n  --position {a[-1].position}  {headline(a[-1])}" for a in actions)

    # A rejected proposal never alters the action whose id it took, nor may it hide that action.
    accepted = [changes for changes in found if changes[0].state != "rejected"] or found
    if len(accepted) > 1:
        raise click.ClickException(
            f"several actions have this id; add --tenant, --principal or one of:{listed(accepted)}"
        )
    for line in story(accepted[0]):
        click.echo(line)
    if others := found[1:]:
        click.echo(f"\nRejected under the same id:{listed(others)}")
