from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.core.bureau import as_data
from tests.synthetic import BUREAU_DIRECTIONS, bureau_file
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.learn.inputs.directions import directions_by_name, learn_trends, with_directions
from whytree.core.learn.inputs.guidance import learn_guidance


@pytest.fixture(scope="module")
def frame():
    return bureau_file(12_000)


@pytest.fixture(scope="module")
def data(frame):
    return as_data(frame)


def learned(data):
    return directions_by_name(data.columns, with_directions(data).monotonic)


def test_the_planted_directions_are_learned_and_none_for_a_u_shape_or_noise(data):
    assert learned(data) == BUREAU_DIRECTIONS
    trends = learn_trends(data)
    assert (trends["open_accounts"].finding, trends["average_balance"].finding) == ("turns", "flat")


def test_directions_speak_of_the_favorable_label_and_need_one(data):
    opposite = {"increasing": "decreasing", "decreasing": "increasing"}
    assert learned(replace(data, favorable=0)) == {name: opposite[way] for name, way in BUREAU_DIRECTIONS.items()}
    assert learned(replace(data, favorable=None)) == {}


def test_a_given_direction_or_none_overrides_the_learned_one(data):
    signs = tuple(-(column.name == "income") for column in data.columns)
    found = learned(replace(data, monotonic=signs, settled=frozenset({"income", "age"})))
    assert found["income"] == "decreasing" and "age" not in found


def test_the_evidence_is_the_rate_of_each_band_of_amounts(frame, data):
    bands, months = learn_trends(data)["months_since_late"].bands, frame.months_since_late
    assert sum(band.rows for band in bands) == (months >= 0).sum()
    for band in bands:
        outcomes = frame.status[months.between(band.low, band.high)]
        assert (band.rows, band.rate) == (len(outcomes), pytest.approx((outcomes == "good").mean()))


def test_a_trend_that_another_feature_reverses_gets_no_direction():
    """The rich borrow more and repay more, though at any income a larger loan is riskier."""
    rng = np.random.default_rng(0)
    income = rng.normal(size=8000)
    loan = income + rng.normal(size=8000)
    good = rng.logistic(size=8000) < 3 * income - 0.8 * loan
    data = as_data(pd.DataFrame({"income": income, "loan": loan, "status": np.where(good, "good", "bad")}))
    assert learned(data) == {"income": "increasing"}


def changeable(data, monotonic=(), **info):
    return learn_guidance(data, learn_trends(data), dict(monotonic), info, ()).latitudes


def test_advice_leaves_age_places_and_unsettled_numbers_alone_unless_told(data):
    assert changeable(data).keys() == BUREAU_DIRECTIONS.keys() - {"age", "oldest_account_months"}
    told = changeable(
        data,
        {"inquiries": "none"},
        age=FeatureInfo(mutable=True),
        oldest_account_months=FeatureInfo(mutable=True),
        income=FeatureInfo(mutable=False),
        open_accounts=FeatureInfo(direction="decreasing", min=2),
    )
    assert "income" not in told and "inquiries" not in told and "age" not in told
    assert (told["oldest_account_months"].sign, told["open_accounts"].sign, told["open_accounts"].low) == (1, -1, 2)


def test_a_mutable_category_moves_only_to_a_clearly_better_one_and_a_protected_looking_one_never():
    rng = np.random.default_rng(0)
    term, sex = rng.choice(["long", "medium", "short", "unknown"], 6000), rng.integers(1, 3, 6000)
    title = rng.choice(["female", "single male"], 6000)
    good = rng.logistic(size=6000) < np.isin(term, ["short", "unknown"]) + sex + (title == "female") - 2
    data = as_data(pd.DataFrame({"plan": term, "SEX": sex, "title": title, "status": np.where(good, "good", "bad")}))
    assert changeable(data) == {}
    told = changeable(data, plan=FeatureInfo(mutable=True))
    assert {name: latitude.better for name, latitude in told.items()} == {"plan": {0: [2], 1: [2]}}
