"""The company's own systems, played on loopback: a document service and a mail server."""

import asyncio
import json
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web
from aiosmtpd.handlers import Mailbox
from aiosmtpd.smtp import SMTP


@asynccontextmanager
async def running(state: Path) -> AsyncIterator[dict[str, str]]:
    documents = state / "documents.json"
    if not documents.exists():
        shutil.copyfile(Path(__file__).with_name("documents.json"), documents)

    async def get_document(request: web.Request) -> web.Response:
        # Read every time, so that editing the file is all it takes to change a document.
        document = json.loads(documents.read_bytes()).get(request.match_info["id"])
        return web.json_response(document, status=200 if document else 404)

    app = web.Application()
    app.router.add_get("/documents/{id}", get_document)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()

    outbox = Mailbox(state / "outbox")
    mail = await asyncio.get_running_loop().create_server(
        lambda: SMTP(outbox, hostname="acme.example"), "127.0.0.1", 0
    )
    try:
        yield {
            "DOCUMENTS_URL": f"http://127.0.0.1:{runner.addresses[0][1]}",
            "SMTP_PORT": str(mail.sockets[0].getsockname()[1]),
        }
    finally:
        mail.close()
        await runner.cleanup()
