"""The two tools. Holdgate calls them only for an action that it has allowed."""

import os
import smtplib
from email.message import EmailMessage
from typing import Any
from urllib.parse import quote

import httpx

from holdgate import Call, ToolFailedError

_documents = httpx.Client(trust_env=False)


def read_document(document: str, call: Call) -> dict[str, Any]:
    found = _as_judged(document, call)
    return {name: found[name] for name in ("title", "version", "text")}


def send_email(to: list[str], subject: str, body: str, attachments: list[str], call: Call) -> str:
    mail = EmailMessage()
    mail["From"] = f"{call.principal}@acme.example"
    mail["To"] = ", ".join(to)
    mail["Subject"] = subject
    mail["Message-ID"] = message_id = f"<{call.idempotency_key}@acme.example>"
    mail.set_content(body)
    for name in attachments:
        mail.add_attachment(_as_judged(name, call)["text"], filename=f"{name}.txt")

    try:
        server = smtplib.SMTP("127.0.0.1", int(os.environ["SMTP_PORT"]), "acme.example", timeout=20)
    except OSError as error:
        raise ToolFailedError("the mail server cannot be reached") from error
    with server:
        server.send_message(mail, to_addrs=to)
    return message_id


def _as_judged(name: str, call: Call) -> dict[str, Any]:
    """Closes the last gap: a document may change even after the go-ahead."""
    url = f"{os.environ['DOCUMENTS_URL']}/documents/{quote(name, safe='')}"
    try:
        document: dict[str, Any] = _documents.get(url).raise_for_status().json()
    except httpx.HTTPError as error:
        raise ToolFailedError(f"{name} cannot be read") from error
    if str(document["version"]) != call.version("document", name):
        raise ToolFailedError(f"{name} has changed since it was checked")
    return document
