"""Where the console is, and how people sign in to it."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from holdgate.schemas.errors import SetupError
from holdgate.schemas.settings import Settings

LOOPBACK_HOSTS = ("127.0.0.1", "localhost")


class ConsoleSettings(BaseSettings):
    """Each field is read from `HOLDGATE_CONSOLE_<NAME>`."""

    model_config = Settings.model_config | SettingsConfigDict(env_prefix="HOLDGATE_CONSOLE_")

    url: str | None = None
    """Where people reach the console, as in `https://review.acme.example`. Unset: its address."""
    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_scopes: str = "openid profile email"
    user_claim: str = "sub"
    """Must hold what a session token has in `sub`, or people could review their own actions."""
    tenant_claim: str = "tenant"
    roles_claim: str = "roles"
    """A claim's name, or a dotted path such as `realm_access.roles`."""
    session_minutes: int = Field(60, ge=1)
    """How long a sign-in lasts, and so how long a role outlives its removal at the provider."""
    token: SecretStr | None = None
    """For `holdgate review`: the token from the console's Terminal page."""

    @field_validator("url", "oidc_issuer")
    @classmethod
    def _is_private(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        is_loopback = parts.scheme == "http" and parts.hostname in LOOPBACK_HOSTS
        if not (is_loopback or (parts.scheme == "https" and parts.hostname)):
            raise ValueError("give an https:// address, or an http:// one on loopback")
        return url.rstrip("/")

    @field_validator("url")
    @classmethod
    def _has_no_path(cls, url: str | None) -> str | None:
        if url and urlsplit(url).path:
            raise ValueError("give the console a host of its own, with no path")
        return url and url.lower().removesuffix(":443")  # As a browser writes an origin.

    @model_validator(mode="after")
    def _names_a_client(self) -> Self:
        if self.oidc_issuer and not self.oidc_client_id:
            raise ValueError("HOLDGATE_CONSOLE_OIDC_CLIENT_ID is needed beside the issuer")
        return self


def console_settings() -> ConsoleSettings:
    try:
        return ConsoleSettings()
    except ValidationError as error:
        problems = (
            "".join(f"HOLDGATE_CONSOLE_{name}: ".upper() for name in problem["loc"])
            + problem["msg"].removeprefix("Value error, ")
            for problem in error.errors()
        )
        raise SetupError("\n".join(problems)) from None
