import ipaddress
import time
from datetime import UTC, datetime, timedelta

import pytest
from confluent_kafka import admin as acls
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from holdgate.connectors.kafka.connection import connection_options
from holdgate.infra.local_kafka import LocalKafka
from holdgate.infra.processes import LOOPBACK, free_port
from holdgate.infra.topics import check_topics, create_topics
from holdgate.schemas.errors import SetupError, UnreachableError
from holdgate.schemas.settings import Settings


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


def allow(bootstrap, user, operation):
    client = acls.AdminClient({"bootstrap.servers": bootstrap, "enable.metrics.push": False})
    fields = ("topic", "actions.", "prefixed", f"User:{user}", "*", operation, "allow")
    rule = acls.AclBinding(*fields)
    client.create_acls([rule])[rule].result()
    while not client.describe_acls(acls.AclBindingFilter(*fields)).result():
        time.sleep(0.01)


def test_the_local_stack_is_used_unless_a_cluster_is_set(tmp_path):
    (tmp_path / "endpoints.json").write_text('{"kafka": "127.0.0.1:1", "console": "x"}')
    local, chosen = Settings(state=tmp_path), Settings(state=tmp_path, kafka="127.0.0.1:2")
    assert connection_options(local)["bootstrap_servers"] == "127.0.0.1:1"
    assert connection_options(chosen)["bootstrap_servers"] == "127.0.0.1:2"


@pytest.mark.parametrize("content", [None, "", "{}", "[]"])
def test_with_no_address_the_error_says_what_to_do(tmp_path, content):
    if content is not None:
        (tmp_path / "endpoints.json").write_text(content)
    with pytest.raises(UnreachableError, match=r"holdgate up.*HOLDGATE_KAFKA"):
        connection_options(Settings(state=tmp_path))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"kafka_protocol": "SASL_SSL", "kafka_user": "gate"}, "HOLDGATE_KAFKA_PASSWORD"),
        ({"kafka_protocol": "SSL", "kafka_ca_file": "absent.pem"}, "absent.pem"),
        ({"kafka_ca_file": "ca.pem"}, "does not use TLS"),
        ({"kafka_password": "secret"}, "does not sign in"),
    ],
)
def test_security_settings_that_would_not_take_effect_are_refused(fields, cause):
    with pytest.raises(SetupError, match=cause):
        connection_options(Settings(kafka="127.0.0.1:1", **fields))


async def test_a_broker_with_mutual_tls_sasl_and_acls(tmp_path):
    pem = tmp_path / "identity.pem"
    write_self_signed(pem)
    address = f"{LOOPBACK}:{free_port()}"
    properties = {
        "listeners": f"SASL_SSL://{address}",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            "org.apache.kafka.common.security.plain.PlainLoginModule required "
            'user_admin="secret" user_guest="secret";'
        ),
        "listener.name.sasl_ssl.ssl.client.auth": "required",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(pem),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": str(pem),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:admin",
    }
    admin = {
        "kafka": address,
        "kafka_protocol": "SASL_SSL",
        "kafka_mechanism": "PLAIN",
        "kafka_user": "admin",
        "kafka_password": "secret",
        "kafka_ca_file": pem,
        "kafka_cert_file": pem,
    }
    async with LocalKafka(tmp_path / "kafka", flush=False, properties=properties) as cluster:
        await create_topics(Settings(**admin))
        assert await check_topics(Settings(**admin)) == 4
        guest = Settings(**admin | {"kafka_user": "guest"})
        with pytest.raises(SetupError, match="Describe permission"):
            await check_topics(guest)
        allow(cluster.bootstrap, "guest", "describe")
        with pytest.raises(SetupError, match="DescribeConfigs permission"):
            await check_topics(guest)
        allow(cluster.bootstrap, "guest", "describe_configs")
        assert await check_topics(guest) == 4
        for flaw in ({"kafka_password": "no"}, {"kafka_ca_file": None}, {"kafka_cert_file": None}):
            with pytest.raises(UnreachableError, match="credentials"):
                await check_topics(Settings(**admin | flaw))
