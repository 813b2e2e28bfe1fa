import click


@click.command()
@click.option("--user", required=True)
@click.option("--tenant", required=True)
@click.option("--request", help="The user's own words, which the proposal must repeat exactly.")
@click.option("--conversation", help="Groups the actions of one conversation.")
@click.option("--audience", default="holdgate", show_default=True)
def command(
    user: str, tenant: str, request: str | None, conversation: str | None, audience: str
) -> None:
    """Print a session token, signed with the local stack's key. It lives for an hour."""
    from holdgate.signer import SessionSigner

    signer = SessionSigner(audience=audience)
    click.echo(signer.sign(user=user, tenant=tenant, request=request, conversation=conversation))
