"""The `console` stage."""

from starlette.applications import Starlette
from starlette.responses import JSONResponse

from holdgate.connectors.kafka.pipeline import Pipeline
from holdgate.connectors.runtime import Runtime, until_first
from holdgate.connectors.web_server import serve
from holdgate.console.api import Api
from holdgate.console.archive import Archive
from holdgate.console.desk import Desk
from holdgate.console.local import OneTimeLinks
from holdgate.console.tokens import Tokens
from holdgate.console.views import ReviewError
from holdgate.consumers.review_feed import open_feed


async def run(runtime: Runtime) -> None:
    settings = runtime.settings
    async with open_feed(runtime) as feed, Pipeline(settings) as pipeline:
        desk = Desk(runtime, feed, pipeline, Archive(settings))
        tokens = Tokens("terminal", runtime.keys, settings.prefix)
        api = Api(desk, tokens, OneTimeLinks(), f"http://{settings.console_address}")
        app = Starlette(
            routes=api.routes(),
            exception_handlers={
                ReviewError: lambda _, e: JSONResponse({"error": str(e)}, e.status)
            },
        )

        async def serve_once_caught_up() -> None:
            await until_first(feed.catch_up(None), runtime.stopping.wait())
            await until_first(serve(app, settings.console_address, runtime), feed.tidy())

        await until_first(feed.follow(), serve_once_caught_up())
