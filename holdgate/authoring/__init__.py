"""Writing a gate: starting one, checking it, and its JSON Schemas."""
