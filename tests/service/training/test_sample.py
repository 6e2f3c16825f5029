"""`labels` and `where`, checked against the same sample made with pandas."""

import html
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.client import decide, finish, new_name, ok, refused, train, upload
from tests.service.web.console.pages import form_in, mistakes, send

LABELS = {"good": ["fully paid"], "bad": ["Charged Off", "Default", "Written Off"], "ignore": ["Current"]}
CLASS_OF = {"Fully Paid": "good", "Charged Off": "bad", "Default": "bad"}
WHERE = [
    {"feature": "issued", "operator": "<", "operand": "2024-10-01"},
    {"feature": "product", "operator": "not_in", "operand": ["PAYDAY"]},
    {"feature": "channel", "operator": "in", "operand": ["web", "Branch"]},
]
SHARED = {"favorable": "good", "params": {"max_depth": 3}, "protected": ["sex"]}
OPTIONS = {"labels": LABELS, "where": WHERE, "exclude": ["issued", "channel"], **SHARED}


def book(seed, rows=900):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "income": rng.normal(50, 12, rows).round(3),
            "debt": rng.normal(20, 5, rows).round(3),
            "product": rng.choice(["car", "home", "payday"], rows),
            "channel": rng.choice(["Web", "Branch", "Broker"], rows, p=[0.5, 0.4, 0.1]),
            "sex": rng.choice(["female", "male"], rows),
            "issued": [f"2024-{month:02}-15" for month in rng.integers(1, 13, rows)],
        }
    )
    is_good = frame.income + rng.normal(0, 10, rows) > 42
    frame["status"] = np.where(is_good, "Fully Paid", rng.choice(["Charged Off", "Default"], rows))
    frame.loc[rng.random(rows) < 0.2, "status"] = "Current"
    frame.loc[rng.random(rows) < 0.02, "status"] = None
    return frame


def meeting(frame):
    return frame[(frame.issued < "2024-10-01") & (frame["product"] != "payday") & (frame.channel != "Broker")]


def by_hand(frame):
    return meeting(frame).assign(status=lambda kept: kept.status.map(CLASS_OF)).dropna()


def uploaded(api, frame):
    return upload(api, frame.to_csv(index=False).encode())


def address(version):
    return f"/models/{version['model']}/versions/{version['version']}"


@pytest.fixture(scope="module")
def loans(api):
    frame = book(0)
    frame.loc[frame.index[frame["product"] == "payday"][:5], "status"] = "Rolled Over"  # outside the sample
    return uploaded(api, frame), frame


@pytest.fixture(scope="module")
def version(api, loans):
    return train(api, loans[0], "status", **OPTIONS)


def test_the_model_is_the_one_that_a_file_prepared_by_hand_gives(api, loans, version):
    prepared = train(api, uploaded(api, by_hand(loans[1])), "status", exclude=["issued", "channel"], **SHARED)
    assert version["fingerprint"] == prepared["fingerprint"]  # so it does not know the category payday either
    assert version["metrics"] == prepared["metrics"]


def test_each_step_counts_the_rows_that_it_left_out(api, loans, version):
    frame = loans[1]
    early = frame[frame.issued < "2024-10-01"]
    chosen = meeting(frame)
    kept = by_hand(frame)
    sizes = [
        900,
        len(early),
        sum(early["product"] != "payday"),
        len(chosen),
        sum(chosen.status != "Current"),
        len(kept),
    ]
    sample = version["sample"]
    assert [step["step"] for step in sample["steps"]] == ["where", "where", "where", "ignore", "missing_target"]
    assert [sample["rows"], *(step["remaining"] for step in sample["steps"])] == sizes
    assert [step["left_out"] for step in sample["steps"]] == (-np.diff(sizes)).tolist()
    assert sample["classes"] == kept.status.value_counts().to_dict()
    evaluation = finish(api, "/evaluations", {"model": f"{version['model']}@1"})["evaluation"]
    for page in (f"/console{address(version)}/details", f"/evaluations/{evaluation}/report"):
        text = api.get(page).text
        assert "Kept only where issued is before 2024-10-01" in text and "Charged Off, Default" in text


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"where": []}, "labels", "'Rolled Over' in 5 rows"),
        ({"labels": LABELS | {"sold": ["Sold"]}}, "labels", "of the class 'sold'"),
        ({"task": "regression"}, "task", "labels makes classes"),
        ({"favorable": "Fully Paid"}, "favorable", "Choose from 'bad', 'good'"),
        ({"labels": None, "family": "scorecard", "params": None, "favorable": "Fully Paid"}, "family", "`labels`"),
        ({"where": [*WHERE, {"feature": "income", "operator": ">", "operand": 999}]}, "where[3]", "income is more"),
        ({"where": [{"feature": "incme", "operator": "is_present"}]}, "where[0].feature", "'income'?"),
        ({"where": [{"feature": "product", "operator": "<", "operand": "car"}]}, "where[0].operator", "categories"),
        ({"where": [{"feature": "product", "operator": "not_in", "operand": ["paydy"]}]}, "where[0].operand", "payday"),
        ({"where": [{"feature": "issued", "operator": "<", "operand": "soon"}]}, "where[0].operand", "not a date"),
    ],
)
def test_a_sample_that_cannot_be_made_is_refused_before_it_is_queued(api, loans, change, field, words):
    body = {"model": new_name(), "dataset": loans[0]["id"], "target": "status", **OPTIONS, **change}
    assert refused(api.post("/train", json=body), 422, words)["field"] == field


LIGHT_DEBT = {
    "derived": {"percent": "100 * share", "share": "debt / income"},
    "where": [*WHERE, {"feature": "percent", "operator": "<=", "operand": 50}],
    "exclude": ["issued", "channel", "percent", "share"],
}


def test_a_derived_field_chooses_rows_and_no_revision_can_then_change_it(api, loans):
    dataset, frame = loans
    other = book(1)
    version = train(api, dataset, "status", test_dataset=uploaded(api, other)["id"], **OPTIONS | LIGHT_DEBT)
    kept, tested = (by_hand(each[100 * (each.debt / each.income) <= 50]) for each in (frame, other))
    assert version["sample"]["kept"] == len(kept) < len(by_hand(frame))
    prepared = train(api, uploaded(api, kept), "status", exclude=["issued", "channel"], test_fraction=0, **SHARED)
    assert version["metrics"]["train"] == prepared["metrics"]["train"]

    revise = f"{address(version)}/revise"
    refused(api.post(revise, json={"derived": {"share": "debt / 2"}}), 422, "trained with this field")
    revision = ok(api.get(address(ok(api.post(revise, json={"derived": {}, "cutoff": 0.6}), 201))))
    assert (revision["derived"], revision["metrics"]["test"]["rows"]) == (version["derived"], len(tested))
    ok(api.post(f"/models/{new_name()}/import", content=api.get(f"{address(revision)}/export").content), 201)

    again = api.get(f"/console/datasets/{dataset['id']}/train", params={"version": f"{version['model']}@1"})
    id = send(api, again, {"target": "status"}).headers["location"].rpartition("/")[2]
    retrained = ok(api.get(address(ok(api.get(f"/jobs/{id}", params={"wait": 60}))["result"])))
    assert (retrained["where"], retrained["sample"]) == (version["where"], version["sample"])


def test_an_input_that_the_data_set_lacks_chooses_no_rows(api, loans):
    policy = {"inputs": {"rent": {"type": "numeric"}}, "derived": {"spare": "income - rent"}}
    for name in ("rent", "spare"):
        where = [{"feature": name, "operator": ">", "operand": 0}]
        body = {"model": new_name(), "dataset": loans[0]["id"], "target": "status", **OPTIONS, **policy, "where": where}
        assert refused(api.post("/train", json=body), 422, "no column 'rent'")["field"] == "where[0].feature"


def test_a_status_learned_value_by_value_gets_a_warning_that_points_to_labels(api, loans):
    version = train(api, loans[0], "status", favorable="Fully Paid", params={"max_depth": 1})
    assert ["`labels`" in each["message"] for each in version["warnings"] if each["code"] == "many_classes"] == [True]


def test_a_test_data_set_is_sampled_alike_however_it_spells_its_categories(api, loans):
    other = book(1)
    tested = uploaded(api, other.assign(channel=other.channel.str.upper()))
    rule = {"name": "payday", "when": [WHERE[1] | {"operator": "in"}], "action": "decline"}
    version = train(api, loans[0], "status", test_dataset=tested["id"], rules=[rule], **OPTIONS)
    assert version["metrics"]["test"]["rows"] == version["test_sample"]["kept"] == len(by_hand(other))
    revised = ok(api.post(f"{address(version)}/revise", json={"costs": {"BAD": 5, "good": 1}}), 201)
    revision = ok(api.get(address(revised)))
    assert revision["metrics"]["test"]["auc"] == version["metrics"]["test"]["auc"]
    assert (revision["costs"], revision["sample"]) == ({"bad": 5, "good": 1}, version["sample"])


def test_another_data_set_is_read_through_the_labels_and_keeps_its_rows(api, version):
    later = book(2)
    later.loc[:9, "status"] = ["written off", "good"] * 5
    known = later.assign(status=later.status.map(CLASS_OF | {"written off": "bad", "good": "good"})).dropna()
    body = {"model": version["model"], "dataset": uploaded(api, later)["id"]}
    evaluation = ok(api.get(f"/evaluations/{finish(api, '/evaluations', body)['evaluation']}"))
    chances = decide(api, version["model"], known, record=False).probabilities.str["good"]
    assert (evaluation["count"], evaluation["outcome_count"]) == (900, len(known))
    assert evaluation["auc"] == pytest.approx(roc_auc_score(known.status == "good", chances))
    audit = ok(api.get(f"/audits/{finish(api, '/audits', body)['audit']}"))
    for result in (evaluation, audit):
        (warning,) = (each["message"] for each in result["warnings"] if each["code"] == "outside_sample")
        assert f"{900 - len(meeting(later))} are not" in warning


def test_rows_that_were_left_out_do_not_count_as_learned(api, loans, version):
    frame = loans[1]
    matured = uploaded(api, frame.assign(status=frame.status.replace(["Current", "Rolled Over"], "Default")))
    evaluation = finish(api, "/evaluations", {"model": version["model"], "dataset": matured["id"]})["evaluation"]
    assert ok(api.get(f"/evaluations/{evaluation}"))["count"] == 900 - version["sample"]["kept"]

    labels = {"good": ["Fully Paid"], "bad": ["Charged Off", "Default", "Rolled Over"], "ignore": ["Current"]}
    early, late = (
        train(api, loans[0], "status", **OPTIONS | {"labels": labels, "where": [WHERE[0] | {"operator": operator}]})
        for operator in ("<", ">=")
    )
    comparison = ok(api.post("/comparisons", json={"baseline": early["model"], "candidate": late["model"]}))
    assert comparison["outcome_count"] == early["metrics"]["test"]["rows"]


def test_outcomes_are_statuses_or_classes_and_an_ignored_status_stores_nothing(api, loans, version):
    ids = decide(api, version["model"], loans[1].dropna()[:4]).decision_id.tolist()
    statuses = ["FULLY PAID", "bad", "Written Off", "Current"]
    rows = [{"decision_id": id, "outcome": status} for id, status in zip(ids, statuses, strict=True)]
    receipt = ok(api.post("/outcomes", json={"rows": rows}))
    assert (receipt["recorded"], receipt["ignored"]) == (3, 1)
    assert [ok(api.get(f"/decisions/{id}"))["outcome"] for id in ids] == ["good", "bad", "bad", None]
    receipt = ok(api.post("/outcomes", json={"dataset": uploaded(api, pd.DataFrame(rows))["id"]}))
    assert (receipt["recorded"], receipt["unchanged"], receipt["ignored"]) == (0, 3, 1)
    refused(api.post("/outcomes", json={"decision_id": ids[3], "outcome": "Curent"}), 422, "'Current'?")


def test_a_status_of_numbers_is_mapped_and_an_import_keeps_the_mapping(api, loans):
    frame = loans[1].assign(status=loans[1].status.map({"Fully Paid": 0, "Current": 30, "Default": 90})).fillna(120)
    labels = {"good": ["0"], "bad": [90.0, 120], "ignore": [30]}
    version = train(api, uploaded(api, frame), "status", **OPTIONS | {"labels": labels})
    document = ok(api.get(f"{address(version)}/export"))
    name = new_name()
    copy = ok(api.get(address(ok(api.post(f"/models/{name}/import", content=json.dumps(document)), 201))))
    assert [copy[part] for part in ("labels", "where", "sample")] == [labels, version["where"], version["sample"]]
    mixed = uploaded(api, book(3).assign(status=["good", "bad", "90", "30"] * 225))
    evaluation = finish(api, "/evaluations", {"model": name, "dataset": mixed["id"]})["evaluation"]
    assert ok(api.get(f"/evaluations/{evaluation}"))["outcome_count"] == 675
    document["content"]["labels"]["late"] = [60]
    refused(api.post(f"/models/{name}/import", content=json.dumps(document)), 422, "do not name the model's classes")


def test_the_form_offers_the_targets_values_and_a_job_fills_it_again(api, loans):
    dataset, frame = loans
    form = f"/console/datasets/{dataset['id']}/train"
    typed = {"model": new_name(), "target": "status", "params.max_depth": "2", "show": "values"}
    shown = send(api, api.get(form), typed)
    assert f">{sum(frame.status == 'Current')}<" in shown.text
    classes = {f"class_of.{status}": key for status, key in (CLASS_OF | {"Current": "ignore"}).items()}
    wrong = send(api, shown, classes)
    assert "'Rolled Over' in 5 rows" in html.unescape(wrong.text) and wrong.status_code == 422
    condition = {"where[1].feature": "product", "where[1].operator": "not_in", "where[1].operand": "car\nhome\npayday"}
    wrong = send(api, wrong, condition)
    assert mistakes(wrong)["where[0].operand"].startswith("This leaves no row")
    id = send(api, wrong, {"where[0].operand": "payday"}).headers["location"].rpartition("/")[2]
    job = ok(api.get(f"/jobs/{id}", params={"wait": 60}))
    version = ok(api.get(address(job["result"])))
    assert (version["favorable"], version["where"]) == ("good", [WHERE[1] | {"operand": ["payday"]}])
    assert "product is not payday" in api.get(f"/console/jobs/{id}").text
    again = api.get(form, params={"like": id})
    expected = classes | {"favorable": "good", "where[0].operand": "payday", "class_of.Rolled Over": ""}
    assert expected.items() <= form_in(again, "target")[2].items() and "has no field" not in again.text
