"""A scorecard through every route that a tree has."""

import csv
import io

import pytest

from tests.client import finish, new_name, ok, refused, train, upload
from whytree.service.demo import synthetic_loans

ROLES = {"family": "scorecard", "favorable": "repaid", "protected": ["sex"], "tune": {"folds": 2}}


@pytest.fixture(scope="module")
def data(api):
    return upload(api, synthetic_loans(4000))


@pytest.fixture(scope="module")
def card(api, data):
    return train(api, data, "status", **ROLES)


@pytest.fixture(scope="module")
def people():
    return list(csv.DictReader(io.StringIO(synthetic_loans(200, seed=1).decode())))


def at(version, *steps):
    return "/".join([f"/models/{version['model']}/versions/{version['version']}", *steps])


def ask(api, route, name, people, **options):
    body = {"model": name, "rows": [{"features": each} for each in people], **options}
    return ok(api.post(route, json=body))["results"]


def leaf_by_hand(nodes, person):
    """The routing rule of docs/reference/exports.md."""

    def takes(child, value):
        if value == "":
            return child["includes_missing"]
        if child["operator"] in ("<=", ">"):
            return (float(value) > child["operand"]) == (child["operator"] == ">")
        return child["operator"] == "is_present" or (child["operator"] == "in" and value in child["operand"])

    node = nodes[0]
    while node["children"]:
        (child,) = [child for child in node["children"] if takes(child, person[node["feature"]])]
        node = nodes[child["node"]]
    return node


def test_a_decision_can_be_added_up_from_the_json(api, card, people):
    tables = ok(api.get(at(card, "tree")))
    assert (card["family"], card["trees"]) == ("scorecard", len(tables["trees"]))
    assert card["splits"] == sum(bool(node["children"]) for tree in tables["trees"] for node in tree["nodes"]) <= 63
    assert "sex" not in card["features"] and card["directions"]["credit_score"] == "increasing"
    assert ok(api.get(f"/models/{card['model']}/versions"))["items"][0]["splits"] == card["splits"]
    for person, answer in zip(people, ask(api, "/predict/batch", card["model"], people, record=False), strict=True):
        leaves = [leaf_by_hand(tree["nodes"], person) for tree in tables["trees"]]
        assert answer["parts"] == [
            {"tree": n, "leaf": leaf["id"], "points": leaf["points"]} for n, leaf in enumerate(leaves)
        ]
        assert answer["score"] == tables["base_points"] + sum(leaf["points"] for leaf in leaves)
        assert (answer["leaf"], answer["favorable"]) == (None, answer["score"] >= card["cutoff_score"])


def test_advice_turns_a_refusal_and_the_adverse_factors_all_lost_points(api, card, people):
    answers = ask(api, "/explain/batch", card["model"], people, record=False)
    advised = [(person, answer) for person, answer in zip(people, answers, strict=True) if answer["counterfactuals"]]
    assert len(advised) > 20
    changed = [person | answer["counterfactuals"][0]["changes"] for person, answer in advised]
    for (_, answer), after in zip(
        advised, ask(api, "/predict/batch", card["model"], changed, record=False), strict=True
    ):
        advice = answer["counterfactuals"][0]
        assert after["favorable"] and after["score"] == advice["score"]
        factors = answer["adverse_factors"]
        assert factors and all(answer["contributions"][each["feature"]] < 0 < each["impact"] - 1 for each in factors)
        assert sum(group["count"] for group in answer["fairness"]["groups"]) > 200  # a tenth of the rows


def test_decisions_are_recorded_replayed_and_watched_for_drift(api, card, people):
    first, *_ = ask(api, "/explain/batch", card["model"], people)
    recorded = ok(api.get(f"/decisions/{first['decision_id']}"))
    assert {field: recorded[field] for field in first} == first
    listed = api.get("/decisions", params={"model": card["model"], "format": "csv"}).text
    assert [row["score"] for row in csv.DictReader(io.StringIO(listed))][-1] == str(first["score"])
    assert ok(api.get("/decisions/verify"))["problems"] == []
    bands = ok(api.get(at(card, "drift")))["leaves"]
    assert bands["level"] == "stable" and len(bands["bins"]) == 10
    assert sum(each["count"] for each in bands["bins"] if each["scores"][0] <= each["scores"][1]) == len(people)


def test_a_scoring_and_the_inference_protocol_give_the_same_scores(api, card, people):
    scores = [answer["score"] for answer in ask(api, "/predict/batch", card["model"], people, record=False)]
    rows = upload(api, synthetic_loans(200, seed=1))
    download = finish(api, "/scorings", {"model": card["model"], "dataset": rows["id"]})["download"]
    scored = csv.DictReader(io.StringIO(api.get(download, params={"format": "csv"}).text))
    assert [int(row["score"]) for row in scored] == scores
    inputs = [
        {"name": name, "shape": [200], "datatype": "BYTES", "data": [each[name] for each in people]}
        for name in card["features"]
    ]
    body = {"inputs": inputs, "parameters": {"record": False}}
    outputs = {
        each["name"]: each["data"] for each in ok(api.post(f"/v2/models/{card['model']}/infer", json=body))["outputs"]
    }
    assert outputs["score"] == scores and "leaf" not in outputs


def test_an_audit_traces_the_gap_to_the_planted_proxy(api, card):
    audit = ok(api.get(f"/audits/{finish(api, '/audits', {'model': card['model'], 'age_feature': 'age'})['audit']}"))
    (group,) = [group for group in audit["attributes"][0]["groups"] if not group["is_reference"]]
    assert sum(part["gap"] for part in group["gap_by_split"]) == pytest.approx(group["gap"])
    assert group["gap_by_feature"][0]["feature"] == "occupation" and audit["age_check"]
    report = api.get(f"/audits/{audit['id']}/report").text
    assert f"Table {group['gap_by_split'][0]['tree'] + 1}" in report and "A scorecard of" in report


def test_it_is_compared_with_a_tree(api, card, data):
    tree = train(api, data, "status", favorable="repaid", protected=["sex"], params={"max_depth": 3})
    assert (tree["family"], tree["trees"], tree["splits"], tree["points"]) == ("tree", 1, tree["leaves"] - 1, None)
    compared = ok(api.post("/comparisons", json={"baseline": tree["model"], "candidate": card["model"]}))
    for segment in compared["segments"]:
        assert segment["baseline"]["prediction"] != segment["candidate"]["prediction"]
        assert segment["candidate"]["leaf"] is None and segment["candidate"]["rule"].startswith("the score is ")
    assert 0 < sum(segment["count"] for segment in compared["segments"]) <= compared["overall"]["changed"]


def test_its_alternatives_are_scorecards_that_narrow_the_gap(api, card):
    result = finish(api, "/alternatives", {"model": card["model"], "attribute": "sex", "targets": [0.9]})
    assert result["baseline"]["parity"] < 0.8 < max(each["parity"] for each in result["candidates"])
    assert any(each["recipe"]["target"] for each in result["candidates"])
    for candidate in result["candidates"]:
        stored = ok(api.get(at(card | candidate)))
        assert stored["family"] == "scorecard" and stored["directions"]["credit_score"] == "increasing"
        assert stored["favorable_rate"] == pytest.approx(card["favorable_rate"], abs=0.02)


def test_its_policy_is_chosen_from_scores_revised_and_printed(api, card, people):
    name = new_name()
    lines = ok(api.get(at(card, "cutoffs")))["items"]
    assert lines[0]["approval_rate"] == pytest.approx(1) and lines[-1]["approval_rate"] > 0
    for line in lines:
        odds = 50 * 2 ** ((line["score"] - 600) / 20)
        assert line["cutoff"] == pytest.approx(odds / (1 + odds))
    band, cutoff = lines[len(lines) // 2 - 20], lines[len(lines) // 2]
    rule = {"name": "Late", "when": [{"feature": "late_payments", "operator": ">=", "operand": 2}], "action": "decline"}
    policy = {"cutoff": cutoff["cutoff"], "refer_from": band["cutoff"], "rules": [rule]}
    revised = ok(api.get(at(ok(api.post(at(card, "revise"), json=policy), 201))))
    assert (revised["cutoff_score"], revised["refer_score"]) == (cutoff["score"], band["score"])
    printed = api.get(at(revised, "tree"), params={"format": "text"}).text
    assert "decline if late_payments >= 2" in printed and f"from {band['score']} to under" in printed

    ok(api.post(f"/models/{name}/import", content=api.get(at(revised, "export")).content), 201)
    answers = ask(api, "/explain/batch", name, people)
    for person, answer in zip(people, answers, strict=True):
        by_score = ["decline", "refer", "approve"][sum(answer["score"] >= each["score"] for each in (band, cutoff))]
        assert answer["action"] == ("decline" if int(person["late_payments"]) >= 2 else by_score)
    assert {answer["action"] for answer in answers} == {"decline", "refer", "approve"}
    assert ok(api.get("/decisions/verify"))["problems"] == []


def test_a_referral_is_reviewed_and_a_notice_gives_the_reasons_but_no_score(api, card, people):
    revised = ok(api.post(at(card, "revise"), json={"refer_from": 0.3}), 201)
    answers = ask(api, "/explain/batch", f"{card['model']}@{revised['version']}", people)
    declined, referred = (next(each for each in answers if each["action"] == action) for action in ("decline", "refer"))
    review = {"favorable": False, "reason": "We could not verify your income"}
    refused(api.get(f"/decisions/{referred['decision_id']}/notice"), 409)
    assert api.post(f"/decisions/{referred['decision_id']}/review", json=review).is_success
    for answer in (declined, referred):
        notice = api.get(f"/decisions/{answer['decision_id']}/notice", params={"format": "text"}).text
        texts = [factor["text"] for factor in answer["adverse_factors"]]
        assert texts and all(text in notice.lower() for text in texts)
        assert (review["reason"] in notice) == (answer is referred) and "points" not in notice
    assert ok(api.get("/decisions/verify"))["problems"] == []


def test_it_is_exported_and_imported(api, card, people):
    name = new_name()
    ok(api.post(f"/models/{name}/import", content=api.get(at(card, "export")).content), 201)
    assert ok(api.get(f"/models/{name}/versions/1"))["fingerprint"] == card["fingerprint"]
    theirs, ours = (ask(api, "/explain/batch", each, people[:20], record=False) for each in (name, card["model"]))
    assert theirs == [answer | {"model": name} for answer in ours]
    for format in ("text", "svg", "dot", "sql"):
        assert str(card["cutoff_score"]) in api.get(at(card, "tree"), params={"format": format}).text
    refused(api.get(at(card, "nodes", "0", "splits")), 422, "scorecard")


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"params": {"max_depth": 2}}, "params", "for a tree"),
        ({"tune": {"max_leaves": 8}}, "tune.max_leaves", "max_splits"),
        ({"tune": {"grid": {"max_depth": [2]}}}, "tune.grid", "for a tree"),
        ({"tune": {"max_splits": 0}}, "tune.max_splits", "from 1 to 255"),
        ({"favorable": None}, "favorable", "Give favorable"),
        ({"target": "home", "favorable": "own"}, "family", "has 3 classes"),
        ({"target": "income", "favorable": None}, "family", "is a number"),
        ({"points": {"pdo": 0}}, "points", "from 5 to 200"),
        ({"family": "tree", "points": {"pdo": 40}}, "points", "for a scorecard"),
        ({"family": "tree", "tune": {"interactions": False}}, "tune.interactions", "for a scorecard"),
    ],
)
def test_a_request_that_does_not_suit_the_family_is_refused(api, data, change, field, words):
    body = {"model": new_name(), "dataset": data["id"], "target": "status"} | ROLES | change
    assert refused(api.post("/train", json=body), 422, words)["field"].startswith(field)
