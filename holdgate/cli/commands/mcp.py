import os
from pathlib import Path

import click

_TOKEN_VARIABLE = "HOLDGATE_SESSION"


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--token-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help=f"Holds the session token, and is read for every call. Default: ${_TOKEN_VARIABLE}.",
)
@click.option("--env", multiple=True, metavar="VARIABLE", help="Passes a variable to COMMAND.")
@click.option("--url", help="A Streamable HTTP server, instead of COMMAND.")
@click.option(
    "--header",
    multiple=True,
    metavar="NAME=VARIABLE",
    help="Sends a variable's value to the URL as a header.",
)
@click.argument("server", metavar="[COMMAND]...", nargs=-1)
def command(
    token_file: Path | None,
    env: tuple[str, ...],
    url: str | None,
    header: tuple[str, ...],
    server: tuple[str, ...],
) -> None:
    """Serve another MCP server's tools on stdio, with every call gated."""
    import asyncio

    from holdgate.mcp_proxy import serve

    if bool(url) == bool(server):
        raise click.UsageError("give either the server's command, after --, or --url")
    if (url and env) or (server and header):
        raise click.UsageError("--env goes with a command, and --header with --url")
    if not all("=" in each for each in header):
        raise click.UsageError("write --header NAME=VARIABLE")
    variables = {name: name for name in env} | dict(each.split("=", 1) for each in header)
    credentials = {name: _credential(variable) for name, variable in variables.items()}
    asyncio.run(serve(url or server, credentials, lambda: _token(token_file)))


def _credential(variable: str) -> str:
    from holdgate.schemas.settings import is_own_variable

    if is_own_variable(variable):
        raise click.UsageError("Holdgate's own variables are never passed to the server")
    if variable not in os.environ:
        # Not quoted, since it may be the secret itself, written where its name belongs.
        raise click.UsageError("--env and --header take the name of a variable that is set")
    return os.environ[variable]


def _token(file: Path | None) -> str:
    from holdgate.schemas.errors import SetupError

    try:
        token = file.read_text("utf-8-sig") if file else os.environ.get(_TOKEN_VARIABLE, "")
    except (OSError, UnicodeError) as error:
        raise SetupError(f"cannot read the session token in {file} as UTF-8: {error}") from None
    if not token.strip():
        raise SetupError(f"no session token: put one in a --token-file or in {_TOKEN_VARIABLE}")
    return token.strip()
