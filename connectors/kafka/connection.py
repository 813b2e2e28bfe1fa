"""How any aiokafka client reaches the cluster."""

import ssl
from typing import Any

import orjson
from aiokafka.helpers import create_ssl_context

from holdgate.schemas.errors import SetupError, UnreachableError
from holdgate.schemas.settings import Settings


def connection_options(settings: Settings) -> dict[str, Any]:
    """Keyword arguments for a producer, a consumer or an admin client."""
    return {
        "bootstrap_servers": _bootstrap_servers(settings),
        "security_protocol": settings.kafka_protocol,
        "ssl_context": ssl_context(settings),
        **_sasl_options(settings),
    }


def ssl_context(settings: Settings) -> ssl.SSLContext | None:
    """A context that verifies the broker and its name, or None for a protocol without TLS."""
    files = [str(file) for file in (settings.kafka_ca_file, settings.kafka_cert_file) if file]
    if not settings.kafka_protocol.endswith("SSL"):
        if files:
            raise SetupError(
                f"A Kafka certificate is set, but {settings.kafka_protocol} does not use TLS. "
                "Set HOLDGATE_KAFKA_PROTOCOL to SSL or SASL_SSL."
            )
        return None
    try:
        context: ssl.SSLContext = create_ssl_context(
            cafile=settings.kafka_ca_file, certfile=settings.kafka_cert_file
        )
    except OSError as error:
        raise SetupError(
            f"Could not load Kafka's PEM files ({', '.join(files)}): {error}"
        ) from error
    return context


def _sasl_options(settings: Settings) -> dict[str, str]:
    if not settings.kafka_protocol.startswith("SASL"):
        if settings.kafka_user or settings.kafka_password:
            raise SetupError(
                f"A Kafka user or password is set, but {settings.kafka_protocol} does not sign "
                "in. Set HOLDGATE_KAFKA_PROTOCOL to SASL_SSL."
            )
        return {}
    if not (settings.kafka_user and settings.kafka_password):
        raise SetupError(
            f"{settings.kafka_protocol} needs HOLDGATE_KAFKA_USER and HOLDGATE_KAFKA_PASSWORD."
        )
    return {
        "sasl_mechanism": settings.kafka_mechanism,
        "sasl_plain_username": settings.kafka_user,
        "sasl_plain_password": settings.kafka_password.get_secret_value(),
    }


def _bootstrap_servers(settings: Settings) -> str:
    if settings.kafka:
        return settings.kafka
    endpoints = settings.state / "endpoints.json"
    try:
        servers: str = orjson.loads(endpoints.read_bytes())["kafka"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UnreachableError(
            f"Found no Kafka address in {endpoints}. Run `holdgate up`, or set HOLDGATE_KAFKA."
        ) from error
    return servers
