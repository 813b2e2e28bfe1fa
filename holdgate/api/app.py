"""The routes. Each acts as the holder of the Bearer token, so it reaches only their actions."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Header, Path, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi_offline import FastAPIOffline
from starlette.requests import ClientDisconnect

from holdgate.api import bodies
from holdgate.api.bodies import ActionStatus, GoAhead, Problem
from holdgate.api.offers import Offers
from holdgate.client import AsyncClient, Until, accepted, has_reached
from holdgate.guarding.flow import SESSION_REFUSALS, Flow, Permit
from holdgate.guarding.session import Session
from holdgate.rules import strict_json
from holdgate.schemas.actions import Identifier
from holdgate.schemas.errors import RefusedError, UnreachableError
from holdgate.schemas.events import Status
from holdgate.schemas.jws import FindKey
from holdgate.schemas.states import Reason, State
from holdgate.schemas.topics import MAX_PROPOSAL_BYTES
from holdgate.schemas.updates import MAX_UPDATE_BYTES, Report, new_nonce

LONGEST_WAIT_S = 60
_MAX_REPORT_BYTES = MAX_UPDATE_BYTES // 2

_HTTP_STATUS: dict[str, int] = {
    **dict.fromkeys(SESSION_REFUSALS, 401),
    Reason.UNKNOWN_ACTION: 404,
    Reason.TOO_LARGE: 413,
    Reason.SESSION_KEYS_UNAVAILABLE: 503,
    **dict.fromkeys(
        (
            Reason.WRONG_STATE,
            Reason.WRONG_EXECUTOR,
            Reason.WRONG_GRANT,
            Reason.RECHECK_FAILED,
            Reason.OUTDATED,
        ),
        409,
    ),
}
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "Refused. `code` says why."},
    503: {"model": Problem, "description": "No answer in time. Ask again with the same id."},
}
_BEARER = HTTPBearer(auto_error=False, description="The user's session token.")


async def _token(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)]
) -> str:
    """Checked here as well as at intake, so that a stranger writes nothing to any topic."""
    if bearer is None:
        raise RefusedError(Reason.BAD_SESSION, "send `Authorization: Bearer <session token>`")
    await request.app.state.authenticate(bearer.credentials)
    return bearer.credentials


Token = Annotated[str, Depends(_token)]
Id = Annotated[Identifier, Path()]
WaitS = Annotated[
    float, Query(ge=0, le=LONGEST_WAIT_S, description="Seconds to wait for `until`, at most.")
]
WaitUntil = Annotated[
    Until, Query(description="`decided`: no longer held. `finished`: ended, or yours to claim.")
]

router = APIRouter(prefix="/v1/actions", responses=_PROBLEMS)


@router.post("", openapi_extra=bodies.proposal_body())
async def propose(
    request: Request,
    token: Token,
    wait_s: WaitS = 0,
    until: WaitUntil = "finished",
    traceparent: Annotated[str | None, Header(max_length=128)] = None,
) -> ActionStatus:
    """Proposes a tool call. Every recorded decision is a 200, a refusal too: read `state`."""
    client: AsyncClient = request.app.state.client
    proposal = bodies.with_session(await bodies.read_body(request, MAX_PROPOSAL_BYTES), token)
    id = bodies.id_in(proposal)
    async with client.following(id) as news:
        status = await client.submit(id, proposal, traceparent=traceparent)
        status = await news.after(status, partial(has_reached, until=until), timeout=wait_s)
    request.app.state.offers.note(token, status)
    return ActionStatus.of(status)


@router.get("/{id:path}")
async def wait(
    request: Request, token: Token, id: Id, wait_s: WaitS = 0, until: WaitUntil = "finished"
) -> ActionStatus:
    """The action's status, as soon as it has come as far as `until` or `wait_s` has passed."""
    client: AsyncClient = request.app.state.client
    async with client.following(id) as news:
        status = await client.status(id, session=token)
        status = await news.after(status, partial(has_reached, until=until), timeout=wait_s)
    request.app.state.offers.note(token, status)
    return ActionStatus.of(status)


@router.post("/{id:path}/cancel")
async def cancel(request: Request, token: Token, id: Id) -> ActionStatus:
    """Ends an action that has not started."""
    return ActionStatus.of(await request.app.state.client.cancel(id, session=token))


@router.post("/{id:path}/claim")
async def claim(request: Request, token: Token, id: Id) -> GoAhead:
    """Checks facts and policy again. Of all claims on a consequential action, one succeeds."""
    flow = Flow(request.app.state.client, request.app.state.find_key, Session(token), id)
    offer = request.app.state.offers.take(token, id)
    answer = await (flow.claim(offer) if offer else flow.status())
    # With no offer, or one that was out of date, the status holds the grant to claim.
    if isinstance(answer, Status) and answer.allowed:
        answer = await flow.claim(answer.allowed)
    if isinstance(answer, Permit):
        return GoAhead.of(answer)
    if refused := answer.reply and answer.reply.refused:
        raise RefusedError(refused, answer.message)
    if answer.state is State.ALLOWED:
        raise RefusedError(Reason.WRONG_EXECUTOR, Reason.WRONG_EXECUTOR.says)
    raise RefusedError(Reason.WRONG_STATE, answer.message)


@router.post("/{id:path}/report", openapi_extra=bodies.report_body())
async def report(request: Request, token: Token, id: Id) -> ActionStatus:
    """Says how a claimed call ended. `failed` means that it certainly had no effect."""
    body = await bodies.read_body(request, _MAX_REPORT_BYTES)
    update = strict_json.fit(Report, strict_json.parse(body, max_bytes=_MAX_REPORT_BYTES))
    # The reply is found by its nonce, so a chosen one could catch another user's reply.
    update = update.model_copy(update={"nonce": new_nonce()})
    return ActionStatus.of(accepted(await request.app.state.client.ask(id, update, session=token)))


def create_app(
    client: AsyncClient, authenticate: Callable[[str], Awaitable[None]], find_key: FindKey
) -> FastAPI:
    app = FastAPIOffline(
        title="Holdgate",
        version="1",
        description="Propose a tool call, wait for the decision, claim it, run it and report.",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        exception_handlers=dict.fromkeys(
            (RefusedError, UnreachableError, RequestValidationError, ClientDisconnect), _problem
        ),
    )
    app.state.client, app.state.authenticate, app.state.find_key = client, authenticate, find_key
    app.state.offers = Offers()
    app.include_router(router)
    return app


async def _problem(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RefusedError):
        status, problem = _HTTP_STATUS.get(error.code, 400), (error.code, error.detail)
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, problem = 400, ("bad_parameter", f"{first['loc'][-1]}: {first['msg']}")
    else:
        # The cause names the brokers, which are none of a caller's business.
        status, problem = 503, ("no_answer", "No answer came. Ask again with the same id.")
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"code": problem[0], "message": problem[1]}, status, headers)
