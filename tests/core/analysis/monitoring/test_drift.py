import math

import numpy as np
import pytest

from tests.core.random_models import model_from
from whytree.core.analysis.monitoring.drift import drift_baseline, measure_drift, stability_index
from whytree.core.models.routing import THRESHOLD
from whytree.core.schema.columns import UNSEEN, Column, describe_column

COLUMNS = [Column("income"), Column("home", "categorical", ("own", "rent")), Column("arrears")]


def draw(rows, seed):
    rng = np.random.default_rng(seed)
    return np.column_stack(
        [rng.normal(size=rows), rng.integers(0, 2, rows), rng.random(rows) * (rng.random(rows) < 0.05)]
    )


def drift_of(traffic):
    X = draw(5000, 0)
    decider = model_from(COLUMNS, X, X[:, 0] > 0, lambda _, depth: None if depth else (0, THRESHOLD, 0.0, -1))
    drift = measure_drift(decider.model, drift_baseline(decider.model, X), traffic)
    return {feature.feature: feature for feature in drift.features} | {"leaves": drift.leaves}


def test_the_index_matches_a_worked_example():
    psi, _, level = stability_index(np.array([500, 500]), np.array([700, 300]))
    assert (psi, level) == (pytest.approx(0.2 * math.log(0.7 / 0.5) - 0.2 * math.log(0.3 / 0.5)), "moderate")


@pytest.mark.parametrize("sides", [([500, 500, 0], [0, 1000, 0]), ([1000, 0], [500, 500])])
def test_an_empty_bin_gives_a_finite_index(sides):
    psi, _, level = stability_index(*map(np.array, sides))
    assert math.isfinite(psi) and level == "major"


def test_the_same_population_is_stable():
    X = draw(3000, 1)
    assert {entry.level for entry in drift_of(X).values()} == {"stable"}


def test_only_what_moved_drifts():
    levels = {name: entry.level for name, entry in drift_of(draw(3000, 1) + np.array([1, 0, 0])).items()}
    assert levels == {"income": "major", "leaves": "major", "home": "stable", "arrears": "stable"}


def test_new_categories_missing_values_and_a_fading_zero_all_show():
    X = draw(3000, 1)
    X[::2] = np.nan, UNSEEN, 0.5
    drift = drift_of(X)
    assert {drift[column.name].level for column in COLUMNS} == {"major"}
    assert [(part.label, part.count) for part in drift["home"].bins][-1] == ("(other)", 1500)


@pytest.mark.parametrize("rows", [0, 1, 5])
def test_a_few_rows_are_no_evidence(rows):
    assert drift_of(draw(rows, 1))["income"].level == "insufficient_evidence"


@pytest.mark.parametrize(
    ("trained", "now", "label"),
    [
        ([0] * 100, 7, "over 0"),
        ([0] * 100, -3, "under 0"),
        ([0] + [1] * 99, 7, "over 1"),
        ([0] + [7] * 98 + [9], 3, "over 0, under 7"),
    ],
)
def test_a_column_of_nearly_one_value_shows_a_move_to_any_other(trained, now, label):
    X = np.array(trained * 10, float)[:, None]
    decider = model_from([describe_column("late", "numeric", X[:, 0])], X, np.arange(len(X)) % 2, lambda *_: None)
    baseline = drift_baseline(decider.model, X)
    (same,), (moved,) = (measure_drift(decider.model, baseline, rows).features for rows in (X, np.full_like(X, now)))
    assert (same.psi, moved.level) == (0, "major")
    assert [part.label for part in moved.bins if part.count] == [label]
