"""Replays AgentDojo's recorded tool calls through Holdgate. See docs/agentdojo.md."""
