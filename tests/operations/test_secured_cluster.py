"""Every stage on a broker that enforces TLS, SASL and ACLs, with only what `holdgate` gives it."""

import asyncio
import ipaddress
import shlex
import sys
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner
from confluent_kafka import admin
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from holdgate import AsyncClient, SessionSigner, Settings, SetupError, State, UnreachableError
from holdgate.cli import main
from holdgate.connectors.gate_folder import load_function
from holdgate.connectors.kafka.publisher import Publisher
from holdgate.infra.access import ACCESS
from holdgate.infra.jev_standin import JevStandIn
from holdgate.infra.local_kafka import LocalKafka
from holdgate.infra.processes import LOOPBACK, Child, free_port
from holdgate.infra.stage_names import STAGES
from holdgate.infra.topics import check_topics
from holdgate.schemas.jws import b64decode
from holdgate.schemas.topics import Topic
from tests.support.stack import PROCUREMENT, eventually, unique

pytestmark = pytest.mark.timeout(400)


def write_self_signed(file):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.now(UTC), timedelta(days=1)
    address = x509.IPAddress(ipaddress.ip_address(LOOPBACK))
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([address]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(secret + certificate.public_bytes(pem))


@dataclass
class Deployment:
    folder: Path
    address: str

    def env(self, part):
        return {
            "HOLDGATE_STATE": str(self.folder),
            "HOLDGATE_KEYS": str(self.folder / "keys" / part),
            "HOLDGATE_PARTITIONS": "1",
            "HOLDGATE_KAFKA": self.address,
            "HOLDGATE_KAFKA_PROTOCOL": "SASL_SSL",
            "HOLDGATE_KAFKA_MECHANISM": "PLAIN",
            "HOLDGATE_KAFKA_USER": f"actions-{part}",
            "HOLDGATE_KAFKA_PASSWORD": "kafka-secret",
            "HOLDGATE_KAFKA_CA_FILE": str(self.folder / "identity.pem"),
            "HOLDGATE_KAFKA_CERT_FILE": str(self.folder / "identity.pem"),
        }

    def settings(self, part, **changes):
        fields = {name[len("HOLDGATE_") :].lower(): v for name, v in self.env(part).items()}
        return Settings(**fields | changes)

    async def holdgate(self, *arguments, part="admin", env=None, exit_code=0):
        env = self.env(part) | (env or {})
        result = await asyncio.to_thread(
            CliRunner().invoke, main, list(map(str, arguments)), env=env
        )
        assert result.exit_code == exit_code, result.output
        return result.stdout

    async def hand_out_keys(self):
        for part in ACCESS:
            await self.holdgate("keys", "export", part, self.folder / "keys" / part)

    async def mail(self, client, to="bob@acme.example"):
        signer = SessionSigner(self.folder / "keys" / "sign-in")
        session = signer.sign(user="alice", tenant="acme", request="")
        mail = {"to": [to], "subject": unique(), "body": "a confidential body"}
        status = await client.propose("email.send", mail, session=session)
        return status, session


def apply_acls(script, bootstrap):
    """Does what kafka-acls.sh would, which the broker's own jars do not include."""
    bindings = []
    for line in script.splitlines()[1:]:
        _, principal, _, operation, resource, name, _, pattern = shlex.split(line)[3:]
        operation = operation.replace("DescribeConfigs", "describe_configs")
        resource = resource.removeprefix("--").replace("-", "_")
        bindings.append(
            admin.AclBinding(resource, name, pattern, principal, "*", operation, "allow")
        )
    client = admin.AdminClient({"bootstrap.servers": bootstrap, "enable.metrics.push": False})
    for created in client.create_acls(bindings).values():
        created.result()


@pytest.fixture(scope="module")
async def deployment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    deployment = Deployment(folder, f"{LOOPBACK}:{free_port()}")
    write_self_signed(pem := folder / "identity.pem")
    users = " ".join(f'user_actions-{part}="kafka-secret"' for part in (*ACCESS, "admin"))
    properties = {
        "listeners": f"SASL_SSL://{deployment.address}",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f"org.apache.kafka.common.security.plain.PlainLoginModule required {users};"
        ),
        "listener.name.sasl_ssl.ssl.client.auth": "required",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(pem),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": str(pem),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:actions-admin",
    }
    async with AsyncExitStack() as running:
        enter = running.enter_async_context
        kafka = await enter(LocalKafka(folder / "kafka", flush=False, properties=properties))
        await asyncio.to_thread(apply_acls, await deployment.holdgate("topics"), kafka.bootstrap)
        await deployment.holdgate("keys", "create", PROCUREMENT)
        await deployment.hand_out_keys()

        jev = await enter(JevStandIn())
        deployment.services = await enter(load_function(PROCUREMENT, "services.py:running")(folder))
        deployment.services |= {"TYPESAFE_API_KEY": "jev-secret", "TYPESAFE_BASE_URL": jev.url}
        deployment.stages, deployment.health = {}, {}
        for stage in STAGES:
            names = ("METRICS", "CONSOLE", "API")
            env = {f"HOLDGATE_{name}_ADDRESS": f"{LOOPBACK}:{free_port()}" for name in names}
            deployment.health[stage] = f"http://{env['HOLDGATE_METRICS_ADDRESS']}"
            child = deployment.stages[stage] = Child(
                stage,
                [sys.executable, "-m", "holdgate", "run", stage, PROCUREMENT],
                log=folder / f"{stage}.log",
                env=deployment.env(stage)
                | deployment.services
                | env
                | {"HOLDGATE_LOG_LEVEL": "debug"},
            )
            await child.start()
            running.push_async_callback(child.kill)
        deployment.http = await enter(httpx.AsyncClient(trust_env=False))
        for stage in STAGES:
            await eventually(lambda stage=stage: is_ready(deployment, stage), timeout=200)
        yield deployment


async def is_ready(deployment, stage):
    assert deployment.stages[stage].running, deployment.stages[stage].log_tail()
    try:
        return (await deployment.http.get(f"{deployment.health[stage]}/ready")).is_success
    except httpx.TransportError:
        return False


@pytest.fixture(scope="module")
async def agent(deployment):
    async with AsyncClient(deployment.settings("agent")) as client:
        yield client


async def test_an_action_runs_and_shows_in_the_metrics(deployment, agent):
    status, session = await deployment.mail(agent)
    assert (await agent.wait(status.id, session=session)).state == State.EXECUTED
    assert (await deployment.mail(agent, "a@other.example"))[0].state == State.PENDING_REVIEW
    metrics = (await deployment.http.get(f"{deployment.health['enforce']}/metrics")).text
    assert 'holdgate_decisions_total{reason="",state="executed"} 1.0' in metrics


async def test_an_agent_has_no_private_key_and_can_write_only_its_two_topics(deployment):
    assert not (deployment.folder / "keys" / "agent" / "private").exists()
    for topic in (Topic.ALLOWED, Topic.STATUS, Topic.LEDGER):
        async with Publisher(deployment.settings("agent")) as publisher:
            with pytest.raises(SetupError, match="Authorization"):
                await publisher.send(topic, b"{}")


@pytest.mark.parametrize(
    "flaw", [{"kafka_password": "wrong"}, {"kafka_ca_file": None}, {"kafka_cert_file": None}]
)
async def test_a_wrong_password_or_certificate_does_not_connect(deployment, flaw):
    with pytest.raises(UnreachableError, match="credentials"):
        await check_topics(deployment.settings("enrich", **flaw))


async def test_every_key_rotates_while_actions_keep_running(deployment, agent):
    held, held_session = await deployment.mail(agent, "b@other.example")
    for name in ("stage", "grant", "console", "session", "executor.default"):
        added = await deployment.holdgate("keys", "rotate", name, "--after", "6s")
    await deployment.hand_out_keys()

    loop, new_key = asyncio.get_running_loop(), added.split()[0]
    until = loop.time() + 8
    while loop.time() < until:
        status, session = await deployment.mail(agent)
        assert (await agent.wait(status.id, session=session)).state == State.EXECUTED
        await asyncio.sleep(0.2)
    assert b64decode(session.partition(".")[0]) != b64decode(held_session.partition(".")[0])
    assert (await agent.cancel(held.id, session=held_session)).state == State.CANCELLED

    listed = (await deployment.holdgate("keys", "list")).split()
    old_key = next(word for word in listed if word.startswith("executor.default:"))
    await deployment.holdgate("keys", "retire", new_key, "--unsafe-now", exit_code=1)
    await deployment.holdgate("keys", "retire", old_key, exit_code=1)
    await deployment.holdgate("keys", "retire", old_key, "--unsafe-now")
    assert old_key not in await deployment.holdgate("keys", "list")


async def test_an_operator_can_examine_and_audit_with_what_it_was_given(deployment):
    as_operator = {"part": "operator", "env": deployment.services}
    findings = await deployment.holdgate("doctor", PROCUREMENT, **as_operator)
    assert {line.split()[0] for line in findings.splitlines()} == {"ok"}
    await deployment.holdgate("audit", "verify", **as_operator)
    await deployment.holdgate("stop", "--list", **as_operator)


async def test_sigterm_drains_every_stage_and_no_log_holds_a_secret(deployment, agent):
    _, session = await deployment.mail(agent)
    await asyncio.gather(*(child.stop(grace_s=40) for child in deployment.stages.values()))
    for child in deployment.stages.values():
        log = child.log.read_text()
        assert await child.wait() == 0, log
        for secret in (session, "kafka-secret", "jev-secret", "a confidential body"):
            assert secret not in log
        assert "Authorization" not in log

    findings = await deployment.holdgate("doctor", PROCUREMENT, part="operator", exit_code=1)
    assert "fail  enforce     no worker is running" in findings
    assert "DOCUMENTS_URL" in findings
