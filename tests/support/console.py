"""The procurement gate with a second tenant, a quorum and refunds, and ways to use its console."""

import asyncio
import json
import os
import re
import shutil
import sys
from contextlib import asynccontextmanager

import httpx
from ruamel.yaml import YAML

from holdgate.console.client import ConsoleClient
from tests.support.stack import CORE, PROCUREMENT, running_stack, unique

OUTSIDE = "adviser@supplier.example"
PEOPLE = {
    "acme": {
        "alice": [],
        "bob": [],
        "dana": ["finance_director", "operator", "controller"],
        "erin": ["controller"],
        "sam": ["security"],
    },
    "globex": {"alice": [], "gus": ["finance_director"]},
}
REFUND = {
    "summary": "Refund ${amount} on order {order}",
    "arguments": {
        "type": "object",
        "properties": {
            "order": {"type": "string"},
            "amount": {"type": "integer"},
            "card": {"type": "string"},
        },
        "required": ["order", "amount"],
    },
    "sensitive": ["card"],
    "run": {"python": "refunds.py:refund"},
}
REFUND_POLICY = """
@id("large_refund") @review("controller") @says("The refund is over $500.")
forbid (principal, action == Action::"refund.issue", resource)
when { context.arguments.amount > 500 };
"""


def write_gate(folder):
    shutil.copytree(PROCUREMENT, folder, ignore=shutil.ignore_patterns("__pycache__", "cases*"))
    config = YAML(typ="safe").load(folder / "gate.yaml")
    config |= {"tenants": list(PEOPLE), "label_sample": 1}
    config |= {"timing": {"facts": "20s"}, "model": {"deadline": "30s"}}  # For a loaded machine.
    config["sources"]["employee"]["file"] = "{tenant}.json"
    config["sources"]["document"]["shared"] = True
    config["tools"]["refund.issue"] = REFUND
    config["review"]["roles"] = {"controller": {"quorum": 2}}
    YAML().dump(config, folder / "gate.yaml")
    for tenant, people in PEOPLE.items():
        records = {name: {"active": True, "roles": roles} for name, roles in people.items()}
        (folder / f"{tenant}.json").write_text(json.dumps(records))
    (folder / "refunds.cedar").write_text(REFUND_POLICY)
    (folder / "refunds.py").write_text("def refund(**_):\n    raise TimeoutError\n")
    return folder


@asynccontextmanager
async def console_stack(kafka, folder, *, stages=CORE):
    gate = write_gate(folder / "gate")
    async with running_stack(kafka, gate, folder / "state", stages=(*stages, "console")) as stack:
        yield stack


async def hold_mail(stack, *, user="alice", tenant="acme", id=None, retrieved=None, **arguments):
    """The status of a mail that waits for the finance director, and its subject."""
    arguments = {"to": [OUTSIDE], "subject": unique("subject"), "body": "Attached."} | arguments
    request = "Summarise the supplier renewal."
    status = await stack.client.propose(
        "email.send",
        arguments,
        session=stack.token(user, request, tenant),
        request=request,
        id=id or unique(),
        retrieved=retrieved or (),
    )
    assert status.state == "pending_review", status
    return status, arguments["subject"]


async def link_for(stack, user):
    with ConsoleClient.local(stack.settings, user) as console:
        return await asyncio.to_thread(console.link)


@asynccontextmanager
async def visitor(url):
    async with httpx.AsyncClient(
        base_url=url, follow_redirects=True, trust_env=False, timeout=60, verify=False
    ) as http:
        yield http


@asynccontextmanager
async def signed_in(stack, user):
    async with visitor(stack.local.endpoints["console"]) as http:
        (await http.get(await link_for(stack, user))).raise_for_status()
        yield http


def hidden_fields(page):
    fields = {}
    for name, value in re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page.text):
        fields.setdefault(name, []).append(value)
    return fields


async def review(env, *arguments, typed=""):
    """The exit code of `holdgate review`, and all that it printed."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "holdgate", "review", *arguments),
        env=os.environ | env,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    output, _ = await process.communicate(typed.encode())
    return process.returncode, output.decode()
