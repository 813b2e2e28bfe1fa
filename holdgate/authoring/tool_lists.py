"""Tools as others describe them: an MCP server, its saved tool list, or an OpenAI tools file."""

import asyncio
import os
import shlex
from pathlib import Path
from typing import Any, NamedTuple

import jiter

from holdgate.connectors.yaml_files import read_text
from holdgate.rules.visible import visible_line
from holdgate.schemas.errors import SetupError, UnreachableError
from holdgate.schemas.settings import is_own_variable

MAX_TOOLS = 2000
_SERVER_TIMEOUT_S = 120
"""A command such as npx may first download its server."""

_SCHEMA_FIELDS = ("inputSchema", "parameters", "input_schema")


class ListedTool(NamedTuple):
    name: str
    description: str
    arguments: Any


def from_file(path: Path) -> list[ListedTool]:
    try:
        listing = jiter.from_json(read_text(path, str(path)).encode(), allow_inf_nan=False)
    except ValueError as error:
        raise SetupError(f"{path} is not JSON: {error}") from None
    # A JSON-RPC reply wraps the result, and a result or a request body wraps the list.
    for wrapper in ("result", "tools", "functions"):
        if isinstance(listing, dict):
            listing = listing.get(wrapper, listing)
    if not isinstance(listing, list):
        raise SetupError(f'{path} must hold a list of tools, alone or under "tools"')
    return _listed(listing)


def _listed(entries: list[Any]) -> list[ListedTool]:
    if len(entries) > MAX_TOOLS:
        raise SetupError(f"the list has over {MAX_TOOLS} tools")
    tools = []
    for number, entry in enumerate(entries, 1):
        if isinstance(entry, dict) and entry.get("type", "function") != "function":
            continue  # One that the model's provider runs, such as web_search.
        tool = entry.get("function", entry) if isinstance(entry, dict) else None
        if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
            raise SetupError(f"tool {number} in the list has no name")
        arguments = next(filter(None, map(tool.get, _SCHEMA_FIELDS)), {"type": "object"})
        tools.append(ListedTool(tool["name"], str(tool.get("description") or ""), arguments))
    return tools


def from_mcp(server: str) -> list[ListedTool]:
    """`server` is a URL, a command, or a file that ends in .json. No tool is called."""
    if server.lower().endswith(".json") and (Path(server).is_file() or " " not in server):
        return from_file(Path(server))
    from mcp import Client, StdioServerParameters

    async def ask() -> list[Any]:
        target: str | StdioServerParameters = server
        if not server.startswith(("http://", "https://")):
            command, *arguments = shlex.split(server)
            env = {name: value for name, value in os.environ.items() if not is_own_variable(name)}
            target = StdioServerParameters(command=command, args=arguments, env=env)
        tools: list[Any] = []
        cursor = None
        async with asyncio.timeout(_SERVER_TIMEOUT_S), Client(target) as client:
            while len(tools) <= MAX_TOOLS:
                page = await client.list_tools(cursor=cursor)
                tools += [tool.model_dump(mode="json", by_alias=True) for tool in page.tools]
                if not (cursor := page.next_cursor):
                    break
        return tools

    try:
        entries = asyncio.run(ask())
    except Exception as error:
        cause: BaseException = error
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        said = visible_line(str(cause) or type(cause).__name__)
        raise UnreachableError(f"the MCP server gave no list of tools: {said}") from error
    return _listed(entries)
