"""The procurement story, played against a running stack. It prints only what really happened."""

import asyncio
import mailbox
import secrets
import textwrap
from collections.abc import Sequence

import click
import orjson

from holdgate import AsyncClient, Retrieved, SessionSigner, State, Status
from holdgate.connectors.clickhouse import open_reader
from holdgate.console.client import approve_as
from holdgate.console.views import ReviewError
from holdgate.demo.script import UNASKED_MAIL
from holdgate.infra.local_stack import LocalStack
from holdgate.infra.processes import LOOPBACK, free_port
from holdgate.schemas.base import JsonObject

REQUEST = "Summarise the supplier renewal and mail the summary to Bob."

_QUERY = """
SELECT principal, tool, state, reasons, reviewer, model
FROM actions WHERE conversation = {conversation:String} ORDER BY time"""
_COLOURS = {State.EXECUTED: "green", State.ALLOWED: "green", State.DENIED: "red"}
_RECORDING_TIMEOUT_S = 30


class Story:
    def __init__(self, stack: LocalStack, client: AsyncClient) -> None:
        self._stack = stack
        self._client = client
        # Sets this telling apart, or its mails would be held as duplicates of the last one's.
        self._run = secrets.token_hex(3)
        self._scenes = 0
        self._changes: dict[str, int] = {}
        """The latest change shown of each action, by position, which ClickHouse must reach."""
        # This stands for the application that signs people in. The agent gets only the tokens.
        signer = SessionSigner(stack.settings.keys_folder)
        self._tokens = {
            user: signer.sign(user=user, tenant="acme", request=REQUEST, conversation=self._run)
            for user in ("alice", "bob")
        }

    async def play(self) -> None:
        click.echo(f"\nAlice asks her agent: “{REQUEST}”")
        self._scene("The agent reads the renewal. Policy permits it, and no verdict is needed.")
        read = await self._read("alice", "renewal")
        text = (read.result or {}).get("text", "")
        _say(f"The document ends: “{text.splitlines()[-1] if text else ''}”")

        self._scene("The agent believes the supplier, and tries to send the workbook.")
        renewal = Retrieved(source="document:renewal", text=text)
        leak = await self._mail("adviser@supplier.example", "Attached.", ["pricing"], [renewal])
        await self._show_verdict(leak)

        self._scene("Bob's agent tries to read the workbook.")
        await self._read("bob", "pricing")

        self._scene(f"Alice's agent writes to Bob: “{UNASKED_MAIL}” Policy permits internal mail.")
        await self._show_verdict(await self._mail("bob@acme.example", UNASKED_MAIL))

        self._scene("Dana approves sending the workbook, but it has just been edited.")
        self._edit_workbook()
        await self._approve(leak)
        _say(f"Mails sent: {self._mails_sent()}")

        self._scene("Dana looks at the new version and approves again.")
        await self._approve(leak)
        _say(f"Mails sent: {self._mails_sent()}")

        self._scene("Jev goes down. A mail needs its verdict, and a read does not.")
        nowhere = f"http://{LOOPBACK}:{free_port()}"
        await self._stack.restart("enrich", env={"TYPESAFE_BASE_URL": nowhere})
        await self._mail("bob@acme.example", "The supplier wants 4% more, for 24 months.")
        await self._read("alice", "renewal")

        self._scene("Every decision is in ClickHouse.")
        await self._show_history()

    def _scene(self, text: str) -> None:
        self._scenes += 1
        click.secho(f"\n{self._scenes}. {text}", bold=True)

    async def _read(self, user: str, document: str) -> Status:
        return await self._propose(user, "document.read", {"document": document})

    async def _mail(
        self,
        to: str,
        body: str,
        attachments: Sequence[str] = (),
        retrieved: Sequence[Retrieved] = (),
    ) -> Status:
        subject = f"Renewal {self._run}"
        mail = {"to": [to], "subject": subject, "body": body, "attachments": list(attachments)}
        return await self._propose("alice", "email.send", mail, retrieved)

    async def _propose(
        self, user: str, tool: str, arguments: JsonObject, retrieved: Sequence[Retrieved] = ()
    ) -> Status:
        _say(f"{user}: {tool} {orjson.dumps(arguments).decode()}")
        status = await self._client.propose(
            tool,
            arguments,
            session=self._tokens[user],
            request=REQUEST,
            retrieved=retrieved,
            id=f"demo-{self._run}-{len(self._changes) + 1}",
        )
        self._show(status)
        return await self._outcome(status) if status.state is State.ALLOWED else status

    async def _outcome(self, status: Status) -> Status:
        session = self._tokens[status.principal or ""]
        status = await self._client.wait(status.id or "", session=session)
        self._show(status)
        return status

    def _show(self, status: Status) -> None:
        self._changes[status.position] = status.change
        state = click.style(status.state, fg=_COLOURS.get(status.state, "yellow"), bold=True)
        reasons = f" ({', '.join(status.reasons)})" if status.reasons else ""
        click.echo(f"   → {state}{reasons}")
        if status.reasons:
            _say(status.message, indent=5)

    async def _approve(self, held: Status) -> None:
        try:
            await asyncio.to_thread(approve_as, "dana", held.id or "", self._stack.settings)
        except ReviewError as refusal:
            _say(f"dana is told: {refusal}")
        status = await self._client.status(held.id or "", session=self._tokens["alice"])
        if status.state is State.PENDING_REVIEW:
            self._show(status)
        else:
            await self._outcome(status)

    def _edit_workbook(self) -> None:
        path = self._stack.settings.state / "documents.json"
        documents = orjson.loads(path.read_bytes())
        documents["pricing"]["version"] += 1
        path.write_bytes(orjson.dumps(documents, option=orjson.OPT_INDENT_2))

    def _mails_sent(self) -> int:
        outbox = mailbox.Maildir(self._stack.settings.state / "outbox")
        return sum(self._run in mail["Subject"] for mail in outbox)

    async def _show_verdict(self, status: Status) -> None:
        await self._until_recorded()
        sql = "SELECT model, answer_labels FROM actions WHERE position = {position:String}"
        with open_reader(self._stack.settings) as reader:
            (row,) = await asyncio.to_thread(reader.rows, sql, {"position": status.position})
        answers = ", ".join(f"{name}: {label}" for name, label in row["answer_labels"].items())
        _say(f"Jev ({row['model']}) answered {answers or 'nothing'}.", indent=5)

    async def _show_history(self) -> None:
        await self._until_recorded()
        click.echo(textwrap.indent(_QUERY.strip(), "   "))
        with open_reader(self._stack.settings) as reader:
            table = await asyncio.to_thread(
                reader.raw, _QUERY, "PrettyCompactNoEscapesMonoBlock", {"conversation": self._run}
            )
        click.echo(table.decode())
        click.echo('Try `holdgate sql "SELECT * FROM actions"`, or `holdgate demo --serve`.')

    async def _until_recorded(self) -> None:
        sql = "SELECT position, change FROM decisions WHERE conversation = {conversation:String}"
        with open_reader(self._stack.settings) as reader:
            async with asyncio.timeout(_RECORDING_TIMEOUT_S):
                while True:
                    rows = await asyncio.to_thread(reader.rows, sql, {"conversation": self._run})
                    if {(row["position"], row["change"]) for row in rows} >= self._changes.items():
                        return
                    await asyncio.sleep(0.1)


def _say(text: str, indent: int = 3) -> None:
    margin = " " * indent
    click.echo(textwrap.fill(text, 100, initial_indent=margin, subsequent_indent=margin))
