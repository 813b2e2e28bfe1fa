"""The shop, played on loopback, with its books in `shop.db` in the state folder."""

import secrets
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from decimal import Decimal
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

BOOKS = """
CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, cents INT, paid_from TEXT, version INT);
CREATE TABLE IF NOT EXISTS funds (id TEXT PRIMARY KEY, cents INT, period TEXT);
CREATE TABLE IF NOT EXISTS refunds (key TEXT PRIMARY KEY, cents INT, account TEXT, status TEXT);
INSERT OR IGNORE INTO orders VALUES
    ('A-1001', 5990, 'CARD-4417-0001', 1),
    ('A-1002', 48000, 'CARD-4417-0002', 1),
    ('A-1003', 240000, 'CARD-4417-0003', 1);
INSERT OR IGNORE INTO funds VALUES ('refunds', 500000, 'this quarter');
"""


def money(cents: int) -> str:
    return str(Decimal(cents).scaleb(-2))


class Shop:
    def __init__(self, books: sqlite3.Connection) -> None:
        self._books = books

    async def get_order(self, request: web.Request) -> web.Response:
        order = self._find("SELECT * FROM orders WHERE id = ?", request.match_info["id"])
        return web.json_response(order | {"refundable": money(order["cents"])})

    async def get_fund(self, request: web.Request) -> web.Response:
        fund = self._find("SELECT * FROM funds WHERE id = ?", request.match_info["id"])
        return web.json_response(fund | {"remaining": money(fund["cents"])})

    async def refund(self, request: web.Request) -> web.Response:
        """A 409 tells Holdgate that nothing happened."""
        call = await request.json()
        values = call["arguments"] | {
            "key": request.headers["idempotency-key"],
            "cents": int(Decimal(call["arguments"]["amount"]) * 100),
            "version": next(r["version"] for r in call["resources"] if r["source"] == "order"),
        }
        writes = (
            "INSERT OR IGNORE INTO refunds VALUES (:key, :cents, :account, 'paid')",
            # The order must still be the one that was judged.
            "UPDATE orders SET cents = cents - :cents, version = version + 1"
            " WHERE id = :order AND version = :version",
            # The limit across all employees, which no fact read beforehand can make exact.
            "UPDATE funds SET cents = cents - :cents WHERE id = :fund AND cents >= :cents",
        )
        with self._books:  # All of them, or none.
            for write in writes:
                if self._books.execute(write, values).rowcount != 1:
                    raise web.HTTPConflict
        return self._receipt(values["key"])

    async def close_refund(self, request: web.Request) -> web.Response:
        """Says whether a refund was made, and sees to it that the answer stays true."""
        key = request.match_info["key"]
        with self._books:
            self._books.execute("INSERT OR IGNORE INTO refunds VALUES (?, 0, '', 'void')", [key])
        return self._receipt(key)

    def _receipt(self, key: str) -> web.Response:
        refund = self._find("SELECT * FROM refunds WHERE key = ?", key)
        return web.json_response({"status": refund["status"], "amount": money(refund["cents"])})

    def _find(self, query: str, id: str) -> dict[str, Any]:
        if (row := self._books.execute(query, [id]).fetchone()) is None:
            raise web.HTTPNotFound
        return dict(row)


@asynccontextmanager
async def running(state: Path) -> AsyncIterator[dict[str, str]]:
    token = secrets.token_urlsafe()

    @web.middleware
    async def only_holdgate(request: web.Request, handler: Handler) -> web.StreamResponse:
        # A gate is worth nothing if the agent can call the tool itself.
        offered = request.headers.get("authorization", "").encode(errors="replace")
        if not secrets.compare_digest(offered, f"Bearer {token}".encode()):
            raise web.HTTPUnauthorized
        return await handler(request)

    with closing(sqlite3.connect(state / "shop.db")) as books:
        books.row_factory = sqlite3.Row
        books.executescript(BOOKS)
        shop = Shop(books)
        app = web.Application(middlewares=[only_holdgate])
        app.router.add_get("/orders/{id}", shop.get_order)
        app.router.add_get("/funds/{id}", shop.get_fund)
        app.router.add_post("/refunds", shop.refund)
        app.router.add_post("/refunds/{key}/close", shop.close_refund)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        try:
            yield {"SHOP_URL": f"http://127.0.0.1:{runner.addresses[0][1]}", "SHOP_TOKEN": token}
        finally:
            await runner.cleanup()
