"""A gate in front of an expensive panel of models: `python -m examples.council --help`."""
