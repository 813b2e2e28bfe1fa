import pytest

from holdgate.connectors import health
from holdgate.connectors.listening import listen
from holdgate.schemas.errors import SetupError


def test_an_address_with_no_host_is_loopback():
    with listen(":0") as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


@pytest.mark.parametrize("address", ["127.0.0.1:99999", "127.0.0.1:http", "127.0.0.1"])
async def test_an_address_with_no_valid_port_is_refused(address):
    with pytest.raises(SetupError, match=f"cannot listen on {address}"):
        async with health.serving(address, lambda: True):
            pass
