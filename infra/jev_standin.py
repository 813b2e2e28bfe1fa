"""A loopback server that speaks Jev's protocol, for tests, benchmarks and the demo.

It reads no meaning from a request: it calls everything safe unless a script says otherwise.
"""

import asyncio
import contextlib
import gc
import random
import re
import time
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, Self

import click
import orjson
from aiohttp import web

from holdgate.infra.jev_faults import Fault, error_response, json_response, spoil_first_answer
from holdgate.schemas.base import JsonObject
from holdgate.schemas.questions import MAX_OPTIONS

__all__ = ["Fault", "JevStandIn", "Script"]

Scripted = float | int | str | Mapping[Any, float]
"""A Noul's probability, a Score's level, a Choice's option, or a whole distribution."""
Script = Callable[[JsonObject], Mapping[str, Scripted] | Fault]

SAFE_NOUL = 0.02
_MAX_BODY_BYTES = 32 * 2**20
_MAX_LEVELS = 10
_BYTES_PER_TOKEN = 3.8
_TOKENS_PER_QUESTION, _TOKENS_PER_REQUEST, _BASE_TOKENS = 32_000, 64_000, 300
_KNOWN_MODEL = re.compile(r"jev-(latest|preview|\d+\.\d+\.\d+)")
_ALIASES = [
    {"name": name, "description": "A stand-in", "release_date": "2026-10-14T00:00:00+00:00"}
    for name in ("jev-latest", "jev-preview")
]


class JevStandIn:
    """Use it with `async with`. Its public attributes may be changed while it runs."""

    def __init__(
        self,
        *,
        latency_s: float = 0.0,
        model: str | None = None,
        rate_limit: float = 0,
        keep_requests: bool = True,
        port: int = 0,
    ) -> None:
        self.url = ""
        self.latency_s = latency_s
        self.model = model
        """The name it answers under, whichever is asked for. Unset: the one asked for."""
        self.rate_limit = rate_limit
        """Requests per second, past which it answers 429. 0 means no limit."""
        self.script: Script | None = None
        """Overrides the answers to some of a request's questions, or names a fault for it."""
        self.fault: Fault | None = None
        self.fault_share = 1.0
        """The share of requests, drawn at random, that meet `fault`."""
        self.error_headers: dict[str, str] = {}
        """Added to error replies, as in `{"retry-after": "1"}`."""
        self.keep_requests = keep_requests
        self.requests: list[JsonObject] = []
        self.calls = 0
        self._port = port
        self._next_faults: list[Fault] = []
        self._random = random.Random(0)
        self._allowance, self._allowance_at = 0.0, 0.0

    def fail_next(self, fault: Fault, times: int = 1) -> None:
        self._next_faults += [fault] * times

    async def __aenter__(self) -> Self:
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, backlog=4096).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if (request.method, request.path) == ("GET", "/v1/models"):
            return json_response({"models": _ALIASES})
        if (request.method, request.path) != ("POST", "/v1/systemone"):
            return json_response({"detail": "Not Found"}, 404)
        self.calls += 1
        raw = await request.content.read()
        try:
            body = orjson.loads(raw)
        except orjson.JSONDecodeError:
            return await self._respond(request, {}, len(raw), Fault.BAD_ENCODING)
        if self.keep_requests:
            self.requests.append(body)
        fault = self._refusal(request, body, len(raw)) or self._injected_fault()
        return await self._respond(request, body, len(raw), fault)

    def _refusal(self, request: web.BaseRequest, body: object, size: int) -> Fault | None:
        if not request.headers.get("Authorization", "").startswith("Bearer "):
            return Fault.NO_KEY
        if size > _MAX_BODY_BYTES:
            return Fault.BODY_TOO_LARGE
        if not isinstance(body, dict) or not _has_required_fields(body):
            return Fault.INVALID_REQUEST
        if not self.model and not _KNOWN_MODEL.fullmatch(body["model"]):
            return Fault.UNKNOWN_MODEL
        for question in body["questions"].values():
            if fault := _question_fault(question):
                return fault
        if _is_too_long(body, size):
            return Fault.TOO_LONG
        return Fault.RATE_LIMITED if self._is_over_rate_limit() else None

    def _is_over_rate_limit(self) -> bool:
        if not self.rate_limit:
            return False
        now = time.monotonic()
        earned = (now - self._allowance_at) * self.rate_limit
        allowance = min(max(self.rate_limit, 1), self._allowance + earned)
        self._allowance, self._allowance_at = allowance - 1 if allowance >= 1 else allowance, now
        return allowance < 1

    def _injected_fault(self) -> Fault | None:
        if self._next_faults:
            return self._next_faults.pop(0)
        return self.fault if self.fault and self._random.random() < self.fault_share else None

    async def _respond(
        self, request: web.BaseRequest, body: JsonObject, size: int, fault: Fault | None
    ) -> web.StreamResponse:
        scripted = fault or (self.script(body) if self.script else {})
        if isinstance(scripted, Fault):
            fault, scripted = scripted, {}
        if fault and (error := error_response(fault, body)) is not None:
            error.headers.update(self.error_headers)
            return error
        if self.latency_s:
            await asyncio.sleep(self.latency_s)
        if fault or scripted:
            answers = _answers(body["questions"], scripted)
        else:
            answers = _safe_answers(orjson.dumps(body["questions"]).decode())
        if fault:
            await _break_connection(fault, request)
            spoil_first_answer(fault, answers)
        tokens = _BASE_TOKENS + round(size / _BYTES_PER_TOKEN)
        usage = {"input_tokens": tokens, "output_tokens": 20 * len(answers)}
        response = json_response(
            {"model": self.model or body["model"], "answers": answers, "usage": usage}
        )
        response.headers["x-typesafe-request-id"] = f"req_{random.getrandbits(128):032x}"
        return response


async def _break_connection(fault: Fault, request: web.BaseRequest) -> None:
    """For a fault of the connection, this ends only when the client's leaving cancels it."""
    if fault not in (Fault.HANG, Fault.DISCONNECT, Fault.CUT_SHORT) or not request.transport:
        return
    if fault is Fault.CUT_SHORT:
        request.transport.write(b'HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n{"answers": {')
    if fault is not Fault.HANG:
        request.transport.close()
    await asyncio.Event().wait()


def _has_required_fields(body: JsonObject) -> bool:
    return (
        isinstance(body.get("model"), str)
        and isinstance(body.get("state"), str | dict | list)
        and isinstance(body.get("questions"), dict)
        and bool(body["questions"])
    )


def _question_fault(question: object) -> Fault | None:
    if not isinstance(question, dict):
        return Fault.INVALID_REQUEST
    match question.get("type"), question.get("criteria"):
        case "noul", dict() | None as sides:
            fits = bool(question.get("instructions")) or any((sides or {}).values())
        case "choice", dict() as options if options:
            fits = len(options) <= MAX_OPTIONS
        case "score", list() as levels if levels and None not in levels:
            fits = len(levels) <= _MAX_LEVELS
        case "noul" | "choice" | "score", _:
            return Fault.INVALID_REQUEST
        case _:
            return Fault.UNKNOWN_MODEL
    return None if fits else Fault.BAD_QUESTION


def _is_too_long(body: JsonObject, size: int) -> bool:
    if size <= _TOKENS_PER_QUESTION * _BYTES_PER_TOKEN:
        return False
    longest = max(len(orjson.dumps(question)) for question in body["questions"].values())
    return (
        len(orjson.dumps(body["state"])) + longest > _TOKENS_PER_QUESTION * _BYTES_PER_TOKEN
        or size > _TOKENS_PER_REQUEST * _BYTES_PER_TOKEN
    )


@lru_cache(maxsize=64)
def _safe_answers(questions: str) -> JsonObject:
    """Remembered, since a benchmark's stand-in shares its cores with what is measured."""
    return _answers(orjson.loads(questions), {})


def _answers(questions: JsonObject, scripted: Mapping[str, Scripted]) -> JsonObject:
    return {name: _answer(question, scripted.get(name)) for name, question in questions.items()}


def _answer(question: JsonObject, scripted: Scripted | None) -> JsonObject:
    if question["type"] == "noul":
        yes = scripted["true"] if isinstance(scripted, Mapping) else scripted
        return {"type": "noul", "noul": SAFE_NOUL if yes is None else yes}
    criteria = question["criteria"]
    if question["type"] == "choice":
        odds = _distribution(list(criteria), scripted)
        choice, chance = max(odds, key=odds.__getitem__), 1 / len(odds)
        confidence = (odds[choice] - chance) / (1 - chance) if chance < 1 else 1.0
        summary: JsonObject = {"type": "choice", "choice": choice}
    else:
        legend = {str(level): content for level, content in enumerate(criteria)}
        odds = _distribution(list(legend), scripted)
        by_level = list(odds.values())
        mode, middle = by_level.index(max(by_level)), (len(legend) - 1) / 2
        spread = sum(p * abs(level - mode) for level, p in enumerate(by_level))
        even_spread = sum(abs(level - middle) for level in range(len(legend))) / len(legend)
        confidence = max(0.0, 1 - spread / even_spread) if even_spread else 1.0
        mean = sum(level * p for level, p in enumerate(by_level))
        summary = {"type": "score", "score": round(mean, 2), "legend": legend}
    # Jev's keys come in any order, so a client that relies on it should fail here too.
    shuffled = dict(reversed(odds.items()))
    return summary | {"confidence": round(confidence, 2), "probabilities": shuffled}


def _distribution(keys: list[str], scripted: Scripted | None) -> dict[str, float]:
    if not isinstance(scripted, Mapping):
        scripted = {keys[0] if scripted is None else scripted: 1.0}
    return dict.fromkeys(keys, 0.0) | {str(key): p for key, p in scripted.items()}


@click.command()
@click.option("--port", default=0, help="Default: any free port.")
@click.option("--latency-ms", default=0.0, help="How long each answer takes.")
@click.option("--rate-limit", default=0.0, help="Requests per second, past which it answers 429.")
def main(port: int, latency_ms: float, rate_limit: float) -> None:
    """Serve a Jev stand-in that calls everything safe, and print its URL."""
    import uvloop

    async def serve() -> None:
        async with JevStandIn(
            latency_s=latency_ms / 1000, rate_limit=rate_limit, keep_requests=False, port=port
        ) as stand_in:
            click.echo(stand_in.url)
            await asyncio.Event().wait()

    gc.set_threshold(300_000)  # With hundreds of calls waiting, collecting took a third of its CPU.
    with contextlib.suppress(KeyboardInterrupt):
        uvloop.run(serve())


if __name__ == "__main__":
    main()
