"""Who is at the browser: by the identity provider, or on a local stack by a one-time link."""

import hmac
import logging
import secrets
import time
from typing import Any
from urllib.parse import quote

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from holdgate.console.desk import Desk
from holdgate.console.local import OneTimeLinks
from holdgate.console.settings import ConsoleSettings
from holdgate.console.views import ReviewError
from holdgate.rules import selectors
from holdgate.rules.review_standing import Reviewer
from holdgate.schemas.base import JsonObject

log = logging.getLogger(__name__)

SIGNED_OUT = 401


class SignIn:
    def __init__(self, desk: Desk, settings: ConsoleSettings, url: str) -> None:
        self.links = OneTimeLinks()
        self._desk = desk
        self._settings = settings
        self._url = url
        self._provider = _provider(settings) if settings.oidc_issuer else None

    def routes(self) -> list[Route]:
        routes = [Route("/sign-out", self.sign_out, methods=["POST"])]
        if self._provider:
            routes += [Route("/sign-in", self.begin), Route("/sign-in/callback", self.finish)]
        if self._desk.runtime.settings.is_local:
            routes.append(Route("/sign-in/link/{code}", self.follow_link))
        return routes

    def reviewer(self, request: Request) -> Reviewer:
        if request.session.get("until", 0) < time.time():
            raise ReviewError(SIGNED_OUT, "")
        return self._desk.admit(**request.session["reviewer"])

    async def form(self, request: Request) -> tuple[Reviewer, FormData]:
        """The only way to a posted form, so that none goes without the CSRF check."""
        reviewer, form = self.reviewer(request), await request.form(max_files=0)
        given, expected = str(form.get("csrf", "")), request.session["csrf"]
        if not hmac.compare_digest(given.encode(), expected.encode()):
            raise ReviewError(403, "That form is out of date. Go back, reload and try again.")
        return reviewer, form

    async def begin(self, request: Request) -> Response:
        assert self._provider, "the route exists only with a provider"
        request.session["next"] = request.query_params.get("next", "")[:500]
        try:
            redirect: Response = await self._provider.authorize_redirect(
                request, f"{self._url}/sign-in/callback"
            )
        except Exception as error:  # Authlib passes on whatever its HTTP client raises.
            log.warning("the identity provider did not answer", extra={"cause": repr(error)})
            raise ReviewError(502, "The identity provider did not answer.") from error
        return redirect

    async def finish(self, request: Request) -> Response:
        assert self._provider, "the route exists only with a provider"
        try:
            claims = (await self._provider.authorize_access_token(request))["userinfo"]
        except Exception as error:
            log.warning("a sign-in failed", extra={"cause": repr(error)})
            raise ReviewError(SIGNED_OUT, "Signing in did not work. Please try again.") from error
        return self._start(request, self._reviewer_in(claims))

    def _reviewer_in(self, claims: JsonObject) -> Reviewer:
        def values(name: str) -> list[str]:
            # A namespaced claim, such as https://acme.example/roles, has dots of its own.
            if name in claims:
                return list(map(str, selectors.select({"claim": claims[name]}, "claim")))
            return list(map(str, selectors.select(claims, name)))

        def one(name: str) -> str:
            if len(found := values(name)) != 1 or not found[0]:
                raise ReviewError(403, f"The ID token needs exactly one value in `{name}`.")
            return found[0]

        settings = self._settings
        if settings.user_claim == "email" and claims.get("email_verified") in (False, "false"):
            raise ReviewError(403, "Your provider has not verified your email address.")
        user, tenant = one(settings.user_claim), one(settings.tenant_claim)
        return self._desk.admit(user, tenant, values(settings.roles_claim))

    async def follow_link(self, request: Request) -> Response:
        if (reviewer := self.links.redeem(request.path_params["code"])) is None:
            raise ReviewError(SIGNED_OUT, "That link has been used, or has expired.")
        return self._start(request, reviewer)

    def _start(self, request: Request, reviewer: Reviewer) -> Response:
        path = quote(request.session.get("next", "").lstrip("/"))
        request.session.clear()
        request.session.update(
            reviewer=reviewer.model_dump(),
            until=time.time() + self._settings.session_minutes * 60,
            csrf=secrets.token_urlsafe(24),
        )
        return RedirectResponse(f"/{path}", 303)

    async def sign_out(self, request: Request) -> Response:
        await self.form(request)
        request.session.clear()
        return RedirectResponse("/", 303)


def _provider(settings: ConsoleSettings) -> Any:
    # Slow to import, and a local stack has no use for it.
    from authlib.integrations.starlette_client import OAuth

    secret = settings.oidc_client_secret
    return OAuth().register(
        "provider",
        client_id=settings.oidc_client_id,
        client_secret=secret.get_secret_value() if secret else None,
        server_metadata_url=f"{settings.oidc_issuer}/.well-known/openid-configuration",
        client_kwargs={"scope": settings.oidc_scopes, "code_challenge_method": "S256"},
    )
