import json
import time

import jwt
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from holdgate.connectors import sessions
from holdgate.connectors.http import open_transport
from holdgate.connectors.keys import Keys
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.gate import Sessions

NOW = int(time.time())


class Provider:
    def __init__(self):
        self.keys, self.calls, self.is_down = {}, 0, False

    def sign(self, key_id, algorithm="ES256", **claims):
        if key_id not in self.keys:
            key = ec.generate_private_key(ec.SECP256R1())
            self.keys[key_id] = (
                rsa.generate_private_key(65537, 2048) if "RS" in algorithm else key,
                algorithm,
            )
        usual = {"sub": "alice", "org": "acme", "aud": "holdgate", "iss": "idp"}
        claims = usual | {"iat": NOW, "exp": NOW + 60} | claims
        return jwt.encode(claims, self.keys[key_id][0], algorithm, headers={"kid": key_id})

    async def handle(self, request):
        self.calls += 1
        keys = [
            json.loads(jwt.get_algorithm_by_name(name).to_jwk(key.public_key())) | {"kid": key_id}
            for key_id, (key, name) in self.keys.items()
        ]
        return web.Response(status=503) if self.is_down else web.json_response({"keys": keys})


@pytest.fixture
def provider():
    return Provider()


@pytest.fixture
async def verify(provider, tmp_path):
    async with RawTestServer(provider.handle) as server, open_transport() as transport:
        config = Sessions(jwks_url=str(server.make_url("/")), issuer="idp", tenant_claim="org")
        verifier = sessions.SessionVerifier(config, Keys(tmp_path), transport)
        yield lambda token, at=NOW: verifier.verify(token, at_ms=at * 1000)


@pytest.fixture
def no_key_cache(monkeypatch):
    monkeypatch.setattr(sessions, "_KEYS_LIFE_S", 0)
    monkeypatch.setattr(sessions, "_KEYS_RETRY_S", 0)


@pytest.mark.parametrize("algorithm", ["ES256", "RS256"])
async def test_a_providers_token_names_the_user_and_the_tenant(provider, verify, algorithm):
    session = await verify(provider.sign("one", algorithm))
    assert (session.principal, session.tenant, session.request_sha256) == ("alice", "acme", None)


async def test_expiry_is_checked_against_append_time_even_for_a_remembered_token(provider, verify):
    token = provider.sign("one", iat=1000, exp=1060)
    await verify(token, at=1059)
    with pytest.raises(RefusedError, match="session_expired"):
        await verify(token, at=1060)


@pytest.mark.parametrize(
    "claims",
    [{"iss": "other"}, {"org": ["acme"]}, {"sub": "a\nb"}, {"exp": "never"}, {"nbf": NOW + 600}],
)
async def test_an_odd_claim_is_refused(provider, verify, claims):
    with pytest.raises(RefusedError, match="bad_session"):
        await verify(provider.sign("one", **claims))


async def test_a_new_key_is_picked_up_and_a_withdrawn_one_is_not_kept(
    provider, verify, no_key_cache
):
    old = provider.sign("old")
    await verify(old)
    await verify(provider.sign("new"))
    del provider.keys["old"]
    with pytest.raises(RefusedError, match="bad_session"):
        await verify(old)


async def test_an_outage_keeps_known_keys_and_has_its_own_name(provider, verify, no_key_cache):
    await verify(provider.sign("one"))
    provider.is_down = True
    await verify(provider.sign("one", sid="later"))
    with pytest.raises(RefusedError, match="session_keys_unavailable"):
        await verify(provider.sign("two"))


async def test_made_up_key_ids_do_not_flood_the_provider(provider, verify):
    forger = Provider()
    for number in range(20):
        with pytest.raises(RefusedError, match="bad_session"):
            await verify(forger.sign(str(number)))
    assert provider.calls < 5
