"""What a scoring must not leave behind: the row of someone erased while it ran, or a copy of its rows when it dies."""

import signal
from contextlib import closing
from datetime import timedelta

import pytest
from sqlalchemy import insert, select, update

from tests.client import finish, new_name, ok, upload
from tests.processes import Worker, wait_until
from tests.service.ledger.steps import logged
from tests.service.scorings.test_erasure_and_retries import book, rows_of
from tests.traffic import small_model
from whytree.service.datasets.storage.files import new_file, sweep_files, write_file
from whytree.service.datasets.tables import file_chunks, stored_files
from whytree.service.kit.access.callers import ANONYMOUS
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import new_id, now
from whytree.service.kit.database.upgrade import upgrade
from whytree.service.kit.jobs.running import RunningJob
from whytree.service.kit.jobs.tables import jobs
from whytree.service.kit.settings import Settings
from whytree.service.kit.temporary import remove_abandoned_folders, temporary_folder
from whytree.service.scorings.job import run


@pytest.mark.parametrize("stage", ["loading", "recording", "storing"])
@pytest.mark.slow
def test_an_applicant_who_is_erased_while_a_scoring_runs_is_in_neither_its_file_nor_the_log(each_server, stage):
    api = each_server.client
    erased, other = people = [new_name(), new_name()]
    body = book(api, people) | {"record": True}

    class Interrupted(RunningJob):
        """A job that is run here, so that the erasure can come at a known point."""

        def progress(self, done, now_at):
            if now_at == stage:
                ok(api.post("/decisions/erase", json={"applicant_id": erased}))

    ctx = Context(Settings(database_url=each_server.database_url))
    with closing(ctx.db):
        # The row of a finished job, so that no worker takes it.
        first = finish(api, "/scorings", body | {"record": False})["scoring"]
        with ctx.db.write() as connection:
            row = connection.execute(select(jobs).where(jobs.c.id == first)).one()._asdict()
            row |= {"id": new_id(), "claim": "ours", "request": body}
            connection.execute(insert(jobs).values(row))
        scoring = run(ctx, Interrupted(ctx, row["id"], "ours", ANONYMOUS, body)).model_dump()

    later = finish(api, "/scorings", body)
    for each in (scoring, later):
        assert [line["applicant_id"] for line in rows_of(api, each)] == [other] * 2
        assert "2 of the 4 rows" in each["warnings"][-1]["message"]
    assert [decision["applicant_id"] for decision in logged(api, model=body["model"])] == [other] * 4


def test_no_copy_of_the_rows_outlives_a_worker_by_more_than_a_restart(
    api, sqlite_url, start_server, tmp_path, monkeypatch
):
    scratch = tmp_path / ("scratch" * 15)  # too long a path to hold a socket
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    server = start_server(sqlite_url, "--no-worker")
    exported = api.get(f"/models/{small_model(api)}/versions/1/export").content
    ok(server.client.post("/models/loans/import", content=exported), 201)
    lines = "".join(f"A-{at},{20_000 + at},rent\n" for at in range(100_000))
    dataset = upload(server.client, f"applicant_id,income,home\n{lines}".encode())
    body = {"model": "loans", "dataset": dataset["id"], "record": True, "applicant_id_column": "applicant_id"}
    ok(server.client.post("/scorings", json=body), 202)

    def copies():
        return list(scratch.glob("*/*.parquet"))

    def end_a_worker_in_the_job(how):
        with Worker(sqlite_url, tmp_path) as worker:
            wait_until(copies, "the job to begin")
            worker.process.send_signal(how)
            worker.process.wait()

    end_a_worker_in_the_job(signal.SIGTERM)
    assert copies() == []
    end_a_worker_in_the_job(signal.SIGKILL)
    server.kill()
    server.start()
    assert copies() == []


def test_a_sweep_spares_the_folders_that_are_in_use(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with temporary_folder() as folder:
        for name in (f"{folder.name}-of-a-dead-process", "whytree-of-someone-else"):
            (tmp_path / name).mkdir()
        remove_abandoned_folders()
        assert {path.name for path in tmp_path.iterdir()} == {folder.name, "whytree-of-someone-else"}


def test_a_half_stored_file_is_swept_from_the_database_once_its_writer_is_silent(sqlite_url, tmp_path):
    ctx = Context(Settings(database_url=sqlite_url))
    (path := tmp_path / "rows").write_bytes(b"rows")

    def chunks_after_a_silence_of(minutes):
        with ctx.db.write() as connection:
            connection.execute(update(stored_files).values(touched_at=now() - timedelta(minutes=minutes)))
        sweep_files(ctx)
        with ctx.db.read() as connection:
            return connection.scalars(select(file_chunks.c.data)).all()

    with closing(ctx.db):
        upgrade(ctx.db)
        with new_file(ctx) as file_id:
            write_file(ctx, file_id, path)
            assert chunks_after_a_silence_of(1) == [b"rows"]
            assert chunks_after_a_silence_of(6) == []
