"""Editing through the API: an edit is a version like any other."""

import io

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.client import decide, finish, new_name, ok, refused, train, upload
from tests.processes import run_command
from whytree.service.demo import synthetic_loans
from whytree.service.examples import EXAMPLE_FEATURES

RULE = {"name": "Late", "action": "decline", "when": [{"feature": "late_payments", "operator": ">", "operand": 4}]}
OPTIONS = {"favorable": "repaid", "protected": ["sex", "age"], "bands": {"age": [25, 62]}, "family": "scorecard"}
SMALL = {"folds": 2, "max_splits": 16}
INCOME = {"edges": [30_000, 60_000], "points": [-9, 0, 12]}


@pytest.fixture(scope="module")
def later(api):
    content = synthetic_loans(1000, seed=3)
    return upload(api, content), pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False)


@pytest.fixture(scope="module")
def card(api, loans_data, later):
    policy = {"cutoff": 0.7, "refer_from": 0.6, "rules": [RULE], "notice": {"heading": "Example Lender"}}
    return train(api, loans_data, "status", **OPTIONS, **policy, tune=SMALL, test_dataset=later[0]["id"])


def address(version):
    return f"/models/{version['model']}/versions/{version['version']}"


def edit(api, version, **body):
    result = finish(api, f"{address(version)}/edit", {"reason": "As the committee asked."} | body)
    return result, result["version"] and ok(api.get(address(result)))


def latest(api, version):
    return ok(api.get(f"/models/{version['model']}"))["latest_version"]


def concerns(api, version):
    return {(each["code"], each["feature"]) for each in ok(api.get(f"{address(version)}/readiness"))["concerns"]}


def test_an_edit_is_a_new_version_with_its_parent_reason_figures_and_policy(api, card, later):
    tables = {"income": INCOME, "home": {"groups": [["RENT"], ["own", "mortgage"]]}, "occupation": None}
    count = latest(api, card)
    preview, _ = edit(api, card, tables=tables, preview=True, reason="")
    assert preview["version"] is None and latest(api, card) == count
    result, version = edit(api, card, tables=tables)
    assert (
        result["before"]["auc"] == card["metrics"]["test"]["auc"] != result["after"]["auc"] == preview["after"]["auc"]
    )
    (record,) = version["edits"]
    assert (version["edited_from"], record["edited_by"], record["reason"]) == (
        1,
        "anonymous",
        "As the committee asked.",
    )
    assert (
        record["after"]["auc"] == result["after"]["auc"] and "Removed the table of 'occupation'." in record["changes"]
    )
    assert all(version[part] == card[part] for part in ("cutoff", "refer_from", "rules", "notice", "features"))
    assert version["aliases"] == [] and version["tables"]["home"]["groups"] == [["rent"], ["own", "mortgage"]]

    frame = later[1]
    answers = decide(api, f"{version['model']}@{version['version']}", frame[version["features"]], record=False)
    assert roc_auc_score(frame.status == "repaid", answers.score) == pytest.approx(result["after"]["auc"])


def test_hand_points_outlast_later_edits_revisions_and_training_again(api, card, later):
    def income_points(version):
        text = api.get(f"{address(version)}/tree?format=text").text
        return [int(line.split()[0]) for line in text.splitlines() if "  income is" in line]

    _, first = edit(api, card, tables={"income": INCOME, "purpose": None})
    revised = ok(api.post(f"{address(first)}/revise", json={"cutoff": 0.75}), 201)
    _, second = edit(api, revised, tables={"credit_score": {"edges": [600, 700]}}, reason="Rounder.")
    assert [each["reason"] for each in second["edits"]] == ["As the committee asked.", "Rounder."]
    again = train(api, later[0], "status", **OPTIONS, tune=SMALL, tables=second["tables"])
    assert income_points(first) == income_points(second) == income_points(again) == INCOME["points"]
    assert again["tables"] == second["tables"] and "purpose" not in again["features"] and again["edits"] == []


def test_an_edit_that_breaks_a_safeguard_is_a_concern_and_another_mends_it(api, card):
    assert not {each for each in concerns(api, card) if each[1] == "income"}
    tables = {"income": {"edges": [18_000, 40_000, 70_000], "points": [40, -10, 0, 10]}}
    previewed = {
        (each["code"], each["feature"]) for each in edit(api, card, tables=tables, preview=True)[0]["concerns"]
    }
    _, worse = edit(api, card, tables=tables)
    assert {("rewards_wrong_end", "income"), ("hand_points", "income")} <= previewed <= concerns(api, worse)
    assert "income" not in worse["directions"]
    _, mended = edit(api, worse, tables={"income": {"direction": "increasing"}})
    left = {each for each in concerns(api, mended) if each[1] == "income"}
    assert left == {("thin_leaves", "income")}  # under 30 rows earn up to 18,000
    assert mended["directions"]["income"] == mended["monotonic"]["income"] == "increasing"


def test_removing_a_leak_makes_it_no_input_and_lifts_the_block(api):
    frame = pd.read_csv(io.BytesIO(synthetic_loans(1500)))
    frame["recovered"] = (frame.status == "defaulted") * frame.loan_amount * (frame.index % 3 > 0)
    version = train(api, upload(api, frame.to_csv(index=False).encode()), "status", **OPTIONS, tune=SMALL)
    assert ("target_leak", "recovered") in concerns(api, version)
    _, mended = edit(api, version, tables={"recovered": None})
    assert "recovered" not in mended["features"] and ok(api.get(f"{address(mended)}/readiness"))["ready"]


def test_a_tree_is_edited_in_rounds_and_then_decides_explains_and_verifies(each_server):
    api = each_server.client
    options = OPTIONS | {"family": "tree", "tune": {"folds": 2, "max_leaves": 12}}
    tree = train(api, upload(api, synthetic_loans(1500)), "status", **options)
    first = {"0": {"feature": "home", "categories": ["Rent"]}}
    _, version = edit(api, tree, nodes=first, then=[{"1": {"feature": "income", "threshold": 35_000}}, {"2": None}])
    nodes = ok(api.get(f"{address(version)}/tree"))["nodes"]
    assert [node["feature"] for node in nodes[:3]] == ["home", "income", None]
    assert len(version["edits"][0]["changes"]) == 3
    model = f"{version['model']}@{version['version']}"
    explained = ok(api.post("/explain", json={"model": model, "features": EXAMPLE_FEATURES}))
    assert [step["text"] for step in explained["path"][:2]] == ["home is rent", "income is at most 35,000"]
    assert ok(api.get(f"/decisions/{explained['decision_id']}"))["path"] == explained["path"]
    assert finish(api, "/audits", {"model": model})["audit"]
    copy = ok(api.post(f"/models/{new_name()}/import", content=api.get(f"{address(version)}/export").content), 201)
    assert ok(api.get(address(copy)))["edits"] == version["edits"]
    refused(api.post(f"{address(copy)}/edit", json={"nodes": {"1": None}, "reason": "x"}), 422, "train a new version")
    assert run_command(each_server.database_url, "verify").returncode == 0


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"tables": {"income": {"edges": [60_000, 30_000]}}}, "Sort them"),
        ({"tables": {"income": {"edges": [1, 2]}}}, "Remove or move an edge"),
        ({"tables": {"home": {"groups": [["rent"], ["castle"]]}}}, "no category 'castle'"),
        ({"tables": {"income": {"edges": [30_000], "points": [1]}}}, "one for each band"),
        ({"tables": {"income": {"points": [1] * 40}}}, "one for each band"),
        ({"tables": {"incme": None}}, "Did you mean 'income'"),
        ({"tables": {"income": {"bins": [1]}}}, "bins"),
        ({"nodes": {"0": None}}, "is a scorecard"),
        ({}, "Name at least one"),
        ({"tables": {"income": None}, "reason": " "}, "Say why"),
    ],
)
def test_a_mistake_gets_a_422_and_stores_nothing(api, card, body, words):
    count = latest(api, card)
    refused(api.post(f"{address(card)}/edit?wait=60", json={"reason": "x"} | body), 422, words)
    assert latest(api, card) == count


def test_tables_that_do_not_fit_a_training_get_a_422(api, loans_data):
    body = {"model": new_name(), "dataset": loans_data["id"], "target": "status", **OPTIONS}
    refused(api.post("/train", json=body | {"tables": {"income": {"edges": [2, 1]}}}), 422, "Sort them")
    refused(api.post("/train", json=body | {"tables": {"sex": {}}}), 422, "not a feature")
    refused(api.post("/train", json=body | {"tables": {"income": INCOME}, "family": "tree"}), 422, "for a scorecard")
