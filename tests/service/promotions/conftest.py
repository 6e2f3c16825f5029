from contextlib import ExitStack

import httpx
import pytest

from tests.client import new_name, ok, train, upload
from tests.processes import Server
from whytree.service.demo import synthetic_loans
from whytree.service.kit.access.callers import ANONYMOUS
from whytree.service.kit.access.keys import create_key
from whytree.service.kit.context import Context
from whytree.service.kit.database.upgrade import upgrade
from whytree.service.kit.settings import Settings
from whytree.service.promotions.control import set_control


class Bank:
    """A server with keys, and a client for each of them. A client is named for its role, with a number if need be."""

    def __init__(self, url, folder, stack):
        self.ctx = Context(Settings(database_url=url))
        upgrade(self.ctx.db)
        stack.callback(self.ctx.db.close)
        self.server = stack.enter_context(Server(url, folder))
        self.keys = {}
        self._stack = stack
        for name in ("admin", "admin2", "modeller", "modeller2", "approver", "approver2", "auditor", "scorer"):
            setattr(self, name, self.client(name, name.rstrip("2")))
        self.dataset = upload(self.admin, synthetic_loans(1500))

    def client(self, name, role, **options):
        self.keys[name] = create_key(self.ctx, name, role, ANONYMOUS, **options)
        return self.at(self.server, name)

    def at(self, server, name):
        headers = {"Authorization": f"Bearer {self.keys[name]}"}
        return self._stack.enter_context(
            httpx.Client(base_url=server.url, headers=headers, timeout=300, trust_env=False)
        )

    def train(self, client, name=None, depth=3, **options):
        options = {"favorable": "repaid", "protected": ["sex"], "params": {"max_depth": depth}} | options
        return train(client, self.dataset, "status", name or new_name(), **options)["model"]

    def model(self, approvals=1):
        """A model under control. The admin made version 1, which is live, and the modeller revised that as 2."""
        name = self.train(self.admin)
        self.revise(self.modeller, name, cutoff=0.8)
        self.control(name, approvals)
        return name

    def control(self, name, approvals):
        set_control(self.ctx, name, approvals, ANONYMOUS)

    def revise(self, client, name, number=1, **changes):
        return ok(client.post(f"/models/{name}/versions/{number}/revise", json=changes), 201)["version"]

    def propose(self, name, version=2, client=None):
        body = {"version": version, "reason": "Tighter for the winter"}
        return ok((client or self.modeller).post(f"/models/{name}/promotions", json=body), 201)

    def live(self, name):
        return ok(self.auditor.get(f"/models/{name}"))["aliases"].get("production")


@pytest.fixture(scope="session")
def bank(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bank")
    with ExitStack() as stack:
        yield Bank(f"sqlite:///{folder}/whytree.db", folder, stack)


@pytest.fixture
def own_bank(database_url, tmp_path):
    """A bank of the test's own, on each kind of database."""
    with ExitStack() as stack:
        yield Bank(database_url, tmp_path, stack)
