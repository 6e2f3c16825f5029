"""Jobs, with real workers that hang, die and are killed."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import psutil
import pytest
from pydantic import BaseModel

from tests.client import finish, new_name, ok, refused
from tests.processes import Server, Worker, wait_until
from tests.traffic import FEATURES, training_body
from whytree.service.kit.access.callers import ANONYMOUS
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import Database, now
from whytree.service.kit.database.upgrade import upgrade
from whytree.service.kit.jobs import queue
from whytree.service.kit.jobs.tables import jobs
from whytree.service.kit.settings import Settings

pytestmark = pytest.mark.slow
MISBEHAVING = Path(__file__).with_name("misbehaving_worker.py")


@pytest.fixture(scope="module")
def idle_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    with Server(f"sqlite:///{folder}/whytree.db", folder, "--no-worker") as server:
        yield server


@pytest.fixture(scope="module")
def unruly(tmp_path_factory):
    """A server and its one misbehaving worker, which runs one training at a time."""
    folder = tmp_path_factory.mktemp("unruly")
    url = f"sqlite:///{folder}/whytree.db"
    with Worker(url, folder, MISBEHAVING, concurrent_jobs=1) as worker, Server(url, folder, "--no-worker") as server:
        yield server.client, worker


@pytest.fixture
def start_worker(tmp_path):
    with ExitStack() as stack:
        yield lambda url, *script, **values: stack.enter_context(Worker(url, tmp_path, *script, **values))


def start(api, model):
    return ok(api.post("/train", json=training_body(api, model)), 202)


def reread(api, job, **query):
    return ok(api.get(f"/jobs/{job['id']}", params=query))


def reach_stage(api, job, stage):
    return wait_until(lambda: (now := reread(api, job))["stage"] == stage and now, f"the stage {stage}")


def versions(api, model):
    return [version["version"] for version in ok(api.get(f"/models/{model}/versions"))["items"]]


def test_a_job_with_no_worker_stays_queued_and_holds_its_data_set_until_cancelled(idle_server):
    api = idle_server.client
    body = training_body(api, new_name())
    response = api.post("/train", json=body, params={"wait": 0.2})
    job = ok(response, 202)
    assert ok(api.get(response.headers["location"]))["status"] == "queued"
    assert job["id"] in [item["id"] for item in ok(api.get("/jobs?status=queued&kind=train"))["items"]]
    assert ok(api.get("/jobs?kind=audit"))["items"] == []
    refused(api.delete(f"/datasets/{body['dataset']}"), 409)
    for _ in range(2):
        assert ok(api.post(f"/jobs/{job['id']}/cancel"))["status"] == "cancelled"
    assert [event["subject"] for event in ok(api.get("/events?action=job_cancelled"))["items"]] == [job["id"]]
    assert api.delete(f"/datasets/{body['dataset']}").is_success
    refused(api.get("/jobs/nothing"), 404, "nothing")


def test_a_cancel_stops_a_running_job_and_frees_the_worker(unruly):
    api, _ = unruly
    hanging = start(api, "hangs")
    assert reach_stage(api, hanging, "hanging")["progress"] == 0.5
    waiting = start(api, new_name())
    ok(api.post(f"/jobs/{hanging['id']}/cancel"))
    assert reread(api, waiting, wait=300)["status"] == "succeeded"
    assert reread(api, hanging)["status"] == "cancelled"
    refused(api.post(f"/jobs/{waiting['id']}/cancel"), 409, "succeeded")


def test_a_cancelled_job_stores_no_version_even_if_it_runs_on(unruly):
    api, _ = unruly
    job = start(api, "deaf")
    reach_stage(api, job, "hanging")
    ok(api.post(f"/jobs/{job['id']}/cancel"))
    finish(api, "/train", training_body(api, new_name()))  # runs after it
    refused(api.get("/models/deaf"), 404)


def test_compiling_shows_as_the_stage(unruly):
    api, _ = unruly
    job = start(api, "compiles")
    reach_stage(api, job, "compiling")
    ok(api.post(f"/jobs/{job['id']}/cancel"))


def test_an_unexpected_error_fails_the_job_and_its_message_is_not_shown_or_logged(unruly):
    api, worker = unruly
    job = reread(api, start(api, "raises"), wait=300)
    assert (job["status"], job["error"]["code"]) == ("failed", "internal_error")
    log = worker.log.read_text()
    assert job["id"] in log and "KeyError" in log
    assert "secret" not in log + job["error"]["detail"]


def test_a_job_that_never_ends_is_stopped_at_the_time_limit(idle_server, start_worker):
    start_worker(idle_server.database_url, MISBEHAVING, job_timeout_seconds=0.5)
    job = reread(idle_server.client, start(idle_server.client, "hangs-for-ever"), wait=120)
    assert (job["status"], job["error"]["code"]) == ("failed", "job_timeout")


def test_a_killed_workers_job_is_finished_by_another_and_yields_one_version(database_url, start_server, start_worker):
    first = start_worker(database_url, MISBEHAVING)
    api = start_server(database_url, "--no-worker").client
    halfway = start(api, "hangs")
    reach_stage(api, halfway, "hanging")
    stored = start(api, "publishes-then-dies")
    assert first.process.wait(300) == -signal.SIGKILL
    assert versions(api, "publishes-then-dies") == [1]
    died = time.monotonic()
    start_worker(database_url, worker_timeout_seconds=2)
    for job, model in [(halfway, "hangs"), (stored, "publishes-then-dies")]:
        ended = reread(api, job, wait=300)
        assert (ended["status"], ended["attempts"], ended["result"]["version"]) == ("succeeded", 2, 1)
        assert versions(api, model) == [1]
    assert time.monotonic() - died < 60


def test_a_job_that_keeps_killing_its_worker_fails_with_a_reason(sqlite_url, start_server, start_worker):
    api = start_server(sqlite_url, "--no-worker").client
    job = start(api, "kills")
    for _ in range(3):
        assert start_worker(sqlite_url, MISBEHAVING, worker_timeout_seconds=1).process.wait(120) == -signal.SIGKILL
    survivor = start_worker(sqlite_url, MISBEHAVING, worker_timeout_seconds=1)
    ended = reread(api, job, wait=120)
    assert (ended["status"], ended["attempts"], ended["error"]["code"]) == ("failed", 3, "worker_lost")
    assert "memory" in ended["error"]["detail"]
    assert survivor.process.poll() is None
    refused(api.get("/models/kills"), 404)


def test_a_worker_that_is_told_to_stop_hands_its_job_back_at_no_cost(idle_server, start_worker):
    api, url = idle_server.client, idle_server.database_url
    first = start_worker(url, MISBEHAVING)
    job = start(api, "hangs-until-deployment")
    reach_stage(api, job, "hanging")
    first.process.terminate()
    assert first.process.wait(60) == 0
    assert reread(api, job)["status"] == "queued"
    start_worker(url, worker_timeout_seconds=10)
    ended = reread(api, job, wait=300)
    assert (ended["status"], ended["attempts"]) == ("succeeded", 1)


@pytest.mark.own_python
def test_a_job_ends_once_though_its_worker_was_cut_off_and_came_back(database_url, start_server, start_worker):
    api = start_server(database_url, "--no-worker").client
    first = start_worker(database_url, MISBEHAVING, worker_timeout_seconds=2)
    job = start(api, "cut-off")
    reach_stage(api, job, "hanging")
    db = Database(database_url)
    with db.write():  # on SQLite, a frozen process would keep the one write lock
        first.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: psutil.Process(first.process.pid).status() == psutil.STATUS_STOPPED, "it to freeze")
    db.close()
    second = start_worker(database_url, MISBEHAVING, worker_timeout_seconds=2)
    wait_until(lambda: reread(api, job)["attempts"] == 2, "another worker to take the job")
    first.process.send_signal(signal.SIGCONT)
    wait_until(lambda: "a job was interrupted" in first.log.read_text(), "the first worker to come back")
    assert reread(api, job, wait=1)["attempts"] == 2, "it must not take the job back"
    for worker in (first, second):
        worker.process.terminate()
        worker.process.wait(60)
    start_worker(database_url, worker_timeout_seconds=2)
    assert reread(api, job, wait=60)["status"] == "succeeded"
    assert versions(api, "cut-off") == [1]


@pytest.mark.parametrize("status", ["SUCCESS", "PENDING"])
def test_a_job_that_the_queue_has_lost_is_delivered_again(sqlite_url, start_server, start_worker, status):
    """What a broken connection leaves: a workflow that ended without its job, or was taken and never begun."""
    api, db = start_server(sqlite_url, "--no-worker").client, Database(sqlite_url)
    job = start(api, "stranded")
    with db.write() as connection:  # out of the worker's sight until it has started
        connection.exec_driver_sql("UPDATE jobs SET status = 'cancelled'")
        connection.exec_driver_sql("UPDATE workflow_status SET status = 'SUCCESS'")
    worker = start_worker(sqlite_url, worker_timeout_seconds=1)
    wait_until(lambda: "started" in worker.log.read_text(), "the worker")
    with db.write() as connection:
        connection.exec_driver_sql("UPDATE jobs SET status = 'queued'")
        connection.exec_driver_sql(
            "UPDATE workflow_status SET status = ?, executor_id = (SELECT id FROM workers)", (status,)
        )
    db.close()
    ended = reread(api, job, wait=60)
    assert (ended["status"], ended["attempts"], versions(api, "stranded")) == ("succeeded", 1, [1])


@pytest.mark.own_python
def test_serve_restarts_its_worker(sqlite_url, start_server):
    server = start_server(sqlite_url)
    (worker,) = psutil.Process(server.process.pid).children()
    worker.kill()
    assert finish(server.client, "/train", training_body(server.client, "loans"))["version"] == 1
    (successor,) = [child for child in psutil.Process(server.process.pid).children() if "worker" in child.cmdline()]
    assert successor.pid != worker.pid


def test_trainings_of_one_model_at_once_get_distinct_versions_of_the_same_tree(each_api):
    body = training_body(each_api, new_name())
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: finish(each_api, "/train", body), range(6)))
    assert sorted(result["version"] for result in results) == [1, 2, 3, 4, 5, 6]
    stored = ok(each_api.get(f"/models/{body['model']}/versions"))["items"]
    assert len({version["fingerprint"] for version in stored}) == 1


def test_whoever_waited_for_a_promotion_gets_the_new_version_at_once(api):
    body = training_body(api, new_name()) | {"promote": True}
    applicant = {"model": body["model"], "features": FEATURES, "record": False}
    for version in range(1, 5):  # each decision makes the server remember the alias for the next round
        assert finish(api, "/train", body)["version"] == version
        assert ok(api.post("/predict", json=applicant))["version"] == version


def test_a_full_queue_refuses_more(sqlite_url, start_server):
    api = start_server(sqlite_url, "--no-worker", max_queued_jobs=1).client
    start(api, "first")
    response = api.post("/train", json=training_body(api, "second"))
    refused(response, 503, "another worker")
    assert response.headers["retry-after"]
    ok(api.get("/health/ready"))


def test_without_duplicates_one_request_sent_many_times_at_once_is_one_job(database_url):
    class Asked(BaseModel):
        model: str

    ctx = Context(Settings(database_url=database_url))
    upgrade(ctx.db)

    def click(model):
        with queue.without_duplicates():
            return queue.submit(ctx, "train", Asked(model=model), ANONYMOUS).id

    with ThreadPoolExecutor(6) as pool:
        started = list(pool.map(click, "ababab"))
    ctx.db.close()
    assert started == started[:2] * 3 and started[0] != started[1]


def test_a_second_click_that_waited_for_a_helper_finds_the_job_that_has_since_ended(sqlite_url):
    class Asked(BaseModel):
        model: str

    ctx = Context(Settings(database_url=sqlite_url))
    upgrade(ctx.db)

    def click(asked_at):
        with queue.without_duplicates(asked_at):
            return queue.submit(ctx, "train", Asked(model="a"), ANONYMOUS).id

    clicked = now() - timedelta(seconds=10)
    first = click(clicked)
    with ctx.db.write() as connection:
        connection.execute(jobs.update().values(status="succeeded", created_at=clicked))
    assert click(clicked) == first != click(now())
    ctx.db.close()
