import random
import signal
from contextlib import closing

import pytest

from servedby.demo.provider import loopback_tls
from servedby.store import Store
from tests.support.postgres import Postgres
from tests.support.product import Installation
from tests.support.upstream import Upstream


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A shell's background job ignores Ctrl-C, and so would every program that a test starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def seeded(request):
    """The fakes draw their own seeds from it, as do commands that run inside the test."""
    random.seed(request.node.nodeid)


@pytest.fixture
def installation(tmp_path):
    with closing(Installation(tmp_path)) as installation:
        yield installation


@pytest.fixture
def store(installation):
    installation.data_dir.mkdir(exist_ok=True)
    with closing(Store(installation.data_dir / "servedby.db")) as store:
        yield store


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(scope="session")
def upstream_tls(tmp_path_factory):
    return loopback_tls(tmp_path_factory.mktemp("upstream"))


@pytest.fixture
def upstream_ca(upstream_tls):
    return upstream_tls[1]


@pytest.fixture
def upstream(upstream_tls):
    with closing(Upstream(upstream_tls[0])) as upstream:
        yield upstream


@pytest.fixture
def plain_upstream():
    with closing(Upstream()) as upstream:
        yield upstream


@pytest.fixture
def watching(upstream, upstream_ca):
    """The flags that make a proxy observe `upstream`."""
    return ["--watch", upstream.host, "--upstream-ca", str(upstream_ca)]


@pytest.fixture
def proxy(installation, watching):
    return installation.serve(*watching, "--log-exchanges")
