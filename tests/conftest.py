import os
import signal
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from tests.processes import Nginx, Postgres, Server, postgres_programs, system_program

pytest.register_assert_rewrite("tests.client")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

DATABASES = ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)]
SLOW_FIXTURES = {"start_server", "postgres", "browser", "demo", "public_data", "jpmml", "old_onnx"}


def pytest_configure():
    # Unwind the fixtures when the run is told to end, so that no server outlives it.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """What `make check` leaves out, beside the tests that are marked by hand."""
    for item in items:
        if SLOW_FIXTURES & set(item.fixturenames) or any(map(item.get_closest_marker, ("postgres", "browser"))):
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Where every real part is installed, a test may skip only for want of public data."""
    report = yield
    if os.environ.get("WHYTREE_TEST_NO_SKIPS") and report.skipped and "public data" not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"This test may not skip here: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def public_data(pytestconfig):
    """The path of a public data file, by name."""
    folder = Path(os.environ.get("WHYTREE_PUBLIC_DATA") or pytestconfig.rootpath.parent / "shared" / "data")

    def path(name):
        if not (folder / name).exists():
            pytest.skip(f"needs the public data file {name}; set WHYTREE_PUBLIC_DATA to its folder")
        return folder / name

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
def each_api(request):
    """As `api`, on each database."""
    return request.getfixturevalue(f"{request.param}_server").client
