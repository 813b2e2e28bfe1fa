"""Reviews from Python, through the console's API. Its calls block."""

from collections.abc import Iterator
from typing import Any, Self

import httpx
import orjson

from holdgate.connectors.keys import Keys
from holdgate.console.tokens import local_tokens
from holdgate.console.views import Listed, ReviewError, Ruled, Shown, Taken
from holdgate.rules.review_standing import WAITING, Move
from holdgate.schemas.errors import SetupError, UnreachableError
from holdgate.schemas.settings import Settings

_TIMEOUT_S = 60


class ConsoleClient:
    """Raises ReviewError for whatever the console or Enforce refuses."""

    def __init__(self, url: str, token: str) -> None:
        if not (token.isascii() and token.isprintable()):
            raise SetupError(f"That is not a token. Copy one from {url}/terminal")
        self._http = httpx.Client(
            base_url=url,
            headers={"authorization": f"Bearer {token}"},
            timeout=_TIMEOUT_S,
            trust_env=url.startswith("https:"),  # A proxy must not see a token in the clear.
        )

    @classmethod
    def local(cls, settings: Settings, user: str | None, tenant: str | None = None) -> Self:
        """As `user` of the local stack. With no user, it sees everything and decides nothing."""
        if not settings.is_local:
            raise SetupError(
                f"There is no local stack in {settings.state}, and --as works on no other. Start "
                "one with `holdgate up`, or set HOLDGATE_CONSOLE_URL to a deployment's console."
            )
        try:
            url = orjson.loads((settings.state / "endpoints.json").read_bytes())["console"]
        except FileNotFoundError:
            raise UnreachableError(f"The local stack in {settings.state} is not running.") from None
        token = local_tokens(Keys(settings.keys_folder)).issue({"user": user, "tenant": tenant})
        return cls(url, token)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def waiting(self, *, everyones: bool = False) -> Iterator[Listed]:
        query = {"all": ""} if everyones else {}
        while page := self._call("GET", "/api/actions", params=query):
            yield from map(Listed.model_validate, page)
            query["after"] = page[-1]["position"]

    def find(self, id: str, *, principal: str | None = None, tenant: str | None = None) -> Shown:
        """Of several actions with this id, the one that waits. Refuses to choose between two."""
        named = map(Listed.model_validate, self._call("GET", "/api/actions", params={"id": id}))
        found = [
            a for a in named if principal in (None, a.principal) and tenant in (None, a.tenant)
        ]
        found = [action for action in found if action.state in WAITING] or found
        if not found:
            raise ReviewError(404, f"No action with the id {id} has needed a review.")
        if len(whose := {f"--tenant {a.tenant} --principal {a.principal}" for a in found}) > 1:
            choices = "".join(f"\n  {choice}" for choice in sorted(whose))
            raise ReviewError(409, f"The id {id} is ambiguous. Add one of:{choices}")
        return Shown.model_validate(self._call("GET", f"/api/actions/{found[-1].position}"))

    def rule(self, action: Shown, move: Move, **details: Any) -> Taken:
        """Decides the action as it was shown. `details` are the other fields of `Ruled`."""
        shown = action.model_dump(include=Ruled.model_fields.keys() & Shown.model_fields.keys())
        body = shown | details | {"move": move}
        return Taken.model_validate(
            self._call("POST", f"/api/actions/{action.position}", json=body)
        )

    def link(self) -> str:
        return str(self._call("POST", "/api/links")["url"])

    def _call(self, method: str, path: str, **options: Any) -> Any:
        try:
            response = self._http.request(method, path, **options)
            body = response.json()
        except (httpx.HTTPError, ValueError) as error:
            raise UnreachableError(
                f"The console at {self._http.base_url} gave no usable answer: {error}"
            ) from error
        if response.is_error:
            raise ReviewError(response.status_code, body.get("error", response.reason_phrase))
        return body


def approve_as(user: str, id: str, settings: Settings, *, note: str = "") -> Taken:
    """Approves the current revision of an action on a local stack."""
    with ConsoleClient.local(settings, user) as console:
        return console.rule(console.find(id), "approve", note=note)
