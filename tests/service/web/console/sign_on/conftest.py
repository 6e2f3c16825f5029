import pytest

from tests import sign_on
from tests.processes import Server
from whytree.service.kit.access.callers import ANONYMOUS
from whytree.service.kit.access.keys import create_key
from whytree.service.kit.context import Context
from whytree.service.kit.settings import Settings


@pytest.fixture(scope="package")
def running_provider(tmp_path_factory):
    if not sign_on.is_installed():
        pytest.skip("needs Node.js, and `npm ci --prefix tests/provider`")
    with sign_on.Provider(tmp_path_factory.mktemp("provider")) as provider:
        yield provider


@pytest.fixture
def provider(running_provider):
    yield running_provider
    running_provider.misbehave()


@pytest.fixture(scope="package")
def office(running_provider, copy_of_demo, tmp_path_factory):
    """A server with the demo, sign-on and no worker. Its `client` has an admin's key."""
    settings = running_provider.settings | {"log_level": "debug"}
    with Server(copy_of_demo(), tmp_path_factory.mktemp("office"), "--no-worker", **settings) as server:
        server.ctx = Context(Settings(database_url=server.database_url))
        server.key = create_key(server.ctx, "operator", "admin", ANONYMOUS)
        server.client.headers["Authorization"] = f"Bearer {server.key}"
        yield server
        server.ctx.db.close()
    assert running_provider.secret not in server.log.read_text()


@pytest.fixture
def signed_in(provider, office, visitor):
    """Gives a client that has signed in at the office as an account."""

    def sign_in(subject):
        client = visitor(office)
        response = provider.sign_in(client, subject)
        assert response.status_code == 303, response.text
        return client

    return sign_in
