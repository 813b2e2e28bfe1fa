"""Asks Jev one action's questions, under a deadline."""

import asyncio
import logging
import math
import random
import re
from datetime import UTC, datetime
from typing import Self

import httpx
import orjson

from holdgate.connectors.http import (
    BodyTooLargeError,
    NoReplyError,
    NotSentError,
    Reply,
    open_transport,
    retry_after_s,
)
from holdgate.connectors.jev.limiter import Latency, Limiter
from holdgate.connectors.jev.replies import read_verdict
from holdgate.schemas.errors import SetupError
from holdgate.schemas.settings import Settings
from holdgate.schemas.verdicts import Prompt, Silence, Verdict

log = logging.getLogger(__name__)

MAX_REPLY_BYTES = 4 * 2**20
_RETRY_PAUSE_S = (0.025, 0.075)
_TIMER_SLACK_S = 0.005
_WARNING_INTERVAL_S = 10.0

_Outcome = Reply | Silence


class Jev:
    """A System One client for one event loop. `rate_limit` is per second; 0 means none.

    There is no circuit breaker: text in one action's state can make its call fail, and that must
    cost no other action anything (promise 6).

    A call whose connection breaks may be billed all the same. With `counts_spend` it is not
    tried again and ends as a bad reply, so that only what is free is called unreachable.
    """

    def __init__(
        self, *, api_key: str | None, base_url: str, rate_limit: float, counts_spend: bool = False
    ) -> None:
        self._counts_spend = counts_spend
        self._url = _endpoint(base_url)
        self._headers = _headers(api_key)
        self._limiter = Limiter(rate_limit) if rate_limit else None
        self._latency = Latency()
        self._warned_at: dict[Silence, float] = {}
        self._transport = open_transport()

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        key = settings.jev_api_key
        return cls(
            api_key=key.get_secret_value() if key else None,
            base_url=settings.jev_base_url,
            rate_limit=settings.jev_rate_limit,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def ask(self, prompt: Prompt, *, within_s: float, tenant: str = "") -> Verdict:
        """Return within `within_s`, with an answer or a cause for each question. Never raises."""
        if not prompt.questions:
            return Verdict()
        loop = asyncio.get_running_loop()
        started = loop.time()
        outcome = await self._call(prompt, tenant, started + within_s - _TIMER_SLACK_S)
        now = loop.time()
        latency_ms = round((now - started) * 1000)
        if isinstance(outcome, Silence):
            unanswered = dict.fromkeys(prompt.questions, outcome)
            verdict = Verdict(unanswered=unanswered, latency_ms=latency_ms)
        else:
            verdict = read_verdict(outcome, prompt.questions, latency_ms=latency_ms)
        for cause in verdict.unanswered.values():
            self._warn(cause, verdict.request_id, now)
        return verdict

    async def _call(self, prompt: Prompt, tenant: str, deadline: float) -> _Outcome:
        if self._headers is None:
            return Silence.NO_KEY
        try:
            body = orjson.dumps(
                {"model": prompt.model, "state": prompt.state, "questions": prompt.questions}
            )
        except orjson.JSONEncodeError:
            return Silence.BAD_REQUEST
        if refusal := await self._wait_for_slot(tenant, deadline):
            return refusal
        outcome = await self._post(body, self._headers, deadline)

        pause_s = _pause_before_retry_s(outcome)
        if pause_s is None or not self._can_land(deadline - pause_s):
            return outcome
        await asyncio.sleep(pause_s)
        if await self._wait_for_slot(tenant, deadline):
            return outcome
        return await self._post(body, {**self._headers, "X-TypeSafe-Retry-Count": "1"}, deadline)

    def _can_land(self, deadline: float) -> bool:
        now = asyncio.get_running_loop().time()
        return now + self._latency.expected_s(now) < deadline

    async def _wait_for_slot(self, tenant: str, deadline: float) -> Silence | None:
        """Return None once the call may start, or else why it may not."""
        now = asyncio.get_running_loop().time()
        if self._limiter is None:
            return None if now < deadline else Silence.TIMEOUT
        if not self._can_land(deadline):
            return Silence.TIMEOUT
        # A slot that others are waiting for goes only to a call that is all but sure to land.
        start_by = deadline - self._latency.cautious_s(now)
        granted = await self._limiter.acquire(tenant=tenant, start_by=start_by)
        return None if granted else Silence.RATE_LIMITED

    async def _post(self, body: bytes, headers: dict[str, str], deadline: float) -> _Outcome:
        loop = asyncio.get_running_loop()
        sent_at = loop.time()
        try:
            async with asyncio.timeout_at(deadline):
                reply = await self._transport.send(
                    "POST", self._url, headers, body, max_bytes=MAX_REPLY_BYTES
                )
        except TimeoutError:
            return Silence.TIMEOUT
        except BodyTooLargeError:
            return Silence.BAD_REPLY
        except NotSentError:
            return Silence.UNREACHABLE
        except NoReplyError:
            return Silence.BAD_REPLY if self._counts_spend else Silence.UNREACHABLE
        if reply.status == 200:
            now = loop.time()
            self._latency.observe(now - sent_at, now)
            if self._limiter:
                self._limiter.schedule.answered()
        elif reply.status in (429, 529) and self._limiter:
            self._limiter.schedule.turned_away()
        return reply

    def _warn(self, cause: Silence, request_id: str, now: float) -> None:
        # Every decision records its own cause, so the log need not repeat one through an outage.
        if now - self._warned_at.get(cause, -math.inf) >= _WARNING_INTERVAL_S:
            self._warned_at[cause] = now
            log.warning("Jev gave no answer", extra={"cause": cause, "request_id": request_id})


def _pause_before_retry_s(outcome: _Outcome) -> float | None:
    """None if another try would end the same way."""
    if isinstance(outcome, Silence):
        return random.uniform(*_RETRY_PAUSE_S) if outcome is Silence.UNREACHABLE else None
    if outcome.status < 500 and outcome.status not in (408, 429):
        return None
    asked_s = retry_after_s(outcome.headers, now=datetime.now(UTC))
    return random.uniform(*_RETRY_PAUSE_S) if asked_s is None else asked_s


def _endpoint(base_url: str) -> str:
    problem = SetupError("TYPESAFE_BASE_URL must be an http:// or https:// address, without /v1")
    try:
        url = httpx.URL(base_url.strip().rstrip("/") + "/v1/systemone")
    except httpx.InvalidURL:
        raise problem from None
    if url.scheme not in ("http", "https") or not url.host or "/v1/v1/" in url.path:
        raise problem
    return str(url)


def _headers(api_key: str | None) -> dict[str, str] | None:
    key = (api_key or "").strip()
    if not key:
        return None
    if not re.fullmatch(r"[!-~]+", key):
        raise SetupError("TYPESAFE_API_KEY has a space or a character outside printable ASCII")
    return {
        "Authorization": f"Bearer {key}",
        "Accept": "application/json",
        "Content-Type": "application/json",
    }
