"""The MCP server behind the proxy in `benchmarks.interfaces`. Its tool does nothing."""

from mcp.server import MCPServer

server = MCPServer("notes", log_level="WARNING")


@server.tool()
async def save(text: str) -> str:
    return "saved"


if __name__ == "__main__":
    server.run()
