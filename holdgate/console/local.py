"""Signing in without a provider, which only a local stack allows."""

import secrets
import time

from holdgate.connectors import http
from holdgate.connectors.fact_sources import FactSources
from holdgate.console.desk import Desk
from holdgate.console.tokens import TOKEN_MINUTES
from holdgate.console.views import ReviewError
from holdgate.rules.review_standing import Reviewer
from holdgate.schemas.actions import Key


async def look_up(desk: Desk, user: str, tenant: str | None) -> Reviewer:
    """Takes the tenant and the roles from the gate's principal source."""
    config = desk.gate().config
    served = desk.board.tenants() if config.tenants == "any" else config.tenants
    found = {}
    async with http.open_transport() as transport:
        sources = FactSources(config, desk.runtime.folder, transport)
        for each in [tenant] if tenant else served:
            wanted = (config.principal, user)
            fact = (await sources.fetch(Key(tenant=each, principal=user, id=""), [wanted]))[wanted]
            if fact.status == "unavailable":
                raise ReviewError(503, f"The source `{fact.source}` did not answer: {fact.detail}")
            if fact.status == "found":
                found[each] = fact.attributes.get("roles") or ()
    if not found:
        hint = "" if tenant or served else " Name a tenant with --tenant."
        raise ReviewError(403, f"The source `{config.principal}` does not know {user}.{hint}")
    if "roles" not in config.sources[config.principal].attributes:
        raise ReviewError(403, f"Add `roles: strings` to the attributes of `{config.principal}`.")
    found = {each: roles for each, roles in found.items() if roles} or found
    if len(found) > 1:
        raise ReviewError(409, f"{user} is in {' and '.join(found)}. Choose one with --tenant.")
    return desk.admit(user, *found.popitem())


class OneTimeLinks:
    def __init__(self) -> None:
        self._unused: dict[str, tuple[Reviewer, float]] = {}

    def issue(self, reviewer: Reviewer) -> str:
        now = time.monotonic()
        self._unused = {code: link for code, link in self._unused.items() if link[1] > now}
        code = secrets.token_urlsafe(24)
        self._unused[code] = (reviewer, now + TOKEN_MINUTES * 60)
        return code

    def redeem(self, code: str) -> Reviewer | None:
        reviewer, until = self._unused.pop(code, (None, 0))
        return reviewer if time.monotonic() < until else None
