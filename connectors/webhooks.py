"""Posts to one webhook, signed as Standard Webhooks (standardwebhooks.com) lays down."""

import asyncio
import base64
import hmac
import logging
import time
from datetime import UTC, datetime

from holdgate.connectors.gate_folder import expand
from holdgate.connectors.http import BodyTooLargeError, NoReplyError, Transport, retry_after_s
from holdgate.connectors.urls import configured_url
from holdgate.schemas.errors import SetupError
from holdgate.schemas.gate import Webhook

log = logging.getLogger(__name__)

RETRY_PAUSES_S = (1.0, 5.0, 30.0, 120.0)
TIMEOUT_S = 10.0
_MAX_REPLY_BYTES = 2**20
_SECRET_PREFIX = "whsec_"


class Receiver:
    def __init__(self, webhook: Webhook, transport: Transport) -> None:
        self._url = configured_url(webhook.url, "a webhook")
        self._key = _signing_key(expand(webhook.secret))
        self._transport = transport

    async def deliver(self, message_id: str, body: bytes) -> bool:
        """Whether the receiver took it. It gives up after the last of the pauses."""
        for pause_s in (*RETRY_PAUSES_S, None):
            try:
                async with asyncio.timeout(TIMEOUT_S):
                    headers = self._signed(message_id, body)
                    reply = await self._transport.send(
                        "POST", str(self._url), headers, body, max_bytes=_MAX_REPLY_BYTES
                    )
            except BodyTooLargeError:
                cause, pause_s = "an oversized reply", None
            except (TimeoutError, NoReplyError) as error:
                cause = type(error).__name__
            else:
                if 200 <= reply.status < 300:
                    return True
                cause = f"status {reply.status}"
                if reply.status < 500 and reply.status not in (408, 429):
                    pause_s = None
                elif pause_s and (asked_s := retry_after_s(reply.headers, now=datetime.now(UTC))):
                    pause_s = min(max(pause_s, asked_s), RETRY_PAUSES_S[-1])
            if pause_s is None:
                break
            await asyncio.sleep(pause_s)
        about = {"host": self._url.host, "message_id": message_id, "cause": cause}
        log.error("a webhook message was not delivered", extra=about)
        return False

    def _signed(self, message_id: str, body: bytes) -> dict[str, str]:
        timestamp = str(int(time.time()))
        mac = hmac.digest(self._key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
        return {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": f"v1,{base64.b64encode(mac).decode()}",
        }


def _signing_key(secret: str) -> bytes:
    secret = secret.strip()
    key = secret.encode()
    if secret.startswith(_SECRET_PREFIX):
        encoded = secret.removeprefix(_SECRET_PREFIX)
        try:
            key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
        except ValueError:
            raise SetupError(f"a webhook's secret must be base64 after {_SECRET_PREFIX}") from None
    if not key:
        raise SetupError("a webhook's secret is empty")
    return key
