"""Holdgate decides whether a tool call that an AI agent proposes may run."""
