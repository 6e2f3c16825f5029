"""Method 1, which proposes whatever `feature_info` does not forbid. test_sensible.py has method 2."""

import math

import numpy as np
import pytest

from tests.core.random_models import applicants, encode, grid, method_1, model_from, random_model, stump
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.models.routing import THRESHOLD
from whytree.core.schema.columns import Column

DAYS = [f"2022-01-{day:02}" for day in range(7, 12)]
# Every value that could be stated, for the columns of a random decider. The ratio moves in thousandths, and only those
# beside a threshold or a limit can be the nearest.
STATEABLE = [
    list(range(-1, 6)),
    [thousandths / 1000 for edge in range(50, 300, 50) for thousandths in (edge, edge + 1)],
    list("abcd"),
    ["no", "yes"],
    DAYS,
]


def random_limits(rng, decider):
    info, protected = {}, set()
    for column, values in zip(decider.columns, STATEABLE, strict=True):
        chance = rng.random()
        if chance < 0.1:
            protected.add(column.name)
        elif chance < 0.2:
            info[column.name] = FeatureInfo(mutable=False)
        elif chance < 0.7 and column.type != "categorical":
            low, high = (values[at] if rng.random() < 0.5 else None for at in sorted(rng.integers(len(values), size=2)))
            direction = [None, "increasing", "decreasing"][rng.integers(3)]
            info[column.name] = FeatureInfo(direction=direction, min=low, max=high)
    return info, protected


def permitted(column, old, candidates, info, protected):
    limits = info.get(column.name, FeatureInfo())
    if column.name in protected or limits.mutable is False:
        return []
    return [
        new
        for new in candidates
        if new != old
        and (limits.min is None or new >= limits.min)
        and (limits.max is None or new <= limits.max)
        and (old is None or limits.direction in (None, "increasing" if new > old else "decreasing"))
    ]


def size(column, old, new):
    if old is None or column.type == "categorical":
        return 1.0
    return abs(column.encode(new) - column.encode(old)) / column.spread


def nearest_by_brute_force(decider, values, options):
    """(changes, distance) of the nearest favorable row, or None."""
    axes = [[old, *news] for old, news in zip(values, options, strict=True)]
    favorable = decider.predict(grid(decider, axes)) == decider.favorable
    sizes = [
        [0.0, *(size(column, old, new) for new in news)]
        for column, old, news in zip(decider.columns, values, options, strict=True)
    ]
    distances = sum(np.meshgrid(*sizes, indexing="ij")).ravel()
    counts = sum(np.meshgrid(*(np.arange(len(axis)) > 0 for axis in axes), indexing="ij")).ravel()
    return min(zip(counts[favorable].tolist(), distances[favorable].tolist(), strict=True), default=None)


@pytest.mark.parametrize("classes", [("bad", "good"), (1, 2, 3)])
def test_counterfactuals_turn_the_decision_keep_their_limits_and_are_the_nearest(classes):
    sizes_met = set()
    for seed in range(60):
        decider = random_model(seed, classes, depth=2 + seed % 5)
        info, protected = random_limits(np.random.default_rng(seed), decider)
        explainer, names = method_1(decider, info, protected), [column.name for column in decider.columns]
        for values in applicants(decider, seed, 15):
            explained = explainer.explain(values)
            found = explained.counterfactuals
            assert bool(found) != bool(explained.counterfactuals_note)
            if explained.favorable:
                assert not found
                continue
            options = [
                permitted(*each, info, protected) for each in zip(decider.columns, values, STATEABLE, strict=True)
            ]
            ranks = [(len(each.changes), each.distance) for each in found]
            assert ranks == sorted(ranks)
            nearest = nearest_by_brute_force(decider, values, options)
            assert (ranks[0] if found else None) == (nearest and pytest.approx(nearest))
            sizes_met.add(nearest and nearest[0])
            for position, each in enumerate(found):
                changed = [each.changes.get(name, old) for name, old in zip(names, values, strict=True)]
                assert decider.model.tree.apply(encode(decider, [changed]))[0] == each.leaf
                assert each.prediction == classes[1] == explainer.decide(changed).prediction
                assert not any(earlier.changes.keys() <= each.changes.keys() for earlier in found[:position])
                for name, new in each.changes.items():
                    at = names.index(name)
                    assert permitted(decider.columns[at], values[at], [new], info, protected)
                    assert new in STATEABLE[at] or values[at] is None
    assert sizes_met >= {None, 1, 2, 3}


@pytest.mark.parametrize(
    ("column", "threshold", "old", "new"),
    [
        (Column("income", whole=True), 60000.0, 41000, 60001),
        (Column("income", whole=True), 60000.5, 41000, 60001),
        (Column("income", spread=25000.0), 60000.0, 41000.55, 60001),
        (Column("ratio", spread=0.15), 0.3, 0.2, 0.301),
        (Column("percent", spread=8.6), 43.6758, 20.0, 43.68),
        (Column("tiny", spread=1.1e-9), 2.5e-9, 1e-9, 2.51e-9),
        (Column("huge", whole=True), 1.6e308, -1.7e308, math.nextafter(1.6e308, math.inf)),
        (Column("balance", whole=True), -0.5, -20, 0),
        (Column("opened", "date"), 19000.25, "2021-05-01", "2022-01-09"),
        (Column("absent", whole=True), 7.5, None, 8),
    ],
)
def test_a_proposed_value_is_one_that_a_person_could_state(column, threshold, old, new):
    (found,) = method_1(stump(column, threshold)).explain([old]).counterfactuals
    assert found.changes == {column.name: new}
    assert type(found.changes[column.name]) is type(new)
    assert math.isfinite(found.distance)


def window(column, low, high):
    """Good above `low` up to `high`, and bad outside."""
    cuts = {3: low, 2: high}
    X = [[low], [high], [high + 1]]
    return model_from(
        [column], X, [0, 1, 0], lambda rows, _: (0, THRESHOLD, cuts[len(rows)], -1) if len(rows) > 1 else None
    )


@pytest.mark.parametrize(
    ("column", "low", "high", "old", "proposed"),
    [
        (Column("x", spread=500.0), 0.31, 0.3301, 5, [0.33]),
        (Column("x"), 0.1, 0.3, 5, [0.3]),
        (Column("x"), 1.0, math.nextafter(1.0, 2), 0, [math.nextafter(1.0, 2)]),
        (Column("x", whole=True), 1.2, 1.8, 0, []),
        (Column("x", "date"), 19000.25, 19000.5, "2021-01-01", ["2022-01-08T06:00:01"]),
    ],
)
def test_a_narrow_region_gets_finer_values_unless_they_must_be_whole(column, low, high, old, proposed):
    found = method_1(window(column, low, high)).explain([old]).counterfactuals
    assert [each.changes["x"] for each in found] == proposed


@pytest.mark.parametrize(
    ("info", "protected"),
    [
        (FeatureInfo(mutable=False), ()),
        (FeatureInfo(direction="decreasing"), ()),
        (FeatureInfo(max=60000), ()),
        (FeatureInfo(), ("income",)),
    ],
)
def test_where_no_permitted_change_exists_it_says_so(info, protected):
    explained = method_1(stump(Column("income"), 60000.0), {"income": info}, protected).explain([41000])
    assert explained.counterfactuals == []
    assert explained.counterfactuals_note.startswith("No permitted change")
