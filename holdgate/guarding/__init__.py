"""The parts of `Guard`, which the framework adapters, the MCP proxy and the API share."""
