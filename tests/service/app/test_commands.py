import socket

import pytest

from tests.processes import free_port, run_command
from whytree import __version__

pytestmark = pytest.mark.slow


def assert_fails(run, *words):
    assert run.returncode == 1 and "Traceback" not in run.stderr, run.stderr
    for word in words:
        assert word in run.stderr, run.stderr


def test_version(sqlite_url):
    assert run_command(sqlite_url, "--version").stdout.strip() == __version__


def test_a_bad_setting_is_named(sqlite_url):
    assert_fails(run_command(sqlite_url, "migrate", max_body_bytes="lots"), "WHYTREE_MAX_BODY_BYTES", "whole number")


def test_a_misspelt_setting_gets_a_warning_and_a_new_key_names_its_database(sqlite_url):
    run = run_command(
        sqlite_url, "keys", "create", "--name", "n", "--role", "admin", idempotence_days=9, service_port=80
    )
    assert run.returncode == 0 and run.stderr.count("Warning") == 1
    assert "WHYTREE_IDEMPOTENCE_DAYS is not a setting" in run.stderr and "mean WHYTREE_IDEMPOTENCY_DAYS?" in run.stderr
    assert sqlite_url.removeprefix("sqlite:///") in run.stderr


@pytest.mark.parametrize(
    "url", ["mysql://user:hunter2@localhost/x", "sqlite://", "postgresql://u:hunter2@localhost:x/d"]
)
def test_a_bad_database_url_is_named_and_its_password_is_not_shown(url):
    run = run_command(url, "migrate")
    assert_fails(run, "WHYTREE_DATABASE_URL")
    assert "hunter2" not in run.stderr


def test_a_database_that_cannot_be_reached_is_named(tmp_path):
    assert_fails(
        run_command(f"sqlite:///{tmp_path}/absent/whytree.db", "migrate"), "absent/whytree.db", "unable to open"
    )
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        run = run_command(f"postgresql://user:hunter2@127.0.0.1:{deaf.getsockname()[1]}/whytree", "worker")
    assert_fails(run, "refused")
    assert "hunter2" not in run.stderr


def test_a_port_in_use_is_named(sqlite_url):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert_fails(run_command(sqlite_url, "serve", "--port", port), port, "--port")


def test_with_no_keys_the_server_refuses_to_listen_beyond_loopback(sqlite_url):
    run = run_command(sqlite_url, "serve", "--host", "0.0.0.0", "--port", str(free_port()))
    assert_fails(run, "whytree keys create", "WHYTREE_LISTEN_WITHOUT_KEYS")
