"""Where a deployment's services are. What it decides is in the gate, not here."""

from pathlib import Path
from typing import Any, Literal

from pydantic import AliasChoices, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from holdgate.schemas.base import Name
from holdgate.schemas.errors import SetupError
from holdgate.schemas.topics import Topic


class Settings(BaseSettings):
    """Each field is read from `HOLDGATE_<NAME>` unless it names another variable."""

    model_config = SettingsConfigDict(
        env_prefix="HOLDGATE_",
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
    )

    state: Path = Path(".holdgate")
    """The local stack's folder."""
    keys: Path | None = None
    """The folder of keys. Unset: the local stack's."""
    prefix: Name = "actions"
    """Names the gate's topics, consumer groups and transactional ids."""
    partitions: int = Field(4, ge=1)
    """How many partitions new topics get, and so the most workers a stage can use."""

    kafka: str | None = None
    """Bootstrap servers, comma-separated. Unset: the local stack's."""
    kafka_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    kafka_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    kafka_user: str | None = None
    kafka_password: SecretStr | None = None
    kafka_ca_file: Path | None = None
    kafka_cert_file: Path | None = None
    """A PEM file with the client's certificate and key, for mutual TLS."""

    clickhouse_url: SecretStr | None = None
    """As in `https://user:password@host:8443/database`. Unset: the embedded engine."""
    clickhouse_ca_file: Path | None = None
    retention_days: int = Field(400, ge=1)
    """How long ClickHouse keeps a decision."""

    jev_api_key: SecretStr | None = Field(
        None, validation_alias=AliasChoices("jev_api_key", "TYPESAFE_API_KEY")
    )
    jev_base_url: str = Field(
        "https://api.typesafe.ai",
        validation_alias=AliasChoices("jev_base_url", "TYPESAFE_BASE_URL"),
    )
    jev_rate_limit: float = Field(80, ge=0)
    """Requests per second that one Enrich process may send. 0 means no limit."""

    console_address: str = "127.0.0.1:8400"
    """`host:port` that the console listens on. A local stack picks a free port."""
    api_address: str = "127.0.0.1:8401"
    """`host:port` that the HTTP API listens on. A local stack picks a free port."""

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    metrics_address: str | None = None
    """`host:port` for metrics, health and readiness. Unset: not served."""

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            problems = (f"{_variable(str(e['loc'][0]))}: {e['msg']}" for e in error.errors())
            raise SetupError("; ".join(problems)) from None

    @property
    def keys_folder(self) -> Path:
        return self.keys or self.state / "keys"

    @property
    def running_gate_file(self) -> Path:
        """While a local stack is up, this holds the path of its gate's folder."""
        return self.state / "running-gate"

    @property
    def is_local(self) -> bool:
        """Whether the keys in use are those that a local stack made for itself."""
        return self.keys is None and (self.state / "stack.lock").exists()

    def topic(self, topic: Topic) -> str:
        return topic.under(self.prefix)

    def group(self, stage: str) -> str:
        return f"{self.prefix}.{stage}"


def is_own_variable(name: str) -> bool:
    """Holdgate's and Jev's variables hold secrets, so another's program never inherits them."""
    return name.upper().startswith(("HOLDGATE_", "TYPESAFE_"))


def _variable(field: str) -> str:
    return field if field.isupper() else f"HOLDGATE_{field.upper()}"
