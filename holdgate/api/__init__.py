"""The HTTP API, for callers with no access to Kafka."""
