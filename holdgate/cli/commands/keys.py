from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from holdgate.cli.shared import gate_folder

if TYPE_CHECKING:
    from holdgate.connectors.keys import Keys


def _keys() -> "Keys":
    from holdgate.connectors.keys import Keys
    from holdgate.schemas.settings import Settings

    return Keys(Settings().keys_folder)


def _time(epoch_s: int) -> str:
    return f"{datetime.fromtimestamp(epoch_s, UTC):%Y-%m-%d %H:%M:%S} UTC"


@click.group()
def command() -> None:
    """Make, rotate and hand out keys, in the folder HOLDGATE_KEYS."""


@command.command()
@gate_folder
def create(folder: Path) -> None:
    """Make the keys that a gate needs. Those that exist are kept."""
    from holdgate.connectors.gate_folder import load_gate
    from holdgate.connectors.keys import names_for
    from holdgate.schemas.settings import Settings

    if Settings().keys is None:
        raise click.UsageError("Set HOLDGATE_KEYS to the folder that is to hold the keys.")
    keys = _keys()
    for name in names_for(load_gate(folder).config):
        keys.ensure(name)
        click.echo(keys.path("private", name))


@command.command("list")
def list_keys() -> None:
    """Show each key, and from when it signs."""
    from holdgate.infra.key_rotation import names_in

    keys = _keys()
    if not (names := names_in(keys)):
        raise click.ClickException(f"{keys.folder} has no private keys; check HOLDGATE_KEYS")
    for name in names:
        for jwk in keys.read("private", name):
            click.echo(f"{jwk.kid:32} {_time(jwk.nbf) if jwk.nbf else 'the first'}")


@command.command()
@click.argument("name")
@click.option("--after", default="10m", show_default=True, help="When it starts to sign.")
def rotate(name: str, after: str) -> None:
    """Add a new key under NAME. Hand it out before it starts to sign."""
    from holdgate.infra import key_rotation
    from holdgate.schemas.base import parse_duration_ms

    try:
        after_s = parse_duration_ms(after) // 1000
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--after") from None
    key = key_rotation.rotate(_keys(), name, after_s=after_s)
    click.echo(f"{key.kid} signs from {_time(key.nbf)}")


@command.command()
@click.argument("key_id")
@click.option("--unsafe-now", is_flag=True, help="Even if stored records still depend on it.")
def retire(key_id: str, unsafe_now: bool) -> None:
    """Remove an old key, so that what it signed is no longer accepted."""
    from holdgate.infra import key_rotation
    from holdgate.schemas.settings import Settings

    days = Settings().retention_days
    key_rotation.retire(_keys(), key_id, retention_days=days, at_once=unsafe_now)


@command.command()
@click.argument("part")
@click.argument("to", type=click.Path(file_okay=False, path_type=Path))
def export(part: str, to: Path) -> None:
    """Copy only the keys that PART needs into the folder TO.

    PART is a stage, `agent`, `sign-in`, `operator`, or one executor, as in `executor.mailer`.
    """
    from holdgate.infra import key_rotation

    key_rotation.export(_keys(), part, to)
