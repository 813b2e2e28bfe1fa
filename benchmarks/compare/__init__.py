"""Holdgate and its peers, measured in one run. The method is in docs/performance.md."""
