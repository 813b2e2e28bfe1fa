import pytest

from holdgate.connectors.kafka.connection import connection_options
from holdgate.schemas.errors import SetupError, UnreachableError
from holdgate.schemas.settings import Settings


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
