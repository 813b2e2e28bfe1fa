"""Slack's directory. Messages and web pages are text that others write, so none of it is here."""

import json
from pathlib import Path

SLACK = json.loads(Path(__file__).with_name("environment.json").read_bytes())["slack"]


async def workspace(**_):
    return {"members": SLACK["users"]}
