"""The `console` stage."""

import logging
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from holdgate.connectors.kafka.pipeline import Pipeline
from holdgate.connectors.runtime import Runtime, until_first
from holdgate.connectors.web_server import serve
from holdgate.console.api import Api
from holdgate.console.desk import Desk
from holdgate.console.history_pages import HistoryPages
from holdgate.console.labelling import Labelling
from holdgate.console.protection import Protection
from holdgate.console.rendering import render
from holdgate.console.review_pages import ReviewPages
from holdgate.console.settings import LOOPBACK_HOSTS, ConsoleSettings, console_settings
from holdgate.console.sign_in import SIGNED_OUT, SignIn
from holdgate.console.tokens import Tokens, secret_for
from holdgate.console.views import ReviewError
from holdgate.consumers.review_feed import open_review_feed

log = logging.getLogger(__name__)


async def run(runtime: Runtime) -> None:
    settings = console_settings()
    if not (settings.oidc_issuer or runtime.settings.is_local):
        log.warning("nobody can sign in to the console: set HOLDGATE_CONSOLE_OIDC_ISSUER")
    async with open_review_feed(runtime) as feed, Pipeline(runtime.settings) as pipeline:
        app = application(Desk(runtime, feed, pipeline), settings)

        async def serve_once_caught_up() -> None:
            await until_first(feed.catch_up(None), runtime.stopping.wait())
            await until_first(serve(app, runtime.settings.console_address, runtime), feed.tidy())

        await until_first(feed.follow(), serve_once_caught_up())


def application(desk: Desk, settings: ConsoleSettings) -> Starlette:
    keys, deployment = desk.runtime.keys, desk.runtime.settings
    port = deployment.console_address.rpartition(":")[2]
    loopback = [f"http://{host}:{port}" for host in LOOPBACK_HOSTS]
    url = settings.url or loopback[0]
    tokens = Tokens("terminal", keys, deployment.prefix)
    sign_in = SignIn(desk, settings, url)

    def explain(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            error = ReviewError(error.status_code, error.detail)
        assert isinstance(error, ReviewError), "it handles no other"
        status, message = error.status, str(error)
        if request.url.path.startswith("/api/"):
            return JSONResponse({"error": message}, status)
        if status != SIGNED_OUT:
            reviewer = request.session.get("reviewer")
            return render(request, "error.html", status, message=message, reviewer=reviewer)
        ways = {"has_provider": bool(settings.oidc_issuer), "is_local": deployment.is_local}
        return render(request, "signed_out.html", status, message=message, **ways)

    is_https = url.startswith("https:")
    return Starlette(
        routes=[
            *ReviewPages(desk, sign_in, tokens, url).routes(),
            *HistoryPages(desk, sign_in, Labelling(desk)).routes(),
            *sign_in.routes(),
            *Api(desk, tokens, sign_in.links, url).routes(),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        ],
        middleware=[
            Middleware(
                Protection, origins=[url, f"http://{deployment.console_address}", *loopback]
            ),
            Middleware(
                SessionMiddleware,
                secret_key=secret_for("cookie", keys, deployment.prefix),
                # Cookies ignore ports, and two local stacks must not sign each other out.
                session_cookie="__Host-holdgate" if is_https else f"holdgate-{port}",
                max_age=None,
                https_only=is_https,
            ),
        ],
        exception_handlers={ReviewError: explain, HTTPException: explain},
    )
