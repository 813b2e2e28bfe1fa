"""The aiokafka loops."""
