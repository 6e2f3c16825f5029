"""What pages show, for every kind of model, for hostile names, and for mistakes."""

import csv
import json

import pytest

from tests.client import finish, new_name, ok, train, upload
from tests.processes import wait_until
from tests.service.web.console.pages import Page, crawl, table
from whytree.service.demo import synthetic_loans

TRAIN = "/console/datasets/demo-loans/train"
DEMO = {"id": "demo-loans"}
HOSTILE = "<x-evil a=\"'>$\\frac{{7*7}}$&amp;"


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
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        if response.url.path.endswith("/notice"):  # one file with its own style
            assert policy.count("unsafe") == policy.count("style-src 'unsafe-inline'") == 1
            continue
        assert "unsafe" not in policy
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
    pages_of(client := visitor(demo), name, alike=1)
    assert "not on this server" in Page(client.get(f"/console/models/{name}/versions/1/nodes/0")).text


def test_any_category_can_be_tried_on_an_imported_tree_and_its_data_sets_are_offered(demo, visitor):
    """The file names one occupation, which is approved, and lists no others."""
    pmml = """<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4"><DataDictionary>
      <DataField name="occupation" optype="categorical" dataType="string"/>
      <DataField name="status" optype="categorical" dataType="string"/></DataDictionary>
      <TreeModel functionName="classification"><MiningSchema><MiningField name="occupation"/>
      <MiningField name="status" usageType="target"/></MiningSchema><Node><True/>
      <Node score="repaid"><SimplePredicate field="occupation" operator="equal" value="office"/></Node>
      <Node score="defaulted"><True/></Node></Node></TreeModel></PMML>"""
    client, name = visitor(demo), new_name()
    options = {"favorable": "repaid", "dataset": "demo-loans"}
    ok(demo.client.post(f"/models/{name}/import", content=pmml, params=options), 201)
    address = f"/console/models/{name}/versions/1/try"
    blank = Page(client.get(address))
    assert "list" in blank.field("features.occupation") and {"value": "care"} in blank.all("option")
    for typed, action in {"office": "Approved", "care": "Declined", "pilot": "Declined"}.items():
        assert f"Decide {action}" in Page(client.post(address, data={"features.occupation": typed})).text
    first = ok(demo.client.get("/datasets/demo-loans/rows?limit=1"))["items"][0]
    assert Page(client.get(f"{address}?row=1")).field("features.occupation")["value"] == first["occupation"]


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
        number: lambda _, row: row // 2 % 10,
        kind: lambda generator, row: f"{HOSTILE}{row % 2 if generator.random() < 0.75 else 2}",
        group: lambda _, row: f"{HOSTILE}{'ab'[row % 2]}",
        target: lambda generator, row: (
            f"{HOSTILE}{'yn'[generator.random() < 0.05 + 0.5 * (row % 2) + 0.3 * (row // 2 % 10 > 5)]}"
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


def test_a_bad_file_is_explained_and_an_unused_one_can_be_deleted(demo, visitor):
    client = visitor(demo)
    page = Page(client.post("/console/datasets", files={"file": ("a.csv", b"")}, data={"name": "mine"}), 422)
    assert page.field("file")["aria-invalid"] and page.field("name")["value"] == "mine"
    dataset = client.post("/console/datasets", files={"file": ("a.csv", b"a,b\n1,x\n2,y\n")}).headers["location"]
    assert client.post(f"{dataset}/delete").status_code == 303 and client.get(dataset).status_code == 404
    assert "go on deciding" in Page(client.get("/console/datasets/demo-loans/delete")).text


def test_the_list_of_audits_gives_the_worst_verdict_with_its_threshold_and_period(demo, visitor):
    """Young women and old men are refused, so each sex and each age is approved as often as the other."""
    sex, age = (lambda _, row: "fm"[row % 2]), (lambda _, row: ("young", "old")[row // 2 % 2])
    content = table(80, sex=sex, age=age, score=lambda _, row: row % 4 in (1, 2), paid=lambda _, row: "nyyn"[row % 4])
    roles = {"favorable": "y", "protected": ["sex", "age"], "params": {"max_depth": 1}, "promote": True}
    name = train(demo.client, upload(demo.client, content), "paid", **roles)["model"]
    rows = [{"features": row} for row in csv.DictReader(content.decode().splitlines())] * 25
    ok(demo.client.post("/predict/batch", json={"model": name, "rows": rows}))
    audit = finish(demo.client, "/audits", {"model": name, "decisions": {"from": "2020-01-01"}, "threshold": 0.75})
    verdicts = ok(demo.client.get(f"/audits/{audit['audit']}"))["verdicts"]
    assert list(verdicts.values()) == ["no_disparity", "no_disparity", "disparity"]
    listed = Page(visitor(demo).get("/console/audits")).text.split(f"Audit of {name}@1")[1].split("Audit of")[0]
    assert f" disparity by {list(verdicts)[2]}" in listed and "no disparity" not in listed
    assert "threshold of 0.75" in listed and "2,000 recorded decisions from 2020-01-01" in listed


def test_a_figure_that_needs_outcomes_of_the_refused_is_a_dash_with_its_cause(demo, visitor):
    api, content = demo.client, synthetic_loans(400)
    roles = {"favorable": "repaid", "protected": ["sex"], "params": {"max_depth": 2}}
    name = train(api, upload(api, content), "status", **roles)["model"]
    rows = list(csv.DictReader(content.decode().splitlines()))
    results = ok(api.post("/predict/batch", json={"model": name, "rows": [{"features": row} for row in rows]}))[
        "results"
    ]
    known = [{"decision_id": each["decision_id"], "outcome": "repaid"} for each in results if each["favorable"]]
    assert api.post("/outcomes", json={"rows": known}).is_success
    audit = finish(api, "/audits", {"model": name, "decisions": {}})["audit"]
    groups = (
        Page(visitor(demo).get(f"/console/audits/{audit}")).text.split("Groups by sex")[1].split("Features that")[0]
    )
    errors = Page(visitor(demo).get(f"/console/audits/{audit}/report")).text.split("Errors, where")[1]
    assert "100.0%" not in groups.split("need outcomes of both")[0] and "need outcomes of both" in groups
    assert "need outcomes of both" in errors


def test_amounts_have_one_style_and_inputs_are_shown_as_sent(demo, visitor):
    content = table(
        40, loan=lambda _, row: 2063 + 9000 * row, year=lambda _, row: 1990 + row % 9, paid=lambda _, row: "ny"[row > 9]
    )
    client, dataset = visitor(demo), upload(demo.client, content)
    text = Page(client.get(f"/console/datasets/{dataset['id']}")).text
    assert "2,063 to 353,063" in text and "1990 to 1998" in text and "1,99" not in text
    name = train(demo.client, dataset, "paid", params={"max_depth": 1}, features=["loan", "year"])["model"]
    features = {"loan": 2063, "year": 1995, "postcode": 90210, "address": {"floor": None}}
    decision = ok(demo.client.post("/predict", json={"model": name, "features": features}))
    text = Page(client.get(f"/console/decisions/{decision['decision_id']}")).text
    assert "Applicant: 2,063" in text and all(f"{field} {json.dumps(sent)}" in text for field, sent in features.items())


def test_the_chosen_row_of_a_node_is_the_split_that_was_made(demo, visitor):
    version = train(demo.client, upload(demo.client, synthetic_loans(600)), "status", tune={"max_leaves": 16})
    own = f"/models/{version['model']}/versions/1"
    nodes, beside_a_better = ok(demo.client.get(f"{own}/tree"))["nodes"], 0
    for node in [each for each in nodes if each["threshold"] is not None][:6]:
        page = Page(visitor(demo).get(f"/console{own}/nodes/{node['id']}"))
        (chart,) = (svg["aria-label"] for svg in page.all("svg") if svg.get("class") == "chart")
        assert chart.endswith(f"Chosen: {node['threshold']:,}, with a gain of {node['gain']:.3g}")
        text = page.text
        assert text.count("chosen at") == 1 and f"{node['feature']} chosen at most {node['threshold']:,}" in text
        beside_a_better += f"{node['feature']} at most" in text
    assert beside_a_better


def test_counted_rows_are_told_apart_from_estimates_and_weighted_scores(demo, visitor):
    version = train(demo.client, DEMO, "status", weight="loan_amount", params={"max_depth": 1})
    own = f"/models/{version['model']}/versions/1"
    leaf = ok(demo.client.get(f"{own}/tree"))["nodes"][1]
    counted, share = leaf["counts"]["repaid"], leaf["probabilities"]["repaid"]
    text = Page(visitor(demo).get(f"/console{own}/nodes/1")).text
    assert f"repaid {counted:,}{counted / leaf['samples']:.1%} {share:.1%}" in text and "rows are weighted" in text
    text = Page(visitor(demo).get(f"/console{own}/quality")).text
    assert "weight each row by loan_amount" in text and "counted without their weights" in text


def test_an_unknown_address_gets_a_helpful_page(demo, demo_audit, visitor):
    client = visitor(demo)
    for address, words in [
        ("/nowhere", "There is no page at /nowhere"),
        ("/console/static/none.css", "There is no page at"),
        ("/console/models/laons", "Did you mean 'loans'?"),
        ("/console/models/loans/versions/99/rules", "has no version 99"),
        ("/console/models/loans/versions/1/nodes/999", "has no node 999"),
        ("/console/models/loans/versions/1/try?row=999999", "Its rows run from 1 to 10,000"),
        ("/console/models/loans/versions/1/rules?start=999", "There is no rule 1,000"),
        ("/console/models/loans/versions/1/compare?baseline=0", "has no version 0"),
        (f"/console/audits/{demo_audit}?attribute=sx", "Did you mean 'sex'?"),
    ]:
        page = Page(client.get(address), 404)
        assert words in page.text and "/console/models" in page.links
    assert "whole number" in Page(client.get("/console/models/loans/versions/one"), 422).text
