import fcntl
import io
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from tests.client import new_name, ok, train, upload
from whytree.service.demo import install_demo, later_loans, synthetic_loans
from whytree.service.kit.context import Context
from whytree.service.kit.database.upgrade import upgrade
from whytree.service.kit.settings import Settings


@pytest.fixture(scope="session")
def copy_of_demo(tmp_path_factory, worker_id):
    """Gives the URL of a new SQLite database that holds the demo, which is trained only once."""
    own = tmp_path_factory.getbasetemp()
    shared = own if worker_id == "master" else own.parent  # by all of this run's processes
    original = shared / "demo.db"
    with (shared / "demo.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        ctx = Context(Settings(database_url=f"sqlite:///{original}"))
        upgrade(ctx.db)
        install_demo(ctx)  # which does nothing if it is there
        ctx.db.close()

    def copy():
        path = tmp_path_factory.mktemp("demo") / "whytree.db"
        with closing(sqlite3.connect(original)) as source, closing(sqlite3.connect(path)) as target:
            source.backup(target)
        return f"sqlite:///{path}"

    return copy


@pytest.fixture(scope="session")
def loans_data(api):
    return upload(api, synthetic_loans(2000))


@pytest.fixture(scope="session")
def dated_loans(api):
    """A data set with the column `applied_on`, and its rows as a frame."""
    content = later_loans(6000)
    return upload(api, content), pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False)


@pytest.fixture(scope="session")
def loans_file(api, loans_data):
    """An exported version, so that servers with no worker can have a model."""
    name = new_name()
    train(api, loans_data, "status", name, favorable="repaid", protected=["sex", "age"], params={"max_depth": 5})
    return api.get(f"/models/{name}/versions/1/export").content


@pytest.fixture(scope="session")
def install(loans_file):
    """Gives a server the loans model, and returns its name."""

    def install(client, name=None):
        name = name or new_name()
        ok(client.post(f"/models/{name}/import", content=loans_file), 201)
        return name

    return install
