import json

import numpy as np
import pytest

from tests.client import finish, new_name, ok, train, upload
from tests.service.web.console.pages import Page, crawl
from tests.synthetic import BUREAU_CODES, bureau_file

pytestmark = pytest.mark.slow

SMALL = {"favorable": "good", "params": {"max_depth": 4}}


def upload_frame(api, frame):
    return upload(api, frame.to_csv(index=False).encode())


def warned(answer, code):
    return [warning["column"] for warning in answer["warnings"] if warning["code"] == code]


@pytest.fixture(scope="module")
def frame():
    return bureau_file(3000)


@pytest.fixture(scope="module")
def bureau(api, frame):
    return upload_frame(api, frame)


@pytest.fixture(scope="module")
def version(api, bureau):
    info = {"late_payments": {"codes": {"96": "refused", "98": "not known"}}}
    options = {"monotonic": {"inquiries": "none"}, "feature_info": info, "tune": {"folds": 2}}
    return train(api, bureau, "status", favorable="good", **options)


@pytest.fixture(scope="module")
def applicants(frame):
    return json.loads(frame.drop(columns="status")[:200].to_json(orient="records"))


def explain(api, model, applicants):
    body = {"model": model, "record": False, "rows": [{"features": features} for features in applicants]}
    return ok(api.post("/explain/batch", json=body))["results"]


def test_a_version_lists_its_directions_and_codes(version):
    assert version["directions"].items() >= {"utilization": "decreasing", "income": "increasing"}.items()
    assert not {"inquiries", "open_accounts"} & version["directions"].keys()
    assert version["codes"] == {name: list(codes) for name, codes in BUREAU_CODES.items()}


def test_a_tree_with_params_is_grown_as_if_there_were_no_codes_or_directions(api, bureau, applicants):
    plain = train(api, bureau, "status", **SMALL)
    without = train(api, bureau, "status", **SMALL, feature_info={name: {"codes": {}} for name in BUREAU_CODES})
    given = train(api, bureau, "status", **SMALL, feature_info={"months_since_late": {"codes": {"-7": ""}}})
    assert plain["fingerprint"] == without["fingerprint"] != given["fingerprint"]
    assert plain["directions"] == without["codes"] == {}
    assert set(warned(plain, "codes_compared")) == BUREAU_CODES.keys() and not warned(without, "codes_compared")
    coded = [features | {"utilization": -9, "late_payments": 98} for features in applicants]
    said = {factor["text"] for answer in explain(api, plain["model"], coded) for factor in answer["adverse_factors"]}
    about_late = {text for text in said if "late payments" in text}
    assert about_late and all(text.endswith(" on record") and "98" not in text for text in about_late)


def test_an_imported_copy_explains_alike(api, version, applicants):
    name, exported = new_name(), api.get(f"/models/{version['model']}/versions/1/export").content
    ok(api.post(f"/models/{name}/import", content=exported), 201)
    original, copy = (explain(api, model, applicants) for model in (version["model"], name))
    assert [answer | {"model": name} for answer in original] == [answer | {"model": name} for answer in copy]
    assert all(bool(answer["adverse_factors"]) != answer["favorable"] for answer in original)


def test_the_splits_that_competed_never_compare_a_code(api, version):
    route = f"/models/{version['model']}/versions/1/nodes/0/splits"
    splits = {split["feature"]: split for split in ok(api.get(route))["items"]}
    assert splits["income"]["threshold"] and splits["months_since_late"]["threshold"] is None
    groups = splits["months_since_late"]["groups"]
    assert sorted(groups[0] + groups[1]) == ["code -7", "code -8", "code -9", "no code"]
    assert ok(api.get(route, params={"feature": "months_since_late"}))["items"] == []


def test_the_console_shows_the_evidence_and_leads_with_adverse_factors(api, version, applicants):
    home = f"/console/models/{version['model']}/versions/1"
    pages = {page.address: page for _, page in crawl(api, home, lambda link: link.startswith(home)) if page}
    details = pages[f"{home}/details"].text
    assert "utilization decreasing, learned The rate falls" in details and "inquiries no direction, as given" in details
    assert f"{version['trends']['utilization']['bands'][0]['rate']:.1%}" in details
    assert "96 (refused), 98 (not known) given" in details and "-9, -8, -7 found" in details
    nodes = ok(api.get(f"/models/{version['model']}/versions/1/tree"))["nodes"]
    coded = next(node for node in nodes if any("code" in child["text"] for child in node["children"]))
    assert "chosen any other value against code" in Page(api.get(f"{home}/nodes/{coded['id']}")).text

    answers = explain(api, version["model"], applicants)
    row = next(row for row, answer in enumerate(answers) if answer["counterfactuals"])
    text = Page(api.get(f"{home}/try", params={"row": row + 1})).text
    assert text.index(answers[row]["adverse_factors"][0]["text"]) < text.index("The path on the tree")


def test_fairer_alternatives_keep_the_directions_and_codes(api):
    frame = bureau_file(2500)
    group = np.where(frame.utilization + np.random.default_rng(1).normal(0, 25, 2500) > 50, "a", "b")
    options = {"favorable": "good", "protected": ["group"], "tune": {"folds": 2, "max_leaves": 16}}
    baseline = train(api, upload_frame(api, frame.assign(group=group)), "status", **options)
    candidates = finish(api, "/alternatives", {"model": baseline["model"], "attribute": "group"})["candidates"]
    assert candidates
    for candidate in candidates:
        found = ok(api.get(f"/models/{baseline['model']}/versions/{candidate['version']}"))
        for field in ("directions", "codes"):
            assert found[field] == {name: own for name, own in baseline[field].items() if name in found["features"]}


def test_a_scoring_names_columns_that_are_out_of_range_or_in_another_unit(api, version):
    def score(frame):
        return finish(api, "/scorings", {"model": version["model"], "dataset": upload_frame(api, frame)["id"]})

    fresh = bureau_file(400, seed=5)
    assert not warned(score(fresh), "out_of_range")
    shares = fresh.utilization.where(fresh.utilization < 0, fresh.utilization / 100)
    fresh.loc[:2, "late_payments"] = 720
    result = score(fresh.assign(utilization=shares))
    said = {each["column"]: each["message"] for each in result["warnings"] if each["code"] == "out_of_range"}
    assert said.keys() == {"utilization", "late_payments"}
    assert "another unit" in said["utilization"] and said["late_payments"].endswith(": 3.")
    assert ok(api.get(f"/scorings/{result['scoring']}"))["needs_review"] >= 3


def test_the_inference_protocol_flags_each_row_and_warns_once_for_each_column(api, version, applicants):
    rows = [applicants[0] | {"utilization": 700 + row} for row in range(60)] + [applicants[0] | {"late_payments": 500}]
    inputs = [
        {"name": name, "datatype": "BYTES", "shape": [len(rows)], "data": [str(row[name]) for row in rows]}
        for name in version["features"]
    ]
    body = {"inputs": inputs, "outputs": [{"name": "needs_review"}], "parameters": {"record": False}}
    answer = ok(api.post(f"/v2/models/{version['model']}/infer", json=body))
    assert all(answer["outputs"][0]["data"])
    warnings = {"warnings": json.loads(answer["parameters"]["warnings"])}
    assert warned(warnings, "out_of_range") == ["utilization", "late_payments"]


@pytest.fixture(scope="module")
def people(api):
    rng, frame = np.random.default_rng(0), bureau_file(600)[["utilization", "age", "average_balance", "status"]]
    sex = rng.integers(1, 3, 600)
    columns = {
        "applicant_sex": sex,
        "title": np.where(sex == 1, "T1", rng.choice(["T2", "T3"], 600)),
        "trade": np.where((sex == 1) == (rng.random(600) < 0.8), "building", "care"),
        "household": rng.choice(["single male", "female"], 600),
        "disability_score": rng.random(600).round(3),
        "nationality": [f"land {row % 120}" for row in rng.permutation(600)],
        "birth_year": 2024 - frame.age,
    }
    return upload_frame(api, frame.assign(**columns))


ORDINARY = ["utilization", "age", "average_balance", "trade", "birth_year"]


def test_columns_that_look_protected_are_withheld_and_audited(api, people):
    version = train(api, people, "status", **SMALL)
    assert version["features"] == ORDINARY
    assert set(version["protected"]) == {"applicant_sex", "title", "household", "disability_score"}
    assert set(warned(version, "looks_protected")) == {*version["protected"], "nationality"}
    audit = ok(api.get(f"/audits/{finish(api, '/audits', {'model': version['model']})['audit']}"))
    assert audit["settings"]["protected"] == version["protected"]
    details = Page(api.get(f"/console/models/{version['model']}/versions/1/details")).text
    assert "'title' all but determines 'applicant_sex'" in details


def test_what_gives_away_a_named_or_excluded_attribute_is_withheld_too(api, people):
    version = train(api, people, "status", **SMALL, protected=["age"], exclude=["applicant_sex", "household"])
    assert version["features"] == ["utilization", "average_balance", "trade"]
    assert set(version["protected"]) == {"age", "birth_year", "title", "disability_score"}


def test_features_lets_a_column_in_and_without_a_favorable_label_none_is_withheld(api, people):
    named = train(api, people, "status", **SMALL, features=["utilization", "applicant_sex", "title"])
    assert named["features"] == ["utilization", "applicant_sex", "title"]
    assert warned(named, "protected_feature") == ["applicant_sex", "title"]
    neutral = train(api, people, "status", params={"max_depth": 2})
    assert neutral["protected"] == [] and {"applicant_sex", "title"} <= set(neutral["features"])


@pytest.mark.parametrize(
    ("file", "target", "favorable", "withheld"),
    [
        ("adult.csv", "income", ">50K", {"marital.status", "race", "sex", "native.country"}),
        ("german_credit_labels.csv", "default", 1, {"personal_status", "foreign_worker"}),
    ],
)
def test_an_ordinary_proxy_in_a_public_file_stays_a_feature(api, public_data, file, target, favorable, withheld):
    version = train(api, upload(api, public_data(file)), target, favorable=favorable, params={"max_depth": 1})
    assert set(version["protected"]) == withheld
