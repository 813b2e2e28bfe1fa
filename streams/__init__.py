"""The Faust side: Enrich, which does all of the slow I/O."""
