"""Kafka clients, set up the way the promises need them."""
