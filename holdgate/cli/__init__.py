"""The `holdgate` command."""

import importlib
import pkgutil
from typing import Any

import click

from holdgate.cli import commands
from holdgate.schemas.errors import HoldgateError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HoldgateError as error:
            raise click.ClickException(str(error)) from error
        except ModuleNotFoundError as error:
            raise click.ClickException(
                f"{error}. This command needs an extra: `server` for the stages, "
                '`local` for a local stack or `mcp` for the proxy, as in pip install ".[local]"'
            ) from error


@click.group(cls=_Commands)
@click.version_option(package_name="holdgate")
def main() -> None:
    """Decide whether the tool calls that AI agents propose may run."""
