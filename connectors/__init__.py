"""One adapter per outside service."""
