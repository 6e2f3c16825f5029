"""Servers and workers that share one Postgres and nothing else."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.client import finish, new_name, ok
from tests.processes import Server, Worker, wait_until
from tests.traffic import FEATURES, Traffic, recorded_ids, small_model, training_body
from whytree.service.kit.access.callers import ANONYMOUS
from whytree.service.kit.access.keys import create_key, revoke_key
from whytree.service.kit.context import Context
from whytree.service.kit.settings import Settings

pytestmark = pytest.mark.postgres


@pytest.fixture(scope="module")
def servers(postgres, tmp_path_factory):
    """Two servers, one with two processes, and two workers. All start at once on an empty database."""
    url = postgres.new_database()
    folder = tmp_path_factory.mktemp
    pair = [Server(url, folder("a"), "--no-worker", "--processes", "2"), Server(url, folder("b"), "--no-worker")]
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(url, folder("worker"))) for _ in range(2)]
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(stack.enter_context, pair))
        wait_until(lambda: total(pair[1], "whytree_workers") == 2, "both workers")
        yield pair
        assert [worker.process.poll() for worker in workers] == [None, None]


def total(server, name, **labels):
    families = text_string_to_metric_families(httpx.get(f"{server.url}/metrics", trust_env=False).text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def anew(server, method, path, **arguments):
    """Requests on connections of their own, so that they spread over the server's processes."""
    headers = {"Connection": "close", **arguments.pop("headers", {})}
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda _: server.client.request(method, path, headers=headers, **arguments), range(24)))


def test_trainings_on_several_workers_get_distinct_versions(servers):
    body = training_body(servers[0].client, new_name())
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda server: finish(server.client, "/train", body), servers * 4))
    assert sorted(result["version"] for result in results) == list(range(1, 9))
    assert total(servers[0], "whytree_jobs", kind="train", status="succeeded") >= 8


def test_the_console_draws_on_a_server_with_several_processes(servers):
    model = finish(servers[0].client, "/train", training_body(servers[0].client, new_name()))["model"]
    assert servers[0].client.get(f"/console/models/{model}/versions/1").status_code == 200


def test_the_log_verifies_with_many_writers_and_metrics_add_up_across_processes(servers):
    first, second = servers
    model = small_model(first.client)
    with Traffic([first.port, second.port], model, clients=6) as traffic:
        traffic.wait_for(600)
    assert not traffic.refusals
    assert recorded_ids(second.client, model) == set(traffic.answered)
    verification = ok(first.client.get("/decisions/verify"))
    assert verification["valid"] and verification["checked"] >= len(traffic.answered), verification

    def counted(name, **labels):
        return sum(total(server, name, **labels) for server in servers)

    answered = len(traffic.answered)
    wait_until(lambda: counted("whytree_decisions_total", model=model, version="1") == answered, "the counts", 20)
    assert counted("whytree_requests_total", route="/predict", status="200") == answered
    assert counted("whytree_request_duration_seconds_bucket", route="/predict", le="+Inf") == answered
    assert counted("whytree_request_duration_seconds_sum", route="/predict") > 0


def test_an_alias_change_reaches_every_process_within_two_seconds(servers):
    first, second = servers
    model = small_model(second.client)
    small_model(second.client, model)
    body = {"model": model, "features": FEATURES, "record": False}
    assert {ok(response)["version"] for response in anew(first, "POST", "/predict", json=body)} == {1}
    ok(second.client.put(f"/models/{model}/aliases/production", json={"version": 2}))
    time.sleep(2)
    assert {ok(response)["version"] for response in anew(first, "POST", "/predict", json=body)} == {2}


def test_key_changes_reach_every_process_within_two_seconds(postgres, start_server):
    url = postgres.new_database()
    server = start_server(url, "--no-worker", "--processes", "2")

    def statuses(**headers):
        return {response.status_code for response in anew(server, "GET", "/jobs", headers=headers)}

    assert statuses() == {200}
    ctx = Context(Settings(database_url=url))
    key = create_key(ctx, "only", "admin", ANONYMOUS)
    time.sleep(2)
    assert (statuses(), statuses(Authorization=f"Bearer {key}")) == ({401}, {200})
    revoke_key(ctx, "only", ANONYMOUS)
    ctx.db.close()
    time.sleep(2)
    assert (statuses(), statuses(Authorization=f"Bearer {key}")) == ({401}, {401})
