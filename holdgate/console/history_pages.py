"""The pages that read ClickHouse: search, charts and labelling."""

import asyncio
from collections.abc import Callable
from functools import partial

import orjson
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from holdgate.console import dashboards
from holdgate.console.archive import Search
from holdgate.console.dashboards import Dashboard, Views
from holdgate.console.desk import Desk
from holdgate.console.labelling import Labelling
from holdgate.console.rendering import render
from holdgate.console.sign_in import SignIn
from holdgate.rules.summaries import summary

_PAGE = 50
_PERIODS = {
    1: "Last day",
    7: "Last 7 days",
    30: "Last 30 days",
    90: "Last 90 days",
    400: "Last 400 days",
}


class HistoryPages:
    def __init__(self, desk: Desk, sign_in: SignIn, labelling: Labelling) -> None:
        self._desk = desk
        self._sign_in = sign_in
        self._labelling = labelling

    def routes(self) -> list[Route]:
        return [
            Route("/history", self.history),
            Route("/charts", self.operation),
            Route("/charts/model", self.model),
            Route("/label", self.offer),
            Route("/label/{position}", self.label, methods=["POST"]),
        ]

    async def history(self, request: Request) -> Response:
        reviewer, tools = self._sign_in.reviewer(request), self._desk.gate().config.tools
        asked = {name: request.query_params.get(name, "").strip() for name in Search._fields}
        search = Search._make(asked.values())._replace(days=_days(request, default=7))
        rows = await self._desk.archive.search(reviewer.tenant, search, limit=_PAGE + 1)
        for row in rows:
            arguments = orjson.loads(row["arguments"] or "{}")
            tool = tools.get(row["tool"]) if row["arguments"] else None
            row["summary"] = summary(tool, row["tool"] or "Unreadable proposal", arguments)
        older = search._replace(before=rows[_PAGE - 1]["position"]) if len(rows) > _PAGE else None
        return render(
            request,
            "history.html",
            reviewer=reviewer,
            search=search,
            rows=rows[:_PAGE],
            older=older and older._asdict(),
            tools=[(name, name) for name in tools],
            periods=_PERIODS,
        )

    async def operation(self, request: Request) -> Response:
        return await self._charts(request, dashboards.OPERATION_VIEWS, dashboards.operation)

    async def model(self, request: Request) -> Response:
        draw = partial(dashboards.model, asked=request.query_params.get("question", ""))
        return await self._charts(request, dashboards.MODEL_VIEWS, draw)

    async def _charts(
        self, request: Request, names: tuple[str, ...], draw: Callable[[Views, int], Dashboard]
    ) -> Response:
        reviewer, days = self._sign_in.reviewer(request), _days(request, default=30)
        read = partial(self._desk.archive.view, tenant=reviewer.tenant, days=days)
        views = dict(zip(names, await asyncio.gather(*map(read, names)), strict=True))
        return render(
            request,
            "charts.html",
            reviewer=reviewer,
            days=days,
            periods=_PERIODS,
            dashboard=draw(views, days),
        )

    async def offer(self, request: Request) -> Response:
        reviewer = self._sign_in.reviewer(request)
        return render(
            request,
            "label.html",
            reviewer=reviewer,
            offer=await self._labelling.offer(reviewer),
            labelled=request.session.pop("labelled", None),
            rate=self._desk.gate().config.label_sample,
        )

    async def label(self, request: Request) -> Response:
        reviewer, form = await self._sign_in.form(request)
        position = request.path_params["position"]
        labels = {
            name.removeprefix("q:"): str(form[name]) for name in form if name.startswith("q:")
        }
        agreed, of = await self._labelling.label(reviewer, position, labels)
        request.session["labelled"] = {"position": position, "agreed": agreed, "of": of}
        return RedirectResponse("/label", 303)


def _days(request: Request, *, default: int) -> int:
    return next(
        (days for days in _PERIODS if str(days) == request.query_params.get("days")), default
    )
