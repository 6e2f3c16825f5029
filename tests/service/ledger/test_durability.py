import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from types import SimpleNamespace

import httpx
import pytest

from tests.client import ok, refused
from tests.processes import run_command, wait_until
from tests.service.ledger.steps import application, batch, decide, ids, logged, review
from whytree.service.answers.batches import Batch
from whytree.service.deciding.decisions import Question, make_decisions, record_decisions
from whytree.service.deciding.schemas import Applicant
from whytree.service.examples import EXAMPLE_FEATURES
from whytree.service.imports.files import import_file
from whytree.service.kit.access.callers import ANONYMOUS
from whytree.service.kit.context import Context
from whytree.service.kit.database.upgrade import upgrade
from whytree.service.kit.errors import Unavailable
from whytree.service.kit.settings import Settings
from whytree.service.ledger.removal.erasure import erase_from_log
from whytree.service.ledger.storage import clock, records
from whytree.service.ledger.storage.retries import retry_of
from whytree.service.ledger.verification.verify import verify_log
from whytree.service.registry.cache import resolve

APPLICANT = Applicant(features=EXAMPLE_FEATURES)


def test_a_server_killed_under_load_has_lost_no_answered_decision_or_review(start_server, database_url, install):
    server = start_server(database_url, "--no-worker")
    model, answered, reviewed = install(server.client), [], []

    def ask(number):
        with suppress(httpx.TransportError):
            while True:
                if number % 4:
                    answered.append(decide(server.client, model, f"A-{number}"))
                elif number:
                    reviewed.append(ok(review(server.client, decide(server.client, model), True)))
                else:
                    answered.extend(ok(server.client.post("/predict/batch", json=batch(model, *"abc")))["results"])

    with ThreadPoolExecutor(12) as pool:
        askers = [pool.submit(ask, number) for number in range(12)]
        try:
            wait_until(lambda: len(answered) > 300 and len(reviewed) > 10, "some load")
            assert ok(server.client.get("/decisions/verify"))["valid"]
        finally:
            server.kill()
    for asker in askers:
        asker.result()

    verified = run_command(database_url, "verify")
    assert verified.returncode == 0 and "The log is valid" in verified.stdout, verified
    stored = {record["decision_id"]: record for record in logged(server.start().client)}
    assert all(stored[answer["decision_id"]].items() >= answer.items() for answer in answered)
    assert all(stored[answer["decision_id"]]["review"] == answer["review"] for answer in reviewed)


def test_a_database_that_fails_or_hangs_gives_503_and_no_decision_until_it_is_back(
    start_server, sqlite_url, install, tmp_path
):
    server = start_server(sqlite_url, "--no-worker", record_timeout_seconds=2)
    client, model = server.client, install(server.client)
    request = {"json": application(model, "Wilhelmina"), "headers": {"Idempotency-Key": "k"}}

    def refused_for_now():
        response = client.post("/predict", **request)
        assert "prediction" not in refused(response, 503) and response.headers["Retry-After"]

    with closing(sqlite3.connect(tmp_path / "whytree.db", isolation_level=None, timeout=60)) as database:
        database.execute("CREATE TRIGGER broken BEFORE INSERT ON decisions BEGIN SELECT RAISE(ABORT, 'full'); END")
        refused_for_now()
        database.execute("DROP TRIGGER broken")

        database.execute("BEGIN IMMEDIATE")
        refused_for_now()
        refused_for_now()
        assert decide(client, model, record=False)["prediction"]
        database.execute("ROLLBACK")

    wait_until(lambda: client.post("/predict", json=application(model, "other")).status_code == 200, "recovery")
    assert logged(client, applicant_id="Wilhelmina") == []
    ok(client.post("/predict", **request))
    assert ok(client.get("/decisions/verify"))["valid"] and "Wilhelmina" not in server.log.read_text()


@pytest.fixture
def ctx(sqlite_server):
    ctx = Context(Settings(database_url=sqlite_server.database_url, max_waiting_decisions=100))
    yield ctx
    ctx.db.close()


def test_overload_is_refused_at_once_and_what_was_admitted_shares_commits(api, ctx, install):
    model = install(api)

    async def flood():
        asks = [asyncio.ensure_future(make_decisions(ctx, ANONYMOUS, Question(model, [APPLICANT]))) for _ in range(150)]
        await asyncio.sleep(0)
        assert [ask.done() for ask in asks] == [False] * 100 + [True] * 50
        results = await asyncio.gather(*asks, return_exceptions=True)
        assert all(isinstance(result, Unavailable) for result in results[100:])
        await make_decisions(
            ctx, ANONYMOUS, Question(model, [APPLICANT] * 120)
        )  # alone, a batch larger than the bound is let in

    asyncio.run(flood())
    assert len(logged(api, model=model)) == 220
    with ctx.db.read() as connection:
        assert (
            connection.exec_driver_sql("SELECT count(DISTINCT block) FROM decisions WHERE model = ?", (model,)).scalar()
            < 10
        )


def test_a_caller_who_leaves_does_not_fail_those_in_the_same_commit(api, ctx, install):
    model = install(api)

    async def one_leaves():
        await make_decisions(ctx, ANONYMOUS, Question(model, [APPLICANT], record=False))
        leaver, stayer = (
            asyncio.ensure_future(make_decisions(ctx, ANONYMOUS, Question(model, [APPLICANT]))) for _ in range(2)
        )
        await asyncio.sleep(0)
        leaver.cancel()
        return await stayer

    (answer,) = asyncio.run(one_leaves())
    assert answer.decision_id in ids(logged(api, model=model))


def test_the_log_verifies_at_every_moment_while_many_write_seal_and_erase(database_url, loans_file):
    writers = [Context(Settings(database_url=database_url)) for _ in range(6)]
    upgrade(writers[0].db)
    import_file(writers[0], "loans", loans_file, ANONYMOUS)

    def write(number):
        ctx, head = writers[number], None
        for turn in range(12):
            applicants = [Applicant(applicant_id=id, features=EXAMPLE_FEATURES) for id in ("shared", str(number))]
            asyncio.run(make_decisions(ctx, ANONYMOUS, Question("loans", applicants)))
            if turn % 3 == number % 3:
                erase_from_log(ctx, "shared", ANONYMOUS)
            report = verify_log(ctx, head)  # seals, too
            assert report.valid, report.problems
            head = report.head

    with ThreadPoolExecutor(len(writers)) as pool:
        list(pool.map(write, range(len(writers))))
    erase_from_log(writers[0], "shared", ANONYMOUS)
    report = verify_log(writers[0])
    assert (report.valid, report.checked, report.erased, report.unsealed) == (True, 144, 72, 0)
    for ctx in writers:
        ctx.db.close()


def test_a_job_that_runs_twice_records_once(api, ctx, install):
    model = install(api)
    rows = ctx, ANONYMOUS, resolve(ctx, model), [None] * 700, [EXAMPLE_FEATURES] * 700
    cut_short = next(record_decisions(*rows, key_at=lambda row: f"{model}:{row}"))
    first, second = record_decisions(*rows, key_at=lambda row: f"{model}:{row}")
    assert first == cut_short and first + second == ids(logged(api, model=model))[::-1]
    assert len(first + second) == 700


def test_on_sqlite_a_batch_gives_way_only_while_single_decisions_are_coming(tmp_path, loans_file, monkeypatch):
    ctx, rests, now = Context(Settings(database_url=f"sqlite:///{tmp_path}/log.db")), [], clock.microseconds()
    upgrade(ctx.db)
    import_file(ctx, "loans", loans_file, ANONYMOUS)
    monkeypatch.setattr(records, "time", SimpleNamespace(sleep=rests.append, monotonic=lambda: 0))

    def rests_after(rows, seconds):
        monkeypatch.setattr(clock, "microseconds", lambda: now + int(seconds * 1e6))
        asyncio.run(make_decisions(ctx, ANONYMOUS, Question("loans", [APPLICANT] * rows)))
        return len(rests)

    steps = [(200, 0), (200, 0.1), (1, 0.2), (1, 0.3), (200, 0.4), (200, 1.2), (200, 1.4)]
    assert [rests_after(*step) for step in steps] == [0, 0, 0, 0, 1, 2, 2]

    # One that gives way is still stored whole or not at all, and only once.
    def fail():
        raise TimeoutError

    rests_after(1, 1.5)
    version = resolve(ctx, "loans")
    results = Batch(version, [EXAMPLE_FEATURES] * 200).results([None] * 200)
    made = list(map(records.record_maker(version, ANONYMOUS), [None] * 200, [EXAMPLE_FEATURES] * 200, results))
    submissions = [records.Submission(made, retry_of(ANONYMOUS, "key", "request"))]
    with pytest.raises(TimeoutError):
        records.append(ctx.db, submissions, before_commit=fail)
    assert [records.append(ctx.db, submissions) for _ in range(2)] == [[True], [False]]
    report = verify_log(ctx)
    assert (len(rests), report.valid, report.checked) == (5, True, 6 * 200 + 3)
    ctx.db.close()
