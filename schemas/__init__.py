"""Frozen types and the canonical forms that every stage agrees on."""
