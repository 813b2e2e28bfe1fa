"""The peers. `library` and `opa_consumer` run in the peers' own environment, with no Holdgate."""
