import hashlib
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from tests.client import finish, ok, refused, train, upload
from tests.processes import wait_until
from tests.service.datasets.saved_forms import RECORDS, TABLE, text
from whytree.service.datasets.storage.files import CHUNK_BYTES, new_file, read_chunks, write_growing_file
from whytree.service.datasets.storage.scratch import scratch_folder
from whytree.service.kit.context import Context
from whytree.service.kit.database.upgrade import upgrade
from whytree.service.kit.http.paging import cursor_after
from whytree.service.kit.settings import Settings

pytestmark = pytest.mark.slow


def test_rows_come_back_in_order_a_page_at_a_time(each_api):
    content = text(TABLE)
    response = each_api.post("/datasets", content=content, params={"name": "book"})
    dataset = ok(response, 201)
    assert (dataset["name"], dataset["sha256"]) == ("book", hashlib.sha256(content).hexdigest())
    assert ok(each_api.get(response.headers["Location"])) == dataset
    assert ok(each_api.get("/datasets"))["items"][0]["id"] == dataset["id"]
    address = f"/datasets/{dataset['id']}/rows"
    first = ok(each_api.get(address, params={"limit": 200}))
    last = ok(each_api.get(address, params={"limit": 200, "cursor": first["next"]}))
    assert first["items"] + last["items"] == RECORDS and last["next"] is None


def test_a_version_outlives_its_rows_and_says_what_needs_them(each_api):
    used, tested, spare = (upload(each_api, text(TABLE)) for _ in range(3))
    roles = {"favorable": "repaid", "protected": ["home"], "test_dataset": tested["id"]}
    version = train(each_api, used, "status", params={"max_depth": 2}, **roles)
    name = version["model"]
    address, asked = f"/models/{name}/versions/1", {"model": name, "features": RECORDS[0]}
    before = ok(each_api.post("/explain", json=asked))
    scoring = finish(each_api, "/scorings", {"model": name, "dataset": spare["id"]})
    for dataset in (tested, used, spare):
        assert each_api.delete(f"/datasets/{dataset['id']}").status_code == 204
        for request in (each_api.get, each_api.delete):
            refused(request(f"/datasets/{dataset['id']}"), 404, dataset["id"])
        assert version["has_rows"] and ok(each_api.get(address)) == version | {"has_rows": False}
        refused(each_api.get(f"{address}/nodes/0/splits"), 409, "deleted")
        refused(each_api.post("/audits", json={"model": name}), 422, "deleted", "recorded decisions")
        refused(each_api.post("/alternatives", json={"model": name, "attribute": "home"}), 409, "deleted")
    assert ok(each_api.get(f"/models/{name}/versions"))["items"][0]["imported"] is False
    assert ok(each_api.post("/explain", json=asked))["reasons"] == before["reasons"]
    assert ok(each_api.get(f"/decisions/{before['decision_id']}"))["path"] == before["path"]
    assert len(each_api.get(scoring["download"]).text.splitlines()) == len(TABLE)


def test_a_data_set_is_kept_while_a_job_waits_for_it(start_server, database_url):
    api = start_server(database_url, "--no-worker").client
    id = upload(api, text(TABLE))["id"]
    job = ok(api.post("/train", json={"model": "waiting", "dataset": id, "target": "status"}), 202)
    refused(api.delete(f"/datasets/{id}"), 409, "job")
    assert api.post(f"/jobs/{job['id']}/cancel").is_success
    assert api.delete(f"/datasets/{id}").status_code == 204


def test_a_file_of_many_chunks_is_stored_exactly_while_decisions_go_on(each_api):
    model = train(each_api, upload(each_api, "a,y\n1,no\n2,no\n3,yes\n4,yes\n"), "y", params={}, test_fraction=0)
    rng = random.Random(0)
    rows = [[rng.random(), rng.gauss(0, 1e9), rng.randrange(10**12)] for _ in range(3 * CHUNK_BYTES // 24)]
    decisions = 0
    with ThreadPoolExecutor() as pool:
        uploading = pool.submit(upload, each_api, text([["share", "sum", "count"], *rows]))
        while not uploading.done():
            ok(each_api.post("/predict", json={"model": model["model"], "features": {"a": 1}}))
            decisions += 1
    assert decisions > 5 and uploading.result()["rows"] == len(rows)
    for start in (0, 122_870, len(rows) - 20):  # the second page spans two row groups
        paging = {"cursor": cursor_after(start), "limit": 20}
        page = ok(each_api.get(f"/datasets/{uploading.result()['id']}/rows", params=paging))
        assert [list(row.values()) for row in page["items"]] == rows[start : start + 20]


@pytest.mark.parametrize("final_chunks", [0.5, 3.5, 5])
def test_what_is_stored_is_the_finished_file_though_it_had_a_hole_or_was_longer(sqlite_url, tmp_path, final_chunks):
    content = random.Random(0).randbytes(5 * CHUNK_BYTES)
    with_hole = content[: CHUNK_BYTES + 100] + bytes(23) + content[CHUNK_BYTES + 123 : 5 * CHUNK_BYTES - 1]
    finished = content[: int(final_chunks * CHUNK_BYTES)]
    path = tmp_path / "cells"
    states = [with_hole, with_hole]

    def is_growing():
        state = states.pop() if states else finished
        path.write_bytes(state)
        return state is not finished

    ctx = Context(Settings(database_url=sqlite_url))
    upgrade(ctx.db)
    with closing(ctx.db), new_file(ctx) as file_id:
        write_growing_file(ctx, file_id, path, is_growing)
        stored = b"".join(chunk for _, chunk in read_chunks(ctx, file_id))
    assert hashlib.sha256(stored).digest() == hashlib.sha256(finished).digest()


def test_a_large_file_that_proves_untidy_late_is_stored_afresh(api):
    rng = random.Random(1)
    rows = [[rng.random() for _ in range(4)] for _ in range(130_000)]
    content = text([list("abcd"), *rows[:-100], [], *rows[-100:]])
    dataset = upload(api, content)
    assert dataset["sha256"] == hashlib.sha256(content).hexdigest()
    for start in (0, len(rows) - 50):
        page = ok(api.get(f"/datasets/{dataset['id']}/rows", params={"cursor": cursor_after(start)}))
        assert [list(row.values()) for row in page["items"]] == rows[start : start + 50]


def test_a_scratch_folder_is_gone_at_once_and_its_large_files_are_soon_let_go():
    count_open = psutil.Process().num_fds
    before = count_open()
    with scratch_folder() as folder, (folder / "large").open("wb") as file:
        file.truncate(2**27)
    assert not folder.exists()
    wait_until(lambda: count_open() <= before, "the file to be closed")


@pytest.mark.parametrize("late", ["", " ", "NA", "NaN", "nan", "inf", "-Infinity", "1e999", "+-1", "1_0", "x", "+2.5"])
def test_a_late_cell_among_plain_decimals_is_read_as_an_early_one_is(api, late):
    rows = [[f"{row / 7:.5f}", row % 2] for row in range(1500)]

    def read(table, row):
        answer = api.post("/datasets", content=text([["a", "y"], *table])).json()
        if "id" not in answer:
            return answer["code"]
        page = ok(api.get(f"/datasets/{answer['id']}/rows", params={"cursor": cursor_after(row), "limit": 1}))
        return answer["columns"][0], page["items"]

    assert read([*rows[:-50], [late, 1], *rows[-50:]], 1450) == read([*rows[:50], [late, 1], *rows[50:]], 50)


def test_a_column_of_plain_decimals_can_name_the_applicants(api):
    dataset = upload(api, text([["ref", "a", "y"], *([row + 0.25, row % 5, row % 2] for row in range(100))]))
    model = train(api, dataset, "y", params={"max_depth": 1}, features=["a"])["model"]
    body = {"model": model, "dataset": dataset["id"], "record": True, "applicant_id_column": "ref"}
    finish(api, "/scorings", body)
    assert len(ok(api.get("/decisions", params={"model": model, "applicant_id": "7.25"}))["items"]) == 1
