"""Correcting a guess about a file, and deleting a data set."""

from tests.client import finish, new_name, ok, train, upload
from tests.service.web.console.pages import Page, crawl
from whytree.service.demo import synthetic_loans

CALLS = b"pdays,paid\n" + b"999,yes\n4,no\n" * 20


def corrected(client, dataset, marker, content=CALLS):
    sent = {"files": {"file": ("other.csv", content)}, "data": {"name": dataset["name"], "missing_in": marker}}
    return client.post(f"/console/datasets/{dataset['id']}", **sent, follow_redirects=True)


def test_a_corrected_data_set_says_so_wherever_it_is_listed(demo, visitor):
    client, first = visitor(demo), upload(demo.client, CALLS, "calls.csv")
    page = Page(corrected(client, first, "pdays = 999"))
    second = ok(demo.client.get(page.address.removeprefix("/console")))
    assert second["columns"][0]["missing"] == 20 and f"/console/datasets/{first['id']}" in page.links
    lists = ("/console/datasets", "/console/train", "/console/import", f"{page.address}/train")
    for text in (page.text, *(Page(client.get(address)).text for address in lists)):
        assert f"corrected: {second['corrections'][0]}" in text


def test_a_correction_that_matches_no_cell_is_warned_of_and_another_file_is_refused(demo, visitor):
    client, first = visitor(demo), upload(demo.client, CALLS, "calls.csv")
    assert "so it changed nothing" in Page(corrected(client, first, "pdays=9999")).text
    refused = Page(corrected(client, first, "pdays=999", CALLS + b"5,no\n"), 422)
    assert "This is not the file" in refused.text and refused.field("file")["aria-invalid"]


def test_a_refused_deletion_links_to_the_job_in_its_way(sqlite_url, start_server, visitor):
    server = start_server(sqlite_url, "--no-worker")
    dataset = upload(server.client, CALLS, "calls.csv")
    job = ok(server.client.post("/train", json={"model": "calls", "dataset": dataset["id"], "target": "paid"}), 202)
    page = Page(visitor(server).post(f"/console/datasets/{dataset['id']}/delete"), 409)
    assert "Training calls" in page.text and f"/console/jobs/{job['id']}" in page.links
    assert dataset["id"] not in page.text


def test_a_version_whose_rows_are_deleted_keeps_its_pages_and_says_what_needs_them(demo, visitor):
    client, dataset, name = visitor(demo), upload(demo.client, synthetic_loans(400)), new_name()
    train(demo.client, dataset, "status", name, favorable="repaid", protected=["sex"], params={"max_depth": 1})
    audit, own = finish(demo.client, "/audits", {"model": name})["audit"], f"/console/models/{name}/versions/1"
    deletion = f"/console/datasets/{dataset['id']}/delete"
    assert own in Page(client.get(deletion)).links and client.post(deletion).status_code == 303
    pages = {page.address: page.text for _, page in crawl(client, own, lambda link: own in link, alike=1) if page}
    assert "Its rows have been deleted" in pages[own] and "Dots are" not in pages[f"{own}/regions"]
    assert "have been deleted" in pages[f"{own}/nodes/0"] and "Its test rows" not in pages[f"{own}/audit"]
    assert "None can be made" in Page(client.get(f"/console/audits/{audit}")).text
