"""Monitoring gives no comfort that it has not earned, and raises no alarm without cause."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sklearn.metrics import roc_auc_score

from tests.client import decide, finish, new_name, ok, refused, train
from tests.service.ledger.steps import review
from tests.service.random_versions import FEATURES, address, loans, records, reference, revised, upload_frame
from tests.service.web.console.pages import Page
from whytree.core.analysis.monitoring.drift import drift_baseline
from whytree.service.kit.context import Context
from whytree.service.kit.settings import Settings
from whytree.service.populations.baselines import baseline_of
from whytree.service.populations.rows import version_rows
from whytree.service.registry.cache import load_version

pytestmark = pytest.mark.slow

ROLES = {"favorable": "good", "features": FEATURES, "protected": ["sex"], "tune": {"max_leaves": 12, "folds": 2}}


@pytest.fixture(scope="module")
def past(api):
    frame = loans(3000, 0)
    return upload_frame(api, frame), frame


@pytest.fixture(scope="module")
def file(api, past):
    return api.get(f"{address(train(api, past[0], 'status', **ROLES))}/export").content


@pytest.fixture
def version(api, file):
    return ok(api.get(address(ok(api.post(f"/models/{new_name()}/import", content=file), 201))))


def evaluate(api, version, frame=None, **options):
    options |= {} if frame is None else {"dataset": upload_frame(api, frame)["id"]}
    result = finish(api, "/evaluations", {"model": reference(version), **options})
    return ok(api.get(f"/evaluations/{result['evaluation']}"))


def codes(document):
    return [warning["code"] for warning in document["warnings"]]


def titles(document):
    return [finding["title"] for finding in document["findings"]]


def soured(frame):
    return frame.assign(status=frame.status.where(np.arange(len(frame)) % 3 > 0, "bad"))


def test_an_unknown_label_is_refused_by_name_and_count_wherever_outcomes_are_read(api, version, past):
    frame = loans(400, 1)
    frame.loc[:29, "status"], frame.loc[30, "status"], frame.loc[31:35, "status"] = "charged off", "late", ""
    dataset, name = upload_frame(api, frame)["id"], version["model"]
    pmml = api.get(f"{address(version)}/tree", params={"format": "pmml"}).content
    training = {"model": new_name(), "dataset": past[0]["id"], "target": "status", "test_dataset": dataset}
    for response in (
        api.post("/evaluations", json={"model": name, "dataset": dataset}),
        api.post("/audits", json={"model": name, "dataset": dataset}),
        api.post("/comparisons", json={"baseline": name, "candidate": name, "dataset": dataset}),
        api.get(f"{address(version)}/cutoffs", params={"dataset": dataset}),
        api.post("/train", json=training),
        api.post(f"/models/{new_name()}/import", params={"dataset": dataset, "target": "status"}, content=pmml),
    ):
        assert refused(response, 422, "'charged off' in 30 rows, 'late' in 1 row.")["code"] == "unknown_label"


def test_outcomes_may_be_in_a_column_of_another_name(api, version):
    frame = loans(400, 1)
    renamed = frame.assign(result=frame.status.str.upper(), status="open")
    assert evaluate(api, version, renamed, outcome_column="result")["auc"] == evaluate(api, version, frame)["auc"]
    body = {"model": version["model"], "dataset": upload_frame(api, renamed)["id"], "outcome_column": "results"}
    refused(api.post("/evaluations", json=body), 422, "'result'")


def test_only_enough_later_outcomes_clear_a_concern(api, past):
    first = train(api, past[0], "status", **ROLES)
    name = first["model"]

    def health():
        gauges = {
            (sample.name.removeprefix("whytree_evaluation_"), sample.labels["version"]): sample.value
            for family in text_string_to_metric_families(api.get("/metrics").text)
            for sample in family.samples
            if sample.name.startswith("whytree_evaluation_") and sample.labels["model"] == name
        }
        found = ok(api.get(f"/models/{name}/health"))
        assert gauges.get(("concerns", str(found["version"])), 0) == len(found["concerns"])
        assert gauges.get(("auc", str(found["version"]))) == (found["evaluation"] or {}).get("auc")
        return found

    evaluate(api, first)
    evaluate(api, train(api, past[0], "status", name, seed=1, **ROLES), loans(500, 1))  # it was never live
    assert health()["status"] == "never_evaluated"
    raised = evaluate(api, first, soured(loans(2500, 2)))
    assert health()["status"] == "concern"

    live = revised(api, first, cutoff=0.6, promote=True)
    for rows in (
        {},
        {"dataset": past[0]["id"]},
        {"frame": loans(60, 3)},
        {"frame": loans(2500, 4).drop(columns="status")},
    ):
        evaluate(api, live, **rows)
        assert {concern["evaluation"] for concern in health()["concerns"]} == {raised["id"]}
    assert codes(health()) == ["no_outcomes"]
    evaluate(api, live, loans(2500, 5))
    assert (health()["status"], health()["version"]) == ("no_concern", live["version"])


def test_a_concern_is_settled_only_by_rows_that_could_have_shown_it(api, version, past):
    def dated(seed, year):
        return loans(4000, seed).assign(day=[f"{year}-{1 + row // 500:02}-15" for row in range(4000)])

    def concerns():
        return [each["title"] for each in ok(api.get(f"/models/{version['model']}/health"))["concerns"]]

    by, frame = {"every": "month", "column": "day"}, dated(1, 2025)
    frame.loc[(frame.home == "rent") & (frame.day >= "2025-05") & (frame.index % 2 == 0), "status"] = "bad"
    evaluate(api, version, frame, by=by)
    title = "Where home is rent, outcomes are worse than the model states since 2025-05"
    for rows, options in (
        (frame[frame.day < "2025-05"], {"by": by}),
        (frame.assign(status=frame.status.where(frame.home != "rent")), {"by": by}),
        (loans(4000, 2), {}),  # it might be of any time
    ):
        evaluate(api, version, rows, **options)
        assert title in concerns()

    # The training rows, in another file, and then with a few more.
    shuffled = past[1].sample(frac=1, random_state=0).assign(day="2025-09-01")
    again = evaluate(api, version, shuffled, by=by)
    assert (again["later_rows"], codes(again)) == (False, ["training_rows"])
    longer = evaluate(api, version, pd.concat([shuffled, dated(3, 2026)[:100]]), by=by)
    assert longer["count"] == pytest.approx(100, abs=2) and title in concerns()
    evaluate(api, version, dated(4, 2026), by=by)
    assert concerns() == []


def test_a_model_with_no_test_rows_is_set_against_its_training_rows(api, past):
    options = {"favorable": "good", "features": FEATURES, "test_fraction": 0}
    memorising, sound = (train(api, past[0], "status", params=params, **options) for params in ({}, {"max_depth": 2}))
    later = loans(2000, 1)
    assert "The model ranks worse than on the training rows" in titles(evaluate(api, memorising, later))
    assert titles(evaluate(api, sound, later)) == []

    pmml = api.get(f"{address(memorising)}/tree", params={"format": "pmml"}).content
    bare = ok(api.post(f"/models/{new_name()}/import?favorable=good&target=status", content=pmml), 201)
    assert "no_reference" in codes(evaluate(api, bare, later))
    guessing = evaluate(api, bare, later.assign(status=later.status.to_numpy()[::-1]))
    assert "The model ranks these applicants hardly better than a guess" in titles(guessing)
    held_out = train(api, past[0], "status", **ROLES)
    found = ok(api.post("/comparisons", json={"baseline": reference(held_out), "candidate": reference(bare)}))
    assert found["auc_change"] > 0.1 and found["better"] is None


def test_a_file_of_only_the_booked_loans_is_known_for_one(api, version):
    frame = loans(6000, 1)
    sent = frame.astype(object).where(frame.notna(), None)
    booked = frame[decide(api, reference(version), sent, record=False).action == "approve"]
    found = evaluate(api, version, booked)
    assert (found["findings"], codes(found)) == ([], ["selected_outcomes"])
    assert evaluate(api, version, soured(booked))["findings"]
    asked = {"model": reference(version), "dataset": found["population"]["dataset"]}
    assert "selected_outcomes" in codes(ok(api.get(f"/audits/{finish(api, '/audits', asked)['audit']}")))


def test_a_drafts_shares_are_not_given_as_productions(api, version):
    found = evaluate(api, revised(api, version, cutoff=0.2), loans(500, 1))
    latest = ok(api.get(f"/models/{version['model']}/health"))["evaluation"]
    assert (latest["auc"], latest["favorable_rate"]) == (found["auc"], None)


def test_reviewers_who_favor_one_group_are_a_finding(api, version):
    frame = loans(600, 1)
    referring = revised(api, version, cutoff=0.7, refer_from=0.45)
    decided = decide(api, reference(referring), frame.astype(object).where(frame.notna(), None))
    for row in decided.index[decided.action == "refer"][:50]:
        ok(review(api, decided.loc[row], bool(frame.sex[row] == "male")))
    audit = finish(api, "/audits", {"model": reference(referring), "decisions": {}})["audit"]
    assert "By sex, reviewers approve “female” less often than “male”" in titles(ok(api.get(f"/audits/{audit}")))


def test_a_versions_own_warnings_lead_its_reports(api, past):
    leaky = past[1].assign(recovered=(past[1].status == "bad") * 100)
    version = train(
        api,
        upload_frame(api, leaky),
        "status",
        favorable="good",
        protected=["sex"],
        params={"max_depth": 2},
        exclude=["weight"],
    )
    later = loans(500, 1).pipe(lambda frame: frame.assign(recovered=(frame.status == "bad") * 100))
    audit = finish(api, "/audits", {"model": reference(version)})["audit"]
    for report in (f"/evaluations/{evaluate(api, version, later)['id']}", f"/audits/{audit}"):
        text = Page(api.get(f"{report}/report")).text
        assert "Nothing was found" not in text
        assert text.index("'recovered' gives the target away") < text.index("95% interval")


@pytest.mark.parametrize(
    "family", [{}, {"family": "scorecard", "tune": {"max_splits": 12, "folds": 2}}], ids=["tree", "card"]
)
def test_a_weighted_sample_is_no_drift_from_its_population(api, family):
    def sampled(frame):
        """A tenth of the good loans, each standing for ten."""
        kept = frame[(frame.status == "bad") | (np.arange(len(frame)) % 10 == 0)]
        return kept.assign(weight=np.where(kept.status == "good", 10, 1))

    version = train(api, upload_frame(api, sampled(loans(12_000, 0))), "status", weight="weight", **ROLES | family)
    population, sample = loans(5000, 1).drop(columns="weight"), sampled(loans(8000, 2))
    found = [evaluate(api, version, rows) for rows in (population, sample, None)]
    assert [(each["findings"], each["weight"]) for each in found] == [([], None), ([], "weight"), ([], "weight")]
    assert max(each["psi"] for each in [found[0], *found[0]["drift"]["features"]]) < 0.05
    chance = decide(api, reference(version), sample.astype(object).where(sample.notna(), None), record=False)
    area = roc_auc_score(sample.status == "good", chance.probabilities.str["good"], sample_weight=sample.weight)
    assert found[1]["auc"] == pytest.approx(area)
    assert found[2]["auc"] == pytest.approx(version["metrics"]["test"]["auc"])
    for rows in (population, sample):
        assert evaluate(api, version, soured(rows) if rows is population else rows.assign(weight=1))["findings"]


def test_a_weighted_version_of_format_2_gets_a_weighted_baseline_from_its_rows(api, sqlite_server, past):
    trained = train(api, past[0], "status", weight="weight", **ROLES)
    ctx = Context(Settings(database_url=sqlite_server.database_url))
    with closing(ctx.db):
        version = load_version(ctx, trained["model"], 1)
        unweighted = drift_baseline(version.model, version_rows(ctx, version).train.X)
        stored = replace(version, content=version.content.model_copy(update={"drift": unweighted}))
        assert baseline_of(ctx, stored) == (version.content.drift, []) and unweighted != version.content.drift
        _, (warning,) = baseline_of(ctx, replace(stored, imported=True))
    assert warning.code == "unweighted"


def test_every_figure_of_a_finding_can_be_counted_again_from_its_words(api, version):
    frame, draw = loans(8000, 1), np.random.default_rng(0).random(8000)
    renting, owning_a_car = frame.home == "rent", frame.owns_car == "true"
    frame.loc[(renting & (draw < 0.7)) | (owning_a_car & (draw > 0.7)), "status"] = "bad"
    found = evaluate(api, version, frame)
    places = {"Where home is rent": renting, "Where owns_car is true": owning_a_car}
    findings = {
        each["title"].partition(",")[0]: each["points"][0]
        for each in found["findings"]
        if each["code"] == "calibration"
    }
    assert findings.keys() == places.keys()
    for title, rows in places.items():
        assert f"{(frame.status[rows] == 'good').mean():.1%} of these {rows.sum():,} rows" in findings[title]


def test_decisions_of_a_revision_are_covered_and_those_of_another_model_are_not(api, version, past):
    pmml = api.get(f"{address(version)}/tree", params={"format": "pmml"}).content
    bare = ok(api.post(f"/models/{version['model']}/import", params={"favorable": "good"}, content=pmml), 201)
    other = train(api, past[0], "status", version["model"], seed=1, **ROLES)
    rule = {"name": "flag", "action": "refer", "when": [{"feature": "inquiries", "operator": ">", "operand": 3}]}
    ruled, rows = revised(api, other, rules=[rule]), records(loans(40, 1))
    for maker, sent in ((bare, rows[:10]), (other, [{name: row[name] for name in FEATURES} for row in rows[:30]])):
        ok(api.post("/predict/batch", json={"model": reference(maker), "rows": [{"features": row} for row in sent]}))

    # The earlier decisions lack the new rule's column.
    found = evaluate(api, ruled, decisions={})
    assert (found["count"], codes(found)[:2]) == (30, ["other_versions", "policy_changed"])
    assert "The new rule “flag” refers where inquiries is more than 3." in found["warnings"][1]["message"]
    # An audit judges the policy too, so it follows only a change of wording.
    refused(api.post("/audits", json={"model": reference(ruled), "decisions": {}}), 422, "Other versions made 40")
    reworded = revised(api, other, notice={"closing": "Ask us."})
    audit = finish(api, "/audits", {"model": reference(reworded), "decisions": {}})["audit"]
    assert ok(api.get(f"/audits/{audit}"))["population"]["rows"] == 30
    assert {"other_versions", "no_baseline"} <= set(codes(evaluate(api, bare, decisions={})))


@pytest.mark.parametrize("extract", ["the same file", "a later extract"])
def test_a_challenger_gets_no_credit_for_rows_that_it_learned_from(api, past, extract):
    dataset, frame = past
    baseline = train(api, dataset, "status", **ROLES)
    if extract == "a later extract":
        dataset = upload_frame(api, frame.sample(frac=1, random_state=0))
    memorising = {"favorable": "good", "features": FEATURES, "params": {}, "seed": 1}
    candidate = train(api, dataset, "status", **memorising)
    found = ok(api.post("/comparisons", json={"baseline": reference(baseline), "candidate": reference(candidate)}))
    assert found["population"]["rows"] == 600 and 80 < found["outcome_count"] < 160
    assert found["auc_change"] < 0 and found["better"] != "candidate" and codes(found) == ["training_rows"]
    later = {"dataset": upload_frame(api, loans(1500, 1))["id"]}
    for first, second, better in ((baseline, candidate, "baseline"), (candidate, baseline, "candidate")):
        found = ok(
            api.post("/comparisons", json={"baseline": reference(first), "candidate": reference(second), **later})
        )
        assert (found["better"], found["outcome_count"], codes(found)) == (better, 1500, [])
        assert found["verdict"].startswith(f"The {better} predicts better.")

    candidate = train(api, dataset, "status", test_fraction=0, **memorising)
    found = ok(api.post("/comparisons", json={"baseline": reference(baseline), "candidate": reference(candidate)}))
    assert (found["auc_change"], found["better"], found["swap_in"]["bad_rate"]) == (None, None, None)
    assert "later loans" in found["verdict"] and found["overall"]["changed"]


def test_labels_of_another_tool_mean_the_same_as_trained_ones(api, past):
    numbered = upload_frame(api, past[1].assign(status=(past[1].status == "bad").astype(int)))
    trained = train(api, numbered, "status", **ROLES | {"favorable": 0})
    pmml = api.get(f"{address(trained)}/tree", params={"format": "pmml"}).text
    pmml = pmml.replace(
        'name="status" optype="categorical" dataType="integer"', 'name="status" optype="categorical" dataType="string"'
    )
    brought = ok(api.get(address(ok(api.post(f"/models/{new_name()}/import?favorable=0", content=pmml), 201))))
    assert (brought["classes"], trained["classes"]) == (["0", "1"], [0, 1])
    found = ok(api.post("/comparisons", json={"baseline": reference(trained), "candidate": reference(brought)}))
    assert found["same_outcome"] and found["auc_change"] == pytest.approx(0)
