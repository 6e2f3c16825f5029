"""What pages show, for every kind of model, for hostile names, and for mistakes."""

import csv
import io
import random

import pytest

from tests.client import finish, new_name, ok, train, upload
from tests.processes import wait_until
from tests.service.console.pages import Page, crawl

TRAIN = "/console/datasets/demo-loans/train"
TRY = "/console/models/loans/versions/1/try"
DEMO = {"id": "demo-loans"}
HOSTILE = "<x-evil a=\"'>$\\frac{{7*7}}$&amp;"


def table(rows, **columns):
    text = io.StringIO()
    generator = random.Random(0)
    cells = [[make(generator, row) for make in columns.values()] for row in range(rows)]
    csv.writer(text).writerows([list(columns), *cells])
    return text.getvalue().encode()


def pages_of(client, model, **options):
    own = f"/console/models/{model}"
    return {
        response.url.path: page for response, page in crawl(client, own, lambda link: link.startswith(own), **options)
    }


def test_every_link_works_and_every_page_has_a_strict_policy(demo, refusal, demo_audit, visitor):
    reached = set()
    for response, page in crawl(visitor(demo), within=lambda link: "/models/" not in link or "/loans" in link, alike=1):
        reached.add(response.url.path)
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        if page:
            assert (
                len(page.all("h1")) == 1 and not page.all("style") and all("src" in tag for tag in page.all("script"))
            )
            ids = [each["id"] for _, each in page.elements if "id" in each]
            assert len(ids) == len(set(ids)) and not any("style" in each for _, each in page.elements), response.url
    assert {f"/console/audits/{demo_audit}/report", f"/console/decisions/{refusal['decision_id']}"} <= reached
    assert {"/console/models/loans/versions/1/download/sql", "/console/decisions.csv", TRAIN} <= reached
    assert not any(path == "/" or "console" in path for path in ok(demo.client.get("/openapi.json"))["paths"])


@pytest.mark.parametrize(
    ("target", "options", "shown"),
    [
        ("income", {"features": ["credit_score"], "params": {"max_depth": 3}}, "Predicted against actual"),
        ("income", {"params": {"criterion": "r2", "max_depth": 1}, "protected": ["sex"]}, "Predicted against actual"),
        (
            "purpose",
            {"params": {"categorical_split": "multiway", "max_depth": 2}, "test_fraction": 0},
            "flatter the tree",
        ),
        ("status", {"params": {"min_impurity_decrease": 1}}, "grown exactly"),
    ],
    ids=["steps", "linear leaves", "four classes", "no split"],
)
def test_every_kind_of_model_has_all_its_pages(demo, visitor, target, options, shown):
    version = train(demo.client, DEMO, target, **options)
    pages, own = pages_of(visitor(demo), version["model"], alike=1), f"/console/models/{version['model']}/versions/1"
    assert shown in pages[f"{own}/quality"].text and pages[f"{own}/regions"].all("figure")
    assert "The path, step by step" in Page(visitor(demo).get(f"{own}/try?row=3")).text
    if "protected" in options:
        audit = finish(demo.client, "/audits", {"model": version["model"]})["audit"]
        assert "Mean prediction" in Page(visitor(demo).get(f"/console/audits/{audit}")).text


def test_an_imported_version_says_what_it_lacks(demo, visitor):
    name = new_name()
    ok(
        demo.client.post(f"/models/{name}/import", content=demo.client.get("/models/loans/versions/1/export").content),
        201,
    )
    pages = pages_of(visitor(demo), name, alike=1)
    assert "not on this server" in pages[f"/console/models/{name}/versions/1/nodes/0"].text


def test_the_rules_of_a_large_tree_are_paged_and_complete(demo, visitor):
    version = train(demo.client, DEMO, "status", params={"max_leaf_nodes": 200})
    client, own, leaves = visitor(demo), f"/console/models/{version['model']}/versions/1", []
    following = [f"{own}/rules"]
    while following:
        page = Page(client.get(following[0]))
        leaves += [int(link.rpartition("/")[2]) for link in page.links if "/nodes/" in link]
        following = [link["href"] for link in page.all("a") if link.get("rel") == "next"]
    nodes = ok(demo.client.get(own.removeprefix("/console") + "/tree"))["nodes"]
    assert sorted(leaves) == [node["id"] for node in nodes if not node["children"]] and len(page.links) < 100


def test_hostile_names_stay_text_on_every_page(demo, visitor):
    number, kind, group, target = (f"{HOSTILE}{part}" for part in ("n", ".k", "g", "t"))
    columns = {
        number: lambda _, row: row % 10,
        kind: lambda generator, row: f"{HOSTILE}{row % 2 if generator.random() < 0.9 else 2}",
        group: lambda _, row: f"{HOSTILE}{'ab'[row % 2]}",
        target: lambda generator, row: (
            f"{HOSTILE}{'yn'[generator.random() < 0.05 + 0.5 * (row % 2) + 0.3 * (row % 10 > 5)]}"
        ),
    }
    api, client, name = demo.client, visitor(demo), new_name()
    dataset = ok(api.post("/datasets", content=table(1500, **columns), params={"name": HOSTILE, "delimiter": ","}), 201)
    form = {"model": name, "target": target, "favorable": f"{HOSTILE}y", "protected": group, "params.max_depth": 3}
    job = client.post(f"/console/datasets/{dataset['id']}/train", data=form | {f"feature_info.{kind}.reason": HOSTILE})
    assert job.status_code == 303, Page(job, 422).text[:900]
    wait_until(lambda: ok(client.get(job.headers["location"] + "/progress"))["next"], "the training")
    features = {number: 9, kind: f"{HOSTILE}1", HOSTILE: HOSTILE}
    decision = ok(api.post("/predict", json={"model": name, "applicant_id": HOSTILE, "features": features}))
    audit = finish(api, "/audits", {"model": name})["audit"]
    search = finish(api, "/alternatives", {"model": name, "attribute": group, "targets": [0.8]})["search"]

    showing = [
        "/",
        job.headers["location"],
        f"/console/decisions?model={name}",
        f"/console/decisions/{decision['decision_id']}",
    ]
    showing += [f"/console/datasets/{dataset['id']}{more}" for more in ("", "/train", "/delete")]
    showing += [
        f"/console/audits/{audit}",
        f"/console/alternatives/{search}",
        f"/console/models/{name}/versions/1/compare",
    ]
    pages = [Page(client.get(address)) for address in showing]
    pages += filter(None, pages_of(client, f"{name}/versions/1", alike=1).values())
    assert Page(client.get("/console/decisions", params={"model": HOSTILE}), 422).field("model")["value"] == HOSTILE
    pages.append(Page(client.post(f"/console/models/{name}/versions/1/try", data={f"features.{number}": HOSTILE}), 422))
    for page in pages:
        assert not any(tag == "x-evil" or "a" in each for tag, each in page.elements), page.address
        assert HOSTILE in page.text, page.address


@pytest.mark.parametrize(
    ("address", "typed", "field", "words"),
    [
        (TRAIN, {"model": "my model"}, "model", "letters, digits"),
        (TRAIN, {"params.max_depth": "deep"}, "params.max_depth", "Must be a whole number"),
        (TRAIN, {"params.min_samples_leaf": "0"}, "params.min_samples_leaf", "at least 1"),
        (TRAIN, {"test_fraction": "20"}, "test_fraction", "less than 1"),
        (TRAIN, {"cutoff": "1.5", "favorable": "repaid"}, "cutoff", "1"),
        (TRAIN, {"bands.age": "62, 25", "protected": "age"}, "bands.age", "rising"),
        (TRY, {"features.income": "a lot"}, "features.income", "'a lot' is not a number"),
        (TRY, {"features.income": "1\0"}, "features.income", "NUL"),
        (
            "/console/models/loans/versions/1/audit",
            {"protected": "income", "bands.income": ""},
            "bands.income",
            "bands start, such as 25, 62.",
        ),
        (
            "/console/models/loans/versions/1/audit",
            {"protected": "sex", "reference.sex": "mail"},
            "reference.sex",
            "male",
        ),
        ("/console/models/loans/versions/1/compare", {"alias": "2nd"}, "alias", "starts with a letter"),
        ("/console/log", {"head": "abc"}, "head", "64 hexadecimal"),
    ],
)
def test_a_mistake_is_shown_beside_its_field_and_what_was_typed_is_kept(demo, visitor, address, typed, field, words):
    response = visitor(demo).post(address, data={"model": "fine", "target": "status", "seed": "12"} | typed)
    page = Page(response, 422)
    control = page.field(field)
    assert control["aria-invalid"] and control["value"] == typed[field]
    assert (
        words.replace("'", "&#39;") in response.text.split(f'id="{control["aria-describedby"]}"')[1].split("</div>")[0]
    )
    if address == TRAIN:
        assert page.field("seed")["value"] == "12" and {"value": "status", "selected": None} in page.all("option")


def test_a_search_with_a_mistake_keeps_its_fields(demo, visitor):
    page = Page(visitor(demo).get("/console/decisions?applicant_id=A-17&model=laons"), 404)
    assert "Did you mean 'loans'?" in page.text and page.field("model")["aria-invalid"]
    assert page.field("applicant_id")["value"] == "A-17"


def test_a_bad_file_is_explained_and_an_unused_one_can_be_deleted(demo, visitor):
    client = visitor(demo)
    page = Page(client.post("/console/datasets", files={"file": ("a.csv", b"")}, data={"name": "mine"}), 422)
    assert page.field("file")["aria-invalid"] and page.field("name")["value"] == "mine"
    dataset = client.post("/console/datasets", files={"file": ("a.csv", b"a,b\n1,x\n2,y\n")}).headers["location"]
    assert client.post(f"{dataset}/delete").status_code == 303 and client.get(dataset).status_code == 404
    assert "kept as its evidence" in Page(client.post("/console/datasets/demo-loans/delete"), 409).text


def test_a_row_with_decimal_commas_is_tried_as_it_was_read(demo, visitor):
    rows = "".join(f"{row % 7},125;{'yes' if row % 7 > 2 else 'no'}\n" for row in range(70))
    dataset = upload(demo.client, f"rate;paid\n{rows}1.000,5;yes\n".encode())
    version = train(demo.client, dataset, "paid", params={"max_depth": 1})
    page = Page(visitor(demo).get(f"/console/models/{version['model']}/versions/1/try?row=2"))
    assert page.field("features.rate")["value"] == "1,125" and "Applicant: 1.125 " in page.text


def test_an_unknown_address_gets_a_helpful_page(demo, visitor):
    client = visitor(demo)
    for address, words in [
        ("/nowhere", "There is no page at /nowhere"),
        ("/console/static/none.css", "There is no page at"),
        ("/console/models/laons", "Did you mean 'loans'?"),
        ("/console/models/loans/versions/99/rules", "has no version 99"),
        ("/console/models/loans/versions/1/nodes/999", "has no node 999"),
    ]:
        page = Page(client.get(address), 404)
        assert words in page.text and "/console/models" in page.links
    assert "whole number" in Page(client.get("/console/models/loans/versions/one"), 422).text
