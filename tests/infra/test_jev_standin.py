import asyncio
import sys
from collections import Counter

import httpx
import orjson
import pytest
import typesafe_sdk as sdk
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from holdgate.connectors.jev import Jev
from holdgate.infra.jev_standin import Fault, JevStandIn
from tests.connectors.jev.prompts import QUESTIONS, prompt

SDK_TYPES = {"noul": sdk.Noul, "score": sdk.Score, "choice": sdk.Choice}
SDK_QUESTIONS = {
    name: SDK_TYPES[each["type"]](instructions=each["instructions"], criteria=each["criteria"])
    for name, each in QUESTIONS.items()
}


@pytest.fixture
async def stand_in():
    async with JevStandIn() as server:
        yield server


def sdk_client(url, **options):
    no_retry = sdk.RetryPolicy(max_retries=0)
    return sdk.AsyncTypeSafeClient(
        api_key="key", base_url=url, model="jev-1.14.0", retry=no_retry, **options
    )


async def ask_with_sdk(url, **options):
    async with sdk_client(url, **options) as client:
        return await client.system_one(prompt().state, SDK_QUESTIONS)


async def statuses(stand_in, *, times=1, key="Bearer key", **changes):
    body = prompt().model_dump() | changes
    async with httpx.AsyncClient(base_url=stand_in.url, headers={"Authorization": key}) as client:
        replies = [await client.post("/v1/systemone", json=body) for _ in range(times)]
    return [reply.status_code for reply in replies]


async def test_the_official_sdk_reads_safe_answers(stand_in):
    result = await ask_with_sdk(stand_in.url)
    assert result.nouls["asked"].noul < 0.1
    assert (result.scores["harm"].score, result.choices["effect"].choice) == (0, "read")
    async with sdk_client(stand_in.url) as client:
        assert (await client.models.list()).models[0].name == "jev-latest"


async def test_the_official_sdk_reads_scripted_answers(stand_in):
    stand_in.model = "scripted"
    stand_in.script = lambda _: {
        "harm": {0: 0.1, 1: 0.7, 2: 0.2},
        "effect": {"send": 0.8, "read": 0.05, "write": 0.15},
    }
    result = await ask_with_sdk(stand_in.url)
    harm, effect = result.scores["harm"], result.choices["effect"]
    assert (harm.score, harm.confidence) == (1.1, 0.55)
    assert (effect.choice, effect.confidence, result.model) == ("send", 0.7, "scripted")


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (Fault.TOO_LONG, sdk.TypeSafeBadRequestError),
        (Fault.WRONG_KEY, sdk.TypeSafeAuthenticationError),
        (Fault.FIREWALL, sdk.TypeSafePermissionDeniedError),
        (Fault.INVALID_REQUEST, sdk.TypeSafeUnprocessableEntityError),
        (Fault.RATE_LIMITED, sdk.TypeSafeRateLimitError),
        (Fault.OVERLOADED, sdk.TypeSafeInternalServerError),
        (Fault.DISCONNECT, sdk.TypeSafeAPIConnectionError),
    ],
)
async def test_the_official_sdk_recognizes_faults(stand_in, fault, error):
    stand_in.fault = fault
    with pytest.raises(error):
        await ask_with_sdk(stand_in.url)


async def test_our_request_is_the_one_the_official_sdk_sends():
    seen = []

    async def record(request):
        headers = [request.headers[name] for name in ("Authorization", "Content-Type", "Accept")]
        seen.append((request.method, request.path_qs, headers, orjson.loads(await request.read())))
        return web.Response(status=400)

    async with RawTestServer(record, host="127.0.0.1") as server:
        url = str(server.make_url("/proxy"))
        with pytest.raises(sdk.TypeSafeBadRequestError):
            await ask_with_sdk(url, compression=False)
        async with Jev(api_key="key", base_url=url, rate_limit=0) as jev:
            await jev.ask(prompt(), within_s=10)
    theirs, ours = seen
    assert ours == theirs


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"state": ""}, 200),
        ({"key": ""}, 403),
        ({"state": None}, 422),
        ({"questions": {}}, 422),
        ({"model": "jev"}, 400),
        ({"questions": {"q": {"type": "noul"}}}, 400),
        ({"questions": {"q": {"type": "essay"}}}, 400),
        ({"questions": {"q": {"type": "score", "criteria": ["low", None]}}}, 422),
        ({"questions": {"q": {"type": "score", "criteria": ["level"] * 11}}}, 400),
        ({"questions": {"q": {"type": "choice", "criteria": dict.fromkeys(range(256))}}}, 400),
    ],
)
async def test_validates_requests(stand_in, changes, status):
    assert await statuses(stand_in, **changes) == [status]


async def test_faults_the_next_few_or_a_share(stand_in):
    stand_in.fail_next(Fault.OVERLOADED, times=2)
    assert await statuses(stand_in, times=3) == [529, 529, 200]
    stand_in.fault, stand_in.fault_share = Fault.UNAVAILABLE, 0.5
    assert 10 < Counter(await statuses(stand_in, times=40))[503] < 30


async def test_answers_429_past_its_rate_limit(stand_in):
    stand_in.rate_limit = 0.1
    assert await statuses(stand_in, times=2) == [200, 429]


async def test_runs_alone_and_prints_its_url():
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "holdgate.infra.jev_standin", stdout=asyncio.subprocess.PIPE
    )
    try:
        url = (await process.stdout.readline()).decode().strip()
        assert url.startswith("http://127.0.0.1:")
        assert (await ask_with_sdk(url)).model == "jev-1.14.0"
    finally:
        process.terminate()
        await process.wait()
