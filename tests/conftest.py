import fcntl
import gc
import os
import signal
import sqlite3
import sys
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from tests import processes
from tests.preloaded import preloaded_python
from tests.processes import Nginx, Postgres, Server, postgres_programs, system_program
from whytree.core.kit.threads import usable_cores
from whytree.service.demo import install_demo
from whytree.service.kit.context import Context
from whytree.service.kit.database.upgrade import upgrade
from whytree.service.kit.settings import Settings

pytest.register_assert_rewrite("tests.client")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

DATABASES = ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)]
SLOW_FIXTURES = {"start_server", "postgres", "browser", "demo", "public_data", "jpmml", "old_onnx"}


def pytest_configure():
    # Unwind the fixtures when the run is told to end, so that no server outlives it.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.set_threshold(50_000)  # as in the server: at Python's 700, collections are frequent and free little


def pytest_xdist_auto_num_workers():
    """Two processes more than there are cores, so that no core idles while a test waits on a timer.

    Each process starts shared servers of its own, so more would cost more than they save.
    """
    return usable_cores() + 2


def pytest_collection_finish():
    gc.freeze()  # full collections would otherwise walk every imported module and every test


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark what `make check` leaves out, and put the tests of the shared Postgres server last.

    An idle worker polls its queue, at a fortieth of a core. So that server starts late, and in few processes.
    """
    for item in items:
        if SLOW_FIXTURES & set(item.fixturenames) or any(map(item.get_closest_marker, ("postgres", "browser"))):
            item.add_marker(pytest.mark.slow)
    items.sort(key=_uses_postgres_server)


def _uses_postgres_server(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return parameters.get("each_server") == "postgres"


_until_the_end = ExitStack()


@cache
def _preloaded_python():
    return _until_the_end.enter_context(preloaded_python())


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Choose the Python for the processes that this test starts. The core's tests start none."""
    wants_own = item.get_closest_marker("own_python") or item.nodeid.startswith("tests/core/")
    processes.python = sys.executable if wants_own or sys.platform != "linux" else _preloaded_python()


def pytest_unconfigure():
    _until_the_end.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Where every real part is installed, a test may skip only for want of public data."""
    report = yield
    if os.environ.get("WHYTREE_TEST_NO_SKIPS") and report.skipped and "public data" not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"This test may not skip here: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def public_data():
    """The path of a public data file, by name."""
    folder = os.environ.get("WHYTREE_PUBLIC_DATA")

    def path(name):
        if not (folder and Path(folder, name).exists()):
            pytest.skip(f"needs the public data file {name}; set WHYTREE_PUBLIC_DATA to its folder")
        return Path(folder, name)

    return path


@pytest.fixture(scope="session")
def postgres():
    if postgres_programs() is None:
        pytest.skip("needs Postgres's server programs (initdb, pg_ctl)")
    with Postgres() as cluster:
        yield cluster


def _new_database(request, kind, folder):
    if kind == "postgres":
        return request.getfixturevalue("postgres").new_database()
    return f"sqlite:///{folder / 'whytree.db'}"


@pytest.fixture
def sqlite_url(request, tmp_path):
    return _new_database(request, "sqlite", tmp_path)


@pytest.fixture(params=DATABASES)
def database_url(request, tmp_path):
    """An empty database of each kind."""
    return _new_database(request, request.param, tmp_path)


@pytest.fixture
def start_server(tmp_path):
    """Starts a server of the test's own: `start_server(database_url, "--no-worker", max_batch_rows=5)`."""
    with ExitStack() as stack:
        yield lambda url, *arguments, **values: stack.enter_context(Server(url, tmp_path, *arguments, **values))


@pytest.fixture
def start_nginx(tmp_path):
    """Puts nginx before a server: `start_nginx(server, https=True).client`."""
    if not (system_program("nginx") and system_program("openssl")):
        pytest.skip("needs nginx and openssl")
    with ExitStack() as stack:
        yield lambda server, **options: stack.enter_context(Nginx(server, tmp_path, **options))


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


def _shared_server(request, kind, tmp_path_factory):
    folder = tmp_path_factory.mktemp(kind)
    return Server(_new_database(request, kind, folder), folder)


@pytest.fixture(scope="session")
def sqlite_server(request, tmp_path_factory):
    with _shared_server(request, "sqlite", tmp_path_factory) as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server(request, tmp_path_factory):
    with _shared_server(request, "postgres", tmp_path_factory) as server:
        yield server


@pytest.fixture(scope="session")
def api(sqlite_server):
    """A client of a server with a worker and no keys. All tests share it, so they use names of their own."""
    return sqlite_server.client


@pytest.fixture(params=DATABASES)
def each_server(request):
    """The shared server of each database."""
    return request.getfixturevalue(f"{request.param}_server")


@pytest.fixture
def each_api(each_server):
    """As `api`, on each database."""
    return each_server.client
