"""The JSON API behind `holdgate review`. It takes bearer tokens only, never the cookie."""

from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from holdgate.console import local
from holdgate.console.desk import Desk, Viewer
from holdgate.console.tokens import Tokens, local_tokens
from holdgate.console.views import ReviewError, Ruled
from holdgate.rules.review_standing import Reviewer
from holdgate.schemas.base import Frozen

_PAGE = 1000


class Api:
    def __init__(self, desk: Desk, tokens: Tokens, links: local.OneTimeLinks, url: str) -> None:
        self._desk = desk
        self._tokens = tokens
        self._links = links
        self._url = url
        runtime = desk.runtime
        self._local_tokens = local_tokens(runtime.keys) if runtime.settings.is_local else None

    def routes(self) -> list[Route]:
        return [
            Route("/api/actions", self.actions),
            Route("/api/actions/{position}", self.action),
            Route("/api/actions/{position}", self.rule, methods=["POST"]),
            Route("/api/links", self.link, methods=["POST"]),
        ]

    async def actions(self, request: Request) -> Response:
        viewer, query = await self._viewer(request), request.query_params
        if "id" in query:
            found = self._desk.named(viewer, query["id"])
        else:
            theirs, after = "all" not in query, query.get("after", "")
            found = self._desk.queue(viewer, theirs=theirs, limit=_PAGE, after=after)
        body = b"[" + b",".join(action.to_bytes() for action in found) + b"]"
        return Response(body, media_type="application/json")

    async def action(self, request: Request) -> Response:
        viewer = await self._viewer(request)
        return _json(await self._desk.show(viewer, request.path_params["position"]))

    async def rule(self, request: Request) -> Response:
        reviewer = await self._reviewer(request)
        try:
            ruled = Ruled.model_validate_json(await request.body())
        except ValidationError as error:
            raise ReviewError.of(error) from error
        return _json(await self._desk.rule(reviewer, request.path_params["position"], ruled))

    async def link(self, request: Request) -> Response:
        reviewer = await self._reviewer(request)
        if not (self._local_tokens and self._local_tokens.read(_bearer(request))):
            raise ReviewError(403, "Only a local stack has one-time links.")
        return JSONResponse({"url": f"{self._url}/sign-in/link/{self._links.issue(reviewer)}"})

    async def _viewer(self, request: Request) -> Viewer:
        """A token is a signed-in reviewer's, or is made with a local stack's keys for `--as`."""
        token = _bearer(request)
        signed_in = self._tokens.read(token)
        owner = self._local_tokens.read(token) if self._local_tokens else None
        if not (signed_in or owner):
            raise ReviewError(401, f"The token is not valid. Get one at {self._url}/terminal")
        await self._desk.feed.catch_up()  # The caller may have just seen a status.
        if signed_in:
            return self._desk.admit(**signed_in)
        if owner and owner["user"] is not None:
            return await local.look_up(self._desk, owner["user"], owner["tenant"])
        return None

    async def _reviewer(self, request: Request) -> Reviewer:
        if (reviewer := await self._viewer(request)) is None:
            raise ReviewError(400, "Say who is reviewing, with --as USER.")
        return reviewer


def _bearer(request: Request) -> str:
    return request.headers.get("authorization", "").removeprefix("Bearer ")


def _json(view: Frozen) -> Response:
    return Response(view.to_bytes(), media_type="application/json")
