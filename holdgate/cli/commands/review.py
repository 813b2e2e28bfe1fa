"""`holdgate review`"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from holdgate.schemas.errors import HoldgateError

if TYPE_CHECKING:
    from holdgate.console.client import ConsoleClient
    from holdgate.rules.review_standing import Move

Handler = Callable[..., None]

_user = click.option(
    "--as", "user", metavar="USER", help="On a local stack: act as this person, with no prompt."
)
_tenant = click.option("--tenant", help="Needed only if several tenants fit.")
_note = click.option("--note", default="", help="Kept in the history.")
_as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _about_one_action(handler: Handler) -> Handler:
    principal = click.option("--principal", help="Whose action, if several have this id.")
    return click.argument("id")(_user(_tenant(principal(handler))))


@click.group()
def command() -> None:
    """Review held actions from a terminal.

    For a deployment, set HOLDGATE_CONSOLE_URL; you will be asked for a token from its console.
    """


@command.command("list")
@_user
@_tenant
@click.option("--all", "everyones", is_flag=True, help="Also what waits for other people.")
@_as_json
def list_(user: str | None, tenant: str | None, everyones: bool, as_json: bool) -> None:
    """List what waits for you. On a local stack with no --as, list everything."""
    from holdgate.console import terminal

    with _console(user, tenant) as console:
        actions = [a for a in console.waiting(everyones=everyones) if tenant in (None, a.tenant)]
    if as_json:
        click.echo(json.dumps([action.model_dump() for action in actions]))
    else:
        click.echo("\n".join(map(terminal.entry, actions)) or "Nothing is waiting.")


@command.command()
@_about_one_action
@_as_json
def show(
    id: str, user: str | None, tenant: str | None, principal: str | None, as_json: bool
) -> None:
    """Show an action, and why it is held."""
    from holdgate.console import terminal

    with _console(user, tenant) as console:
        action = console.find(id, principal=principal, tenant=tenant)
    click.echo(json.dumps(action.model_dump()) if as_json else terminal.page(action))


@command.command()
@_about_one_action
@_note
def approve(**options: Any) -> None:
    """Approve an action exactly as it stands."""
    _rule("approve", **options)


@command.command()
@_about_one_action
@_note
def reject(**options: Any) -> None:
    """Deny an action for good. The note reaches the agent."""
    _rule("reject", **options)


def _parse_json(_context: object, _option: object, text: str | None) -> object:
    try:
        return None if text is None else json.loads(text)
    except ValueError as error:
        raise click.BadParameter(f"not JSON: {error}") from error


@command.command()
@_about_one_action
@_note
@click.option(
    "--arguments",
    "suggested_arguments",
    metavar="JSON",
    callback=_parse_json,
    help="The whole arguments that the agent should propose instead.",
)
def revise(**options: Any) -> None:
    """End an action, and ask the agent for a changed one."""
    _rule("revise", **options)


@command.command()
@_about_one_action
@_note
@click.option("--outcome", required=True, type=click.Choice(["executed", "failed"]))
def settle(**options: Any) -> None:
    """Say whether an action with an unknown outcome took effect."""
    _rule("settle", **options)


@command.command()
@click.option("--as", "user", metavar="USER", required=True)
@_tenant
def link(user: str, tenant: str | None) -> None:
    """Print a link that signs in to a local stack's console, once."""
    with _console(user, tenant) as console:
        click.echo(console.link())


def _rule(
    move: "Move",
    id: str,
    user: str | None,
    tenant: str | None,
    principal: str | None,
    **details: Any,
) -> None:
    from holdgate.console import terminal
    from holdgate.console.settings import console_settings
    from holdgate.rules.visible import visible_line
    from holdgate.schemas.states import State

    if user is None and console_settings().url is None:
        raise click.UsageError("Give --as USER on a local stack, or set HOLDGATE_CONSOLE_URL.")
    with _console(user, tenant) as console:
        action = console.find(id, principal=principal, tenant=tenant)
        if user is None:
            click.echo(terminal.page(action))
            click.confirm(f"\n{move.capitalize()} it?", abort=True)
        taken = console.rule(action, move, **details)
    said = visible_line(f"{taken.id}: {taken.state}. {taken.message}")
    if move == "approve" and taken.state is State.DENIED:
        raise click.ClickException(said)
    click.echo(said)


@contextmanager
def _console(user: str | None, tenant: str | None) -> Iterator["ConsoleClient"]:
    from holdgate.console.client import ConsoleClient
    from holdgate.console.settings import console_settings
    from holdgate.rules.visible import visible
    from holdgate.schemas.settings import Settings

    settings = console_settings()
    if user is not None or settings.url is None:
        client = ConsoleClient.local(Settings(), user, tenant)
    elif settings.token:
        client = ConsoleClient(settings.url, settings.token.get_secret_value().strip())
    else:
        token = click.prompt(f"Token from {settings.url}/terminal", hide_input=True, err=True)
        client = ConsoleClient(settings.url, token.strip())
    try:
        with client:
            yield client
    except HoldgateError as error:
        raise click.ClickException(visible(str(error))) from error  # It may quote an agent.
