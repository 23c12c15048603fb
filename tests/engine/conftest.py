import pytest

from tests.engine.proxy import Proxy


@pytest.fixture
def proxy():
    proxy = Proxy()
    yield proxy
    proxy.close()
