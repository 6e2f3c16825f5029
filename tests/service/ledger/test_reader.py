"""The log, read by column, against the same decisions read one by one from `GET /decisions`."""

import math
from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from tests.client import ok, train
from tests.service.ledger.steps import logged, review
from tests.service.random_versions import (
    DERIVED,
    DERIVED_FEATURES,
    FEATURES,
    INPUTS,
    applications,
    random_policy,
    records,
    reference,
    revised,
    upload_frame,
    with_inputs,
    with_strangers,
)
from whytree.core.policy.actions import ACTIONS
from whytree.core.policy.grades import NO_GRADE
from whytree.core.schema.columns import ABSENT
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid
from whytree.service.kit.settings import Settings
from whytree.service.ledger.reading import search
from whytree.service.ledger.schemas import Period
from whytree.service.ledger.verification import contents, entries
from whytree.service.populations.growing import GrowingMatrix
from whytree.service.populations.sources import PopulationSource
from whytree.service.registry.cache import load_version

ODD_VALUES = [
    {"income": "52000"},
    {"income": -0.0},
    {"income": 2**60 + 1},
    {"home": " RENT "},
    {"owns_car": True},
    {"channel": "WEB"},
    {"channel": ["a list"]},
    {"channel": None, "sex": None},
    {'a "share"': "0.25"},
]


@pytest.fixture(scope="module", params=["tree", "scorecard"])
def model(request, api):
    """Three versions of one model. The first two decided in turns, and the third has an input that was never sent."""
    rng = np.random.default_rng(0)
    policy = random_policy(rng)
    training = applications(1000, 0).assign(channel=rng.choice(["web", "branch"], 1000))
    size = {"max_leaves": 12} if request.param == "tree" else {"max_splits": 8}
    options = {"family": request.param, "tune": size | {"folds": 2}, "favorable": "good", "protected": ["sex"]}
    first = train(api, upload_frame(api, training), "status", features=FEATURES + DERIVED_FEATURES, **options, **policy)
    grades = [
        {"name": "A", "from_probability": 0.75, "terms": {"apr": 7.9, "limit": 15_000, "reference": "own"}},
        {"name": "D", "from_probability": 0, "terms": {"apr": 21}},
    ]
    second = revised(api, first, grades=grades, cutoff=0.5, refer_from=0.3)
    rules = [{"name": "unpaid", "when": [{"feature": "owed", "operator": ">", "operand": 1}], "action": "decline"}]
    revised(
        api,
        first,
        inputs=INPUTS | {"arrears": {"type": "numeric"}},
        derived=DERIVED | {"owed": "arrears / balance"},
        rules=policy["rules"] + rules,
    )

    sent = records(with_inputs(with_strangers(applications(240, 1), 1), 1))
    rows = []
    for at, features in enumerate(sent):
        features |= {
            "channel": str(rng.choice(["Phone", "phone", "web"])),
            'a "share"': rng.random(),
            "p": rng.random(),
        }
        features |= ODD_VALUES[at % len(ODD_VALUES)] if 100 < at < 140 else {}
        own_reference = [None, "own", f'"{at}"', str(at)][at % 4]
        rows.append({"applicant_id": f"{first['model']}-{at}", "reference": own_reference, "features": features})
    answers = []
    for turn, start in enumerate(range(0, len(rows), 20)):
        body = {"model": reference(second if turn % 3 else first), "rows": rows[start : start + 20]}
        answers += ok(api.post("/predict/batch", json=body))["results"]

    for at in rng.choice(len(answers), 30, replace=False):
        reviewed = ok(review(api, answers[at], bool(at % 3)))["review"]
        if at % 4 == 0:
            ok(review(api, answers[at], not reviewed["favorable"], replaces=reviewed["reviewed_at"]))
    for count in (150, 60, 30):  # the later reports correct some of the earlier
        chosen = rng.choice(len(answers), count, replace=False)
        report = [{"decision_id": answers[at]["decision_id"], "outcome": rng.choice(["good", "bad"])} for at in chosen]
        ok(api.post("/outcomes", json={"rows": report}))
    for at in (0, 77, 239):
        ok(api.post("/decisions/erase", json={"applicant_id": rows[at]["applicant_id"]}))
    return first["model"]


@pytest.fixture
def ctx(sqlite_server, monkeypatch):
    # Small reads, so that every part crosses their edges.
    monkeypatch.setattr(search, "_ROWS_A_READ", 30)
    monkeypatch.setattr(contents, "_DECISIONS_A_READ", 30)
    monkeypatch.setattr(entries, "_ENTRIES_A_READ", 7)
    ctx = Context(Settings(database_url=sqlite_server.database_url))
    with closing(ctx.db):
        yield ctx


def value_of(version, name, decision):
    with suppress(ValueError):
        return version.content.readings[name].read(decision["features"].get(name))


def row_of(version, decision):
    columns = version.decider.columns
    values = version.decider.derivation.complete([value_of(version, column.name, decision) for column in columns])
    return [column.encode(value) for column, value in zip(columns, values, strict=True)]


def assert_same(found, expected):
    """To the bit, so that -0.0 is not 0.0. None is NaN."""
    expected = np.array(expected, np.float64)
    np.testing.assert_array_equal(found, expected)
    assert (np.signbit(found) == np.signbit(expected))[~np.isnan(expected)].all()


@pytest.mark.parametrize("number", [1, 2, 3])
@pytest.mark.parametrize(("latest", "is_middle"), [(None, False), (None, True), (150, False), (60, True)])
def test_each_array_is_what_the_decisions_say_one_by_one(api, ctx, model, number, latest, is_middle):
    decisions = logged(api, model=model, order="oldest")
    assert len(decisions) == 237
    period = {"from": decisions[39]["decided_at"], "to": decisions[198]["decided_at"]} if is_middle else {}
    decisions = logged(api, model=model, order="newest" if latest else "oldest", **period)[:latest]
    version = load_version(ctx, model, number)
    source = PopulationSource(ctx, version, decisions=Period.model_validate(period))
    probability = 'a "share"' if number == 2 else "p"
    loaded = source.load([version], ["channel", "sex", "income"], probabilities=[probability], latest=latest)

    assert_same(loaded.matrices[0], [row_of(version, each) for each in decisions])
    assert_same(loaded.probabilities[probability], [float(each["features"][probability]) for each in decisions])
    for column, values in loaded.attributes:
        spellings = {}
        expected = [value_of(version, column.name, each) for each in decisions]
        expected = [spellings.setdefault(str(value).casefold(), value) for value in expected]
        assert list(map(column.decode, values)) == expected
    assert_same(loaded.days, [datetime.fromisoformat(each["decided_at"]).timestamp() / 86_400 for each in decisions])
    assert loaded.name_row(17) == f"decision {decisions[17]['decision_id']}"
    made = [each["version"] for each in decisions]
    assert {span.version: span.decisions for span in loaded.population.versions} == {1: made.count(1), 2: made.count(2)}

    observed = loaded.observed
    classes = version.decider.classes
    numbers = [each["leaf"] if each["score"] is None else each["score"] for each in decisions]
    assert list(map(version.model.segment_number, observed.segments)) == numbers
    assert [classes[at] for at in observed.predictions] == [each["prediction"] for each in decisions]
    assert [ACTIONS[at] for at in observed.actions] == [each["action"] for each in decisions]
    assert [None if math.isnan(at) else classes[int(at)] for at in loaded.y] == [each["outcome"] for each in decisions]
    reviews = [each["review"] and each["review"]["favorable"] for each in decisions]
    assert_same(observed.recorded.reviewed_favorable, reviews)

    given = [(e["final_grade"], e["final_terms"]) if e["review"] else (e["grade"], e["terms"]) for e in decisions]
    grades = observed.graded.grades
    assert [None if at == NO_GRADE else grades[at].name for at in observed.graded.positions] == [n for n, _ in given]
    for grade in grades:
        if terms := [set(terms.items()) for name, terms in given if name == grade.name]:
            assert set(grade.terms.items()) == set.intersection(*terms)


def test_rows_to_decide_again_lack_an_input_that_was_never_sent(api, ctx, model):
    first, _, third = versions = [load_version(ctx, model, number) for number in (1, 2, 3)]
    source = PopulationSource(ctx, first, decisions=Period(), same="inputs")
    loaded = source.load(versions, latest=200)
    decisions = logged(api, model=model)[:200]
    for version, X in zip(versions, loaded.matrices, strict=True):
        expected = np.array([row_of(version, each) for each in decisions])
        if version is third:
            expected[:, [column.name in ("arrears", "owed") for column in third.decider.columns]] = ABSENT
        assert_same(X, expected)


def test_a_value_that_is_no_probability_is_blamed_on_its_decision(api, ctx, model):
    decisions = logged(api, model=model, order="oldest")
    source = PopulationSource(ctx, load_version(ctx, model, 1), decisions=Period())
    with pytest.raises(Invalid, match="'home' is no probability") as refusal:
        replace(source, same="policy").load(probabilities=["home"])
    (named,) = (each for each in decisions if each["decision_id"] in refusal.value.detail)
    assert repr(named["features"]["home"]) in refusal.value.detail


@pytest.mark.parametrize("expected", [0, 9, 10, 50])
def test_a_matrix_takes_more_or_fewer_rows_than_were_expected(expected):
    rows = np.arange(30.0).reshape(10, 3)
    order = np.random.default_rng(0).permutation(10)
    matrix = GrowingMatrix(3, expected)
    for some in np.split(rows, [4, 5]):
        matrix.add(some)
    np.testing.assert_array_equal(matrix.in_order(order), rows[order])
