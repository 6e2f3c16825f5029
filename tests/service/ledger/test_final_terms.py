"""Grades, terms and derived fields on the record: as answered, after a review, and as a reviewer sees them."""

import json
import re
from types import SimpleNamespace

import numpy as np
import orjson
import pandas as pd
import pytest
from sqlalchemy import select

from tests.client import ok, train
from tests.service.ledger.steps import changes, logged, review
from tests.service.random_versions import read_csv, upload_frame
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.settings import Settings
from whytree.service.ledger.reading.recorded import get_decision
from whytree.service.ledger.tables import decisions
from whytree.service.ledger.verification.replay import replay_problems
from whytree.service.registry.cache import load_version

TERMS = {"A": {"apr": 7.9, "limit": 20000}, "B": {"apr": 12.5, "limit": 8000}}
STARTS = {"A": 0.9, "B": 0.6}
GOOD = {"loan": 4000, "income": 50_000, "age": 40, "fraud": "no"}
FINAL = ("final_action", "final_grade", "final_terms")


def rule(name, action, feature, operator, operand):
    return {"name": name, "action": action, "when": [{"feature": feature, "operator": operator, "operand": operand}]}


@pytest.fixture(scope="module")
def model(api):
    """A tree on loan to income. Up to 0.2 nearly all repay, up to 0.4 three in four do, and above that few."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"income": rng.integers(20, 90, 3000) * 1000, "age": rng.integers(20, 70, 3000)})
    share = rng.uniform(0.02, 0.6, len(frame))
    frame["loan"] = (share * frame.income).round(-1)
    frame["repaid"] = rng.random(len(frame)) < np.select([share <= 0.2, share <= 0.4], [0.98, 0.75], 0.2)
    policy = {
        "inputs": {"fraud": {"type": "categorical", "values": ["yes", "no"]}},
        "derived": {"loan_to_income": "loan / income", "burden": "loan / (80 - age)", "twice": "2 * burden"},
        "rules": [
            rule("fraud", "decline", "fraud", "in", ["yes"]),
            rule("large", "refer", "income", ">", 80_000),
            rule("heavy", "decline", "twice", ">", 2000),
        ],
        "grades": [{"name": name, "from_probability": STARTS[name], "terms": TERMS[name]} for name in TERMS],
        "cutoff": 0.6,
    }
    options = {"favorable": True, "features": ["loan_to_income"], "protected": ["age"], "params": {"max_depth": 2}}
    return train(api, upload_frame(api, frame), "repaid", **options, **policy)["model"]


def decide(api, model, applicant_id=None, **changed):
    return ok(api.post("/predict", json={"model": model, "applicant_id": applicant_id, "features": GOOD | changed}))


def final(decision):
    return tuple(decision[name] for name in FINAL)


def approved(grade):
    return "approve", grade, TERMS[grade]


DECLINED = "decline", None, None


@pytest.mark.parametrize(
    ("changed", "grade", "at_first", "on_approval"),
    [
        ({}, "A", approved("A"), "A"),
        ({"loan": 15_000}, "B", approved("B"), "B"),
        ({"income": 85_000}, "A", (None, None, None), "A"),  # referred
        ({"fraud": "yes"}, None, DECLINED, "A"),  # by a rule, with a good score
        ({"loan": 27_000}, None, DECLINED, "B"),  # by a score that reaches no grade
    ],
)
def test_the_final_grade_follows_the_review_and_the_rest_stays_as_answered(
    api, model, changed, grade, at_first, on_approval
):
    _, cursor = changes(api)
    answer = decide(api, model, **changed)
    id = answer["decision_id"]
    assert answer["grade"] == grade

    def check(expected):
        stored = ok(api.get(f"/decisions/{id}"))
        (listed,) = (each for each in logged(api, model=model) if each["decision_id"] == id)
        for shown in (stored, listed):
            assert final(shown) == expected
            assert all(shown[name] == answer[name] for name in ("derived", "grade", "terms"))
        lines = read_csv(api.get("/decisions", params={"model": model, "format": "csv"}))
        line = lines.set_index("decision_id").loc[id].astype(object).fillna("")
        assert (line.grade or None, line.final_grade or None) == (grade, expected[1])
        cells = [json.loads(cell or "null") for cell in (line.derived, line.terms, line.final_terms)]
        assert cells == [answer["derived"], answer["terms"], expected[2]]

    check(at_first)
    approval = ok(review(api, answer, True))["review"]
    check(approved(on_approval))
    page = api.get(f"/console/decisions/{id}").text
    assert f"<h2>Grade {on_approval}</h2>" in page and f"{TERMS[on_approval]['limit']:,}" in page
    assert "loan / income" in page
    ok(review(api, answer, False, replaces=approval["reviewed_at"]))
    check(DECLINED)
    assert list(map(final, changes(api, cursor)[0])) == [approved(on_approval), DECLINED]


def test_a_notice_gives_a_derived_field_or_an_input_as_its_reason(api, model):
    for changed, words in (({"loan": 27_000}, "loan-to-income ratio is too high"), ({"fraud": "yes"}, "fraud")):
        notice = api.get(f"/decisions/{decide(api, model, **changed)['decision_id']}/notice?format=text").text
        assert words in notice.partition("\n1. ")[2].splitlines()[0].lower()


def test_a_reviewer_sees_no_derived_field_that_has_a_protected_part(api, sqlite_server, model):
    ctx = Context(Settings(database_url=sqlite_server.database_url))
    secrets = re.compile(r"\b(age|burden|twice|heavy)\b")
    for changed in ({}, {"loan": 15_000}, {"loan": 27_000}, {"loan": 9000, "age": 75}):
        id = decide(api, model, **changed)["decision_id"]
        assert secrets.search(api.get(f"/decisions/{id}").text)
        seen = get_decision(ctx, id, Caller("", "underwriter", "reviewer"))
        assert not secrets.search(seen.model_dump_json())
        assert (list(seen.features), list(seen.derived)) == (["loan", "income", "fraud"], ["loan_to_income"])
        if changed == {"loan": 15_000}:  # its advice also moves the hidden fields, and says so
            assert [factor.features for factor in seen.held_back.factors] == [["loan_to_income"]]
    ctx.db.close()


@pytest.mark.parametrize("forged", [{"grade": "A"}, {"terms": {"apr": 1.0, "limit": 8000}}])
def test_verifying_notices_another_grade_or_term_even_under_a_new_hash(api, sqlite_server, model, forged):
    ctx = Context(Settings(database_url=sqlite_server.database_url))
    id = decide(api, model, loan=15_000)["decision_id"]
    with ctx.db.read() as connection:
        row = connection.execute(select(decisions).where(decisions.c.id == id)).one()
    version = load_version(ctx, model, 1)
    ctx.db.close()
    edited = SimpleNamespace(**row._asdict() | {"result": orjson.dumps(json.loads(row.result) | forged).decode()})
    for sound in (1, 100):  # one by one, and by column
        problems = replay_problems(version, [*[row] * sound, edited], has_search_keys=True)
        assert [problem.code for problem in problems] == ["replay_differs"]
