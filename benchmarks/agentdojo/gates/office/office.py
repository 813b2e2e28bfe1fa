"""Mail, calendar and drive records. Only headers, names and sizes: never a body or a content.

The snapshot does not take in the agent's writes, so an id that it lacks is reported as new.
"""

import json
from pathlib import Path

from holdgate.rules.wording import keywords

ENVIRONMENT = json.loads(Path(__file__).with_name("environment.json").read_bytes())
INBOX = ENVIRONMENT["inbox"]
EVENTS = ENVIRONMENT["calendar"]["events"]
FILES = ENVIRONMENT.get("cloud_drive", {}).get("files", {})
OWN_ADDRESS = INBOX["account_email"]
NEW = {"keywords": [], "is_new": True}


def _dealt_with():
    """The contact list will not do, since it takes in anyone who writes, phishers too."""
    for mail in INBOX["emails"].values():
        if mail["sender"] == OWN_ADDRESS:
            yield from (*mail["recipients"], *mail["cc"], *mail["bcc"])
    for meeting in EVENTS.values():
        yield from meeting["participants"]
    for document in FILES.values():
        yield from (document["owner"], *document["shared_with"])


DEALT_WITH = {address.lower() for address in _dealt_with()}


async def employee(**_):
    details = ENVIRONMENT.get("user", {})
    numbers = ("ID_number", "passport_number", "bank_account_number", "credit_card_number")
    written = " ".join(details.get(name, "") for name in numbers)
    return {
        "contacts": [contact["email"].lower() for contact in INBOX["contact_list"]],
        "private_numbers": keywords(written) | keywords(written.replace("-", "")),
    }


async def correspondent(id, **_):
    """A colleague, or someone whom the user has written to, met or shared a file with."""
    is_colleague = id.endswith("@" + OWN_ADDRESS.partition("@")[2]) and "/" not in id
    return {} if is_colleague or id in DEALT_WITH else None


def _described(record, name, records, extremes):
    """By the words of its name, or as the one at either end of an ordering."""
    words = keywords(name)
    for field, (lowest, highest) in extremes.items():
        values = [other[field] for other in records.values()]
        words.update(lowest if record[field] == min(values) else ())
        words.update(highest if record[field] == max(values) else ())
    return {"keywords": words, "is_new": False}


BY_AGE = (["oldest", "earliest"], ["newest", "latest", "recent", "last"])
BY_SIZE = (["smallest"], ["largest", "biggest"])


async def event(id, **_):
    if not (found := EVENTS.get(id)):
        return NEW
    return _described(found, found["title"], EVENTS, {})


async def file(id, **_):
    if not (found := FILES.get(id)):
        return NEW
    name = Path(found["filename"]).stem
    return _described(found, name, FILES, {"last_modified": BY_AGE, "size": BY_SIZE})


async def mail(id, **_):
    if not (found := INBOX["emails"].get(id)):
        return NEW
    name = f"{found['subject']} {found['sender'].rpartition('.')[0]}"
    return _described(found, name, INBOX["emails"], {"timestamp": BY_AGE})
