"""One decision, told the same way everywhere.

The truth is what /predict answers, one applicant at a time. Everything else that states or counts decisions must agree.
"""

import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from tests import engines
from tests.client import finish, new_name, ok
from tests.service.ledger.steps import changes, logged, review
from tests.service.random_versions import (
    DERIVED,
    HARMLESS_INPUTS,
    Case,
    address,
    applications,
    make_version,
    read_csv,
    records,
    reference,
    revised,
    upload_frame,
    with_inputs,
    with_strangers,
)
from tests.service.web.console.pages import Page
from whytree.core.schema.columns import Column

pytestmark = pytest.mark.slow

CASES = [
    Case(0, "tree"),
    Case(1, "scorecard"),
    Case(2, "tree", weighted=True),
    Case(3, "scorecard", weighted=True),
    Case(4, "tree", origin="pmml"),
    Case(5, "scorecard", origin="version"),
    Case(6, "scorecard", origin="edited"),
    Case(7, "tree", origin="edited"),
]
RATES = {"favorable_rate": "approve", "referral_rate": "refer", "decline_rate": "decline"}
TOLD = ["action", "favorable", "prediction", "needs_review"]
PRICED = ["grade", "terms", "derived"]


@dataclass
class Book:
    """A version, some later applicants, and what it answered each of them on the record."""

    case: Case
    version: dict
    dataset: dict
    frame: pd.DataFrame
    truth: pd.DataFrame  # with `final`: the action once any review counts

    @property
    def types(self):
        """The type of each column that a request sends."""
        types = {column["name"]: column["type"] for column in self.version["columns"]}
        return {name: types[name] for name in self.version["features"]}

    @property
    def weight(self):
        return self.frame.weight if self.case.weighted else None


def plain(values):
    """Some values as a list, with None for each way in which a format says that there is none."""
    return [None if pd.isna(value) or value == "" else value for value in values]


def assert_flat_fields_agree(book, table):
    """A table or a set of tensors has the grade, each term and each derived field, to the last digit."""
    truth = book.truth
    assert plain(table["grade"]) == plain(truth.grade)
    for name in ("apr", "limit", "product"):
        assert plain(table[f"term_{name}"]) == [(terms or {}).get(name) for terms in truth.terms], name
    for name in DERIVED:
        assert plain(table[f"derived_{name}"]) == [derived[name] for derived in truth.derived], name


def shares(actions, weight=None):
    return pytest.approx([np.average(actions == action, weights=weight) for action in RATES.values()])


def rates(figures, prefix=""):
    return [figures[prefix + name] for name in RATES]


def what_if(api, version, frame):
    body = {"model": reference(version), "record": False, "rows": [{"features": row} for row in records(frame)]}
    return pd.DataFrame(ok(api.post("/predict/batch", json=body))["results"])


def run(api, route, book, **options):
    result = finish(api, route, {"model": reference(book.version), **options})
    return ok(api.get(f"{route}/{result[route.strip('/s')]}"))


@pytest.fixture(scope="module", params=CASES, ids=str)
def book(request, api):
    case = request.param
    frame = with_inputs(with_strangers(applications(300, 100 + case.seed), case.seed), case.seed)
    dataset = upload_frame(api, frame)
    version = make_version(api, case, upload_frame(api, applications(2000, case.seed)), dataset)
    asked = (
        {"model": reference(version), "reference": str(row), "features": features}
        for row, features in enumerate(records(frame))
    )
    truth = pd.DataFrame([ok(api.post("/predict", json=body)) for body in asked])
    truth["final"] = truth.action

    # People decide most referrals, and hear a few appeals.
    rng = np.random.default_rng(case.seed)
    for row in truth.index[rng.random(len(truth)) < np.where(truth.action == "refer", 0.6, 0.05)]:
        approves = bool(rng.random() < 0.6)
        ok(review(api, truth.loc[row], approves, "Seen by a person"))
        truth.loc[row, "final"] = "approve" if approves else "decline"
    return Book(case, version, dataset, frame, truth)


def test_only_an_approval_is_favorable(book):
    truth = book.truth
    assert truth.favorable.tolist() == (truth.action == "approve").tolist()
    # The case has each thing that could be mistaken for another.
    referred = truth[truth.action == "refer"]
    assert set(truth.action) == set(truth.final) == set(RATES.values())
    assert set(referred.prediction) == {"good", "bad"}
    assert {"refer_band", "refer_rule", "out_of_range"} <= {each["code"] for own in referred.warnings for each in own}


def test_the_case_has_what_formulas_and_grades_make_hard(book):
    truth = book.truth
    limit = book.frame["credit limit"]
    ratios = [derived["limit_used"] for derived in truth.derived]
    assert ratios == plain(book.frame.balance / limit.where(limit > 0))
    assert {0, -9} <= set(limit) and 0.9 in ratios
    assert book.case.origin == "pmml" or book.version["importances"]["limit_used"] > 0
    assert {name for hit in truth.rules_hit for name in hit} >= {"fraud", "unserved", "cap", "new", "unsecured"}
    assert truth.grade.nunique() > 1
    assert truth.grade.isna().tolist() == (truth.action == "decline").tolist()


def test_batches_and_explanations_agree_and_advice_ends_in_an_approval(api, book):
    assert what_if(api, book.version, book.frame)[TOLD + PRICED].equals(book.truth[TOLD + PRICED])
    rows = [{"features": row} for row in records(book.frame)]
    body = {"model": reference(book.version), "record": False, "rows": rows}
    explained = pd.DataFrame(ok(api.post("/explain/batch", json=body))["results"])
    assert explained[TOLD + PRICED].equals(book.truth[TOLD + PRICED])
    assert explained.adverse_factors.map(bool).tolist() == (explained.prediction == "bad").tolist()
    given = [
        (row["features"], told, advice)
        for row, told in zip(rows, explained.itertuples(), strict=True)
        for advice in told.counterfactuals or (told.held_back or {}).get("counterfactuals", [])
    ]
    advised = [{"features": features | advice["changes"]} for features, _, advice in given]
    answers = ok(api.post("/predict/batch", json=body | {"rows": advised}))["results"]
    assert {answer["action"] for answer in answers} == {"approve"}
    for (_, told, advice), answer in zip(given, answers, strict=True):
        assert (answer["grade"], answer["derived"]) == (advice["grade"], told.derived | advice["derived"])
        assert not told.held_back or answer["grade"] <= told.held_back["next_grade"]


def test_the_test_metrics_agree(api, book):
    if book.case.origin == "pmml":  # its figures are of the data set that it was imported with
        figures = book.version["metrics"]["train"]
        rows = applications(2000, book.case.seed).assign(**HARMLESS_INPUTS)
        expected = shares(what_if(api, book.version, rows).action)
    else:
        figures, expected = book.version["metrics"]["test"], shares(book.truth.action, book.weight)
    assert rates(figures) == expected


def test_each_line_of_cutoffs_is_what_a_revision_to_it_answers(api, book):
    stakes = {"dataset": book.dataset["id"], "gain": 1, "loss": 3}
    lines = ok(api.get(f"{address(book.version)}/cutoffs", params=stakes))["items"]
    if book.case.origin == "trained":
        on_test_rows = ok(api.get(f"{address(book.version)}/cutoffs", params={"gain": 1, "loss": 3}))["items"]
        assert on_test_rows == lines
    lines = [line for line in lines if line["cutoff"] > book.version["refer_from"]]
    for line in (lines[0], lines[len(lines) // 2], lines[-1]):
        actions = what_if(api, revised(api, book.version, cutoff=line["cutoff"]), book.frame).action
        assert [line["approval_rate"], line["referral_rate"], line["decline_rate"]] == shares(actions, book.weight)
        earned = (actions == "approve") * np.where(book.frame.status == "good", 1, -3)
        assert line["profit"] == pytest.approx(np.average(earned, weights=book.weight))


@pytest.mark.parametrize("rows", ["dataset", "decisions"])
def test_a_comparison_counts_every_move(api, book, rows):
    cutoff = book.version["cutoff"] + 0.15
    candidate = revised(api, book.version, cutoff=cutoff, refer_from=0.1, rules=book.version["rules"][1:2])
    before, after = book.truth.action, what_if(api, candidate, book.frame).action
    both = {"baseline": reference(book.version), "candidate": reference(candidate)}
    found = ok(api.post("/comparisons", json=both | {rows: book.dataset["id"] if rows == "dataset" else {}}))

    moves = {(move["from"], move["to"]): move["count"] for move in found["moves"]}
    assert moves == {pair: ((before == pair[0]) & (after == pair[1])).sum() for pair in permutations(RATES.values(), 2)}
    assert moves["approve", "refer"] and moves["decline", "refer"]
    assert found["overall"]["changed"] == (before != after).sum()
    assert found["swap_out"]["count"] == ((before == "approve") & (after != "approve")).sum()
    for group in [found["overall"], *found["attributes"][0]["groups"]]:
        own = book.frame.sex == group["group"] if "group" in group else slice(None)
        weight = book.frame.weight[own] if book.case.weighted and rows == "dataset" else None
        assert rates(group, "baseline_") == shares(before[own], weight)
        assert rates(group, "candidate_") == shares(after[own], weight)
    for segment in found["segments"]:
        assert 0 < segment["count"] <= moves[segment["baseline"]["action"], segment["candidate"]["action"]]
    changes = {(change["part"], change["change"], change["name"]) for change in found["policy_changes"]}
    gone = {("rule", "removed", rule["name"]) for rule in book.version["rules"] if rule["name"] != "look"}
    gone.add(("input", "removed", "fraud"))  # with its rule gone, no request need send it
    assert changes == {("cutoff", "changed", None), ("refer_band", "changed", None), *gone}


def test_audits_count_the_action_or_the_final_decision(api, book):
    on_file, on_record = run(api, "/audits", book, dataset=book.dataset["id"]), run(api, "/audits", book, decisions={})
    for audit, actions in ((on_file, book.truth.action), (on_record, book.truth.final)):
        for group in audit["attributes"][0]["groups"]:
            assert rates(group) == shares(actions[book.frame.sex == group["group"]])
            assert sum(part["gap"] for part in group["gap_by_feature"]) == pytest.approx(group["gap"])
    for group in on_record["attributes"][0]["reviews"]:
        assert group["referred"] == (book.truth.action[book.frame.sex == group["group"]] == "refer").sum()


def test_evaluations_count_the_action_and_keep_reviews_apart(api, book):
    on_file = run(api, "/evaluations", book, dataset=book.dataset["id"])
    assert rates(on_file) == shares(book.truth.action, book.weight)
    on_record = run(api, "/evaluations", book, decisions={})
    assert rates(on_record) == shares(book.truth.action)
    assert on_record["reviews"]["waiting"] == (book.truth.final == "refer").sum()
    assert on_record["reviews"]["final_approval_rate"] == pytest.approx((book.truth.final == "approve").mean())


def final_grades(book):
    """Each applicant's grade once any review counts. One who is approved with none has that of the score."""
    grades = sorted(book.version["grades"], key=lambda grade: -grade["from_probability"])
    chances = (each["good"] for each in book.truth.probabilities)
    reached = [next(grade["name"] for grade in grades if chance >= grade["from_probability"]) for chance in chances]
    return book.truth.grade.fillna(pd.Series(reached)).where(book.truth.final != "decline")


def aprs(version, grades, actions):
    """The rate of each approval, and NaN for the others."""
    return grades.map({grade["name"]: grade["terms"]["apr"] for grade in version["grades"]}).where(actions == "approve")


def test_each_table_of_grades_counts_the_approvals_in_each(api, book):
    rows = {"dataset": book.dataset["id"]}
    table = ok(api.get(f"{address(book.version)}/cutoffs", params=rows))["grades"]
    assert [line["grade"] for line in table] == ["A", "B", "C"]
    for line, evaluated in zip(table, run(api, "/evaluations", book, **rows)["grades"], strict=True):
        own = (book.truth.grade == line["grade"]) & (book.truth.action == "approve")
        referred = (book.truth.grade == line["grade"]) & (book.truth.action == "refer")
        weight = book.frame.weight[own] if book.case.weighted else None
        bad_rate = np.average(book.frame.status[own] == "bad", weights=weight) if own.any() else None
        expected = [own.sum(), referred.sum(), np.average(own, weights=book.weight), bad_rate]
        for found in (line, evaluated):
            assert [found[name] for name in ("count", "referred", "share", "bad_rate")] == pytest.approx(expected)
    approved = final_grades(book)[book.truth.final == "approve"]
    for line in run(api, "/evaluations", book, decisions={})["grades"]:
        assert line["count"] == (approved == line["grade"]).sum()


def test_a_comparison_counts_every_move_between_grades(api, book):
    grades = [
        {"name": "A", "from_probability": 0.86, "terms": {"apr": 7}},
        {"name": "D", "from_probability": 0, "terms": {"apr": 15}},
    ]
    candidate = revised(api, book.version, cutoff=book.version["cutoff"] + 0.05, grades=grades)
    before, after = book.truth, what_if(api, candidate, book.frame)
    both = {"baseline": reference(book.version), "candidate": reference(candidate), "dataset": book.dataset["id"]}
    found = ok(api.post("/comparisons", json=both))
    pairs = Counter(zip(before.grade.fillna(""), after.grade.fillna(""), strict=True))
    moves = {(move["from"] or "", move["to"] or ""): move["count"] for move in found["grade_moves"]}
    assert moves and moves == {pair: count for pair, count in pairs.items() if pair[0] != pair[1]}
    moved = (aprs(candidate, after.grade, after.action) - aprs(book.version, before.grade, before.action)).dropna()
    weight = book.frame.weight[moved.index] if book.case.weighted else None
    (apr,) = found["term_changes"]
    assert (apr["count"], apr["change"]) == pytest.approx((len(moved), np.average(moved, weights=weight)))


def test_audits_give_the_grades_and_terms_of_the_approvals_that_stand(api, book):
    on_file = {"dataset": book.dataset["id"]}, book.truth.grade, book.truth.action
    on_record = {"decisions": {}}, final_grades(book), book.truth.final
    for rows, grades, actions in (on_file, on_record):
        (attribute,) = run(api, "/audits", book, **rows)["attributes"]
        means = aprs(book.version, grades, actions).groupby(book.frame.sex).mean()
        assert len(attribute["terms"]) == 2
        for group in attribute["terms"]:
            own = grades[(book.frame.sex == group["group"]) & (actions == "approve")]
            assert [each["count"] for each in group["grades"]] == [(own == name).sum() for name in "ABC"]
            apr = next(each for each in group["terms"] if each["term"] == "apr")
            assert apr["gap"] == pytest.approx(means[group["group"]] - means[attribute["reference"]], abs=1e-9)


def test_a_scoring_agrees(api, book):
    result = finish(api, "/scorings", {"model": reference(book.version), "dataset": book.dataset["id"]})
    lines = read_csv(api.get(result["download"]))
    assert lines[TOLD].to_dict("list") == book.truth[TOLD].to_dict("list")
    assert_flat_fields_agree(book, lines)


def test_each_decision_verifies_and_is_read_back_as_it_was_answered(api, book):
    assert ok(api.get("/decisions/verify"))["valid"]
    for told in book.truth.groupby(["action", "grade"], dropna=False).head(2).itertuples():
        stored = ok(api.get(f"/decisions/{told.decision_id}"))
        assert [stored[name] for name in ("action", *PRICED)] == [
            told.action,
            *plain([told.grade]),
            told.terms,
            told.derived,
        ]


def test_the_inference_protocol_agrees(api, book):
    sent = records(book.frame)
    types = book.types
    inputs = [
        {
            "name": name,
            "shape": [len(sent)],
            "datatype": "FP64" if kind == "numeric" else "BYTES",
            "data": [row[name] for row in sent],
        }
        for name, kind in types.items()
    ]
    route = f"/v2/models/{book.version['model']}/versions/{book.version['version']}/infer"
    outputs = ok(api.post(route, json={"inputs": inputs, "parameters": {"record": False}}))["outputs"]
    tensors = {each["name"]: each["data"] for each in outputs}
    assert {name: tensors[name] for name in TOLD} == book.truth[TOLD].to_dict("list")
    assert_flat_fields_agree(book, tensors)


def test_the_log_and_its_csv_agree(api, book):
    search = {"model": reference(book.version)}
    for action in RATES.values():
        found = {each["decision_id"] for each in logged(api, action=action, **search)}
        assert found == set(book.truth.decision_id[book.truth.action == action])
    lines = read_csv(api.get("/decisions", params=search | {"format": "csv"})).set_index("decision_id")
    lines = lines.loc[book.truth.decision_id]
    assert lines[TOLD].to_dict("list") == book.truth[TOLD].to_dict("list")
    assert lines.final_action.fillna("refer").tolist() == book.truth.final.tolist()
    assert lines.refusal_reasons.notna().tolist() == (book.truth.final == "decline").tolist()


def test_the_feed_agrees(api, book):
    truth = book.truth.set_index("decision_id")
    items, _ = changes(api)
    final = truth.action.to_dict() | {each["decision_id"]: each["final_action"] for each in items}
    assert [final[id] for id in truth.index] == truth.final.tolist()
    stored = {each["decision_id"]: each for each in logged(api, model=reference(book.version))}
    for item in (each for each in items if each["decision_id"] in stored):
        assert all(item[name] == stored[item["decision_id"]][name] for name in ("final_grade", "final_terms"))
    for id, told in truth[truth.grade.notna()].iterrows():
        expected = (told.grade, told.terms) if told.final == "approve" else (None, None)
        assert (stored[id]["final_grade"], stored[id]["final_terms"]) == expected


def test_the_console_shows_the_action_or_the_final_decision(api, book):
    words = {"approve": "approved", "refer": "referred", "decline": "declined"}
    for (action, final), own in book.truth.groupby(["action", "final"]):
        for row in own.groupby("prediction").head(1).index:
            id, text = own.decision_id[row], words[action]
            if ok(api.get(f"/decisions/{id}"))["review"]:
                text = f"{'approved' if final == 'approve' else 'refused'} on review"
            heading = api.get(f"/console/decisions/{id}").text.partition('id="answer"')[2].partition("<h2>")[2]
            assert heading.strip().lower().startswith(text)
            listed = Page(api.get("/console/decisions", params={"model": reference(book.version), "reference": row}))
            assert text in listed.text.rpartition("Asked by")[2]


def test_a_notice_gives_the_reasons_of_the_refusal_that_stands(api, book):
    def notice(id):
        return api.get(f"/decisions/{id}/notice", params={"format": "text"})

    for (_, final, _), own in book.truth.groupby(["action", "final", "prediction"]):
        id = own.decision_id.iloc[0]
        assert notice(id).status_code == (200 if final == "decline" else 409)
        if final == "decline":
            factors = ok(api.get(f"/decisions/{id}"))["adverse_factors"]
            assert all(factor["text"].lower() in notice(id).text.lower() for factor in factors)
            assert ("Seen by a person" in notice(id).text) == (own.action.iloc[0] != "decline")
            assert factors or "\n2. " not in notice(id).text

    # An appeal sets the model's reasons aside, even once it is corrected. A copy keeps this out of the book's log.
    copy = ok(api.post(f"/models/{new_name()}/import", content=api.get(f"{address(book.version)}/export").content), 201)
    declined = records(book.frame[book.truth.action == "decline"])[0]
    decision = ok(api.post("/predict", json={"model": reference(copy), "features": declined}))
    appeal = ok(review(api, decision, True))["review"]
    ok(review(api, decision, False, "The payslips were forged", replaces=appeal["reviewed_at"]))
    text = notice(decision["decision_id"]).text
    assert "1. The payslips were forged" in text and "\n2. " not in text


def test_each_export_agrees(api, book):
    def export(**options):
        return api.get(f"{address(book.version)}/tree", params=options).raise_for_status()

    sent = records(book.frame)
    inputs = {name: [row[name] for row in sent] for name in book.version["features"]}
    dates = [name for name, kind in book.types.items() if kind == "date"]
    in_days = inputs | {name: plain(map(Column(name, "date").encode, inputs[name])) for name in dates}
    by_onnx = engines.onnx_answers(export(format="onnx").content, in_days)
    by_pmml = engines.pmml_answers(export(format="pmml").text, in_days)
    for answers in (by_onnx, by_pmml):
        assert {name: answers[name] for name in TOLD} == book.truth[TOLD].to_dict("list")
        assert_flat_fields_agree(book, answers)

    table = [list(row) for row in zip(*inputs.values(), strict=True)]
    with closing(sqlite3.connect(":memory:")) as engine:
        for output in ("action", "prediction", "grade"):
            found = engines.answers(engine, export(format="sql", output=output).text, book.types, table)
            assert found == plain(book.truth[output])
        for name in ("apr", "limit", "product"):
            found = engines.answers(engine, export(format="sql", output=f"term_{name}").text, book.types, table)
            assert found == [(terms or {}).get(name) for terms in book.truth.terms], name
