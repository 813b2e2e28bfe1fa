"""The queue, the page of one action, and the forms on it."""

from collections.abc import Mapping

from pydantic import ValidationError
from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from holdgate.console import questions, suggestions
from holdgate.console.desk import Desk
from holdgate.console.rendering import render
from holdgate.console.sign_in import SignIn
from holdgate.console.tokens import TOKEN_MINUTES, Tokens
from holdgate.console.views import ReviewError, Ruled, Shown, Taken
from holdgate.rules.review_standing import WAITING, Reviewer
from holdgate.schemas.states import State
from holdgate.schemas.updates import MAX_NOTE_LENGTH

_PAGE = 50
_ALERTS = 20
_DONE = {"approve": "Approved", "reject": "Rejected", "revise": "Sent back", "settle": "Settled"}


class ReviewPages:
    def __init__(self, desk: Desk, sign_in: SignIn, tokens: Tokens, url: str) -> None:
        self._desk = desk
        self._sign_in = sign_in
        self._tokens = tokens
        self._url = url

    def routes(self) -> list[Route]:
        return [
            Route("/", self.queue),
            Route("/actions/{position}", self.action),
            Route("/actions/{position}", self.rule, methods=["POST"]),
            Route("/actions/{position}/news", self.news),
            Route("/actions/{position}/opinions", self.opinions),
            Route("/terminal", self.terminal, methods=["GET", "POST"]),
        ]

    async def queue(self, request: Request) -> Response:
        reviewer, desk = self._sign_in.reviewer(request), self._desk
        theirs, after = "all" not in request.query_params, request.query_params.get("after", "")
        actions = desk.queue(reviewer, theirs=theirs, limit=_PAGE + 1, after=after)
        return render(
            request,
            "queue.html",
            reviewer=reviewer,
            done=request.session.pop("done", None),
            theirs=theirs,
            actions=actions[:_PAGE],
            has_more=len(actions) > _PAGE,
            yours=desk.count(reviewer, theirs=True),
            everyones=desk.count(reviewer, theirs=False),
            security=desk.gate().config.review.security,
            alerts=desk.board.alerts(reviewer.tenant, reviewer.roles, limit=_ALERTS),
            stops=desk.board.stops(reviewer.tenant),
        )

    async def action(self, request: Request) -> Response:
        reviewer = self._sign_in.reviewer(request)
        await self._desk.feed.catch_up()  # A link in a notification can outrun the board.
        return await self._action_page(request, reviewer)

    async def _action_page(
        self,
        request: Request,
        reviewer: Reviewer,
        refusal: ReviewError | None = None,
        typed: Mapping[str, object] | None = None,
    ) -> Response:
        action = await self._desk.show(reviewer, request.path_params["position"])
        return render(
            request,
            "action.html",
            refusal.status if refusal else 200,
            reviewer=reviewer,
            done=request.session.pop("done", None),
            refusal=refusal,
            typed=typed or {},
            action=action,
            is_waiting=action.state in WAITING,
            boxes=suggestions.boxes(action.arguments or {}) if action.is_exact else [],
            next=self._next(reviewer, action.position),
            max_note_length=MAX_NOTE_LENGTH,
        )

    def _next(self, reviewer: Reviewer, position: str) -> str | None:
        """The position that follows in the reviewer's queue, which wraps round at its end."""
        for after in (position, ""):
            for action in self._desk.queue(reviewer, theirs=True, limit=1, after=after):
                if action.position != position:
                    return action.position
        return None

    async def rule(self, request: Request) -> Response:
        reviewer, form = await self._sign_in.form(request)
        action = await self._desk.show(reviewer, request.path_params["position"])
        try:
            ruled = _ruled(action, form)
            taken = await self._desk.rule(reviewer, action.position, ruled)
        except ReviewError as refusal:
            return await self._action_page(request, reviewer, refusal, form)
        request.session["done"] = _done(action, ruled, taken)
        following = self._next(reviewer, action.position)
        return RedirectResponse(f"/actions/{following}" if following else "/", 303)

    async def news(self, request: Request) -> Response:
        """The page is never redrawn under a reviewer's hand. They are told, and reload."""
        now = self._desk.latest(self._sign_in.reviewer(request), request.path_params["position"])
        has_changed = now is not None and str(now.change) != request.query_params.get("change")
        return render(request, "news.html", has_changed=has_changed)

    async def opinions(self, request: Request) -> Response:
        """Fetched after the page, so that a slow ClickHouse never delays a review."""
        reviewer, desk = self._sign_in.reviewer(request), self._desk
        action = await desk.show(reviewer, request.path_params["position"])
        rows = (
            await desk.archive.opinions(reviewer.tenant, action.position) if action.answers else []
        )
        return render(request, "opinions.html", opinions=questions.opinions(desk.gate(), rows))

    async def terminal(self, request: Request) -> Response:
        reviewer, token = self._sign_in.reviewer(request), None
        if request.method == "POST":
            await self._sign_in.form(request)
            token = self._tokens.issue(reviewer.model_dump())
        return render(
            request,
            "terminal.html",
            reviewer=reviewer,
            token=token,
            url=self._url,
            minutes=TOKEN_MINUTES,
        )


def _ruled(action: Shown, form: FormData) -> Ruled:
    """Revision, digest and reasons come from the form: they are what the reviewer saw."""
    fields: dict[str, object] = {
        name: form[name] for name in ("move", "revision", "digest", "outcome") if form.get(name)
    }
    fields |= {
        "reasons": form.getlist("reason"),
        "note": str(form.get("note", "")).replace("\r", ""),
    }
    if fields.get("move") == "revise" and action.is_exact:
        fields["suggested_arguments"] = suggestions.suggested(action.arguments or {}, form)
    try:
        return Ruled.model_validate(fields)
    except ValidationError as error:
        raise ReviewError.of(error) from error


def _done(action: Shown, ruled: Ruled, taken: Taken) -> dict[str, object]:
    """For the top of the next page. It travels in the cookie, so it is kept short."""
    is_stopped = ruled.move == "approve" and taken.state is not State.ALLOWED
    return {
        "verb": "Not run" if is_stopped and taken.state is State.DENIED else _DONE[ruled.move],
        "position": action.position,
        "summary": action.summary[:100],
        "caveat": taken.message[:150] if is_stopped else "",
    }
