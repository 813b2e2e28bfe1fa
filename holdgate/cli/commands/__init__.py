"""One module per command, each exporting `command`.

`holdgate --help` imports them all, so they leave heavy imports to the function that needs them.
"""
