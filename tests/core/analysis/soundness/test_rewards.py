"""What the check says that a model rewards, against trying every applicant."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tests.core.random_cards import random_card
from tests.core.random_models import domains, fan, grid, model_from, random_model, with_model
from whytree.core.analysis.monitoring.drift import DriftBaseline, drift_baseline
from whytree.core.analysis.soundness.evidence import enough_rows, thin_leaves
from whytree.core.analysis.soundness.rewards import check_rewards
from whytree.core.models.routing import THRESHOLD, UNSEEN_BRANCH
from whytree.core.schema.columns import describe_column

NO_ROWS = DriftBaseline([])
ORDER = ("c", "a", "d")  # "unknown" stands outside it
TYPICAL = (2, 0.1, "a", "yes", "2022-01-09")


def with_order_and_typical(decider):
    columns = list(decider.model.columns)
    columns[2] = replace(columns[2], categories=("a", "unknown", "c", "d"), order=ORDER)
    typical = (replace(column, typical=column.encode(value)) for column, value in zip(columns, TYPICAL, strict=True))
    return with_model(decider, columns=tuple(typical))


def shape_of(scores):
    """The shape of (applicants, ascending values) scores, by trying every place for a turn."""
    steps = np.diff(scores)
    steps = steps[:, steps.any(axis=0)]
    if not steps.size:
        return "flat"
    if (steps >= 0).all() or (steps <= 0).all():
        return "increasing" if steps.max() > 0 else "decreasing"
    fitting = [
        shape
        for shape, sign in (("peak", 1), ("valley", -1))
        if any(
            (sign * steps[:, :at] >= 0).all() and (sign * steps[:, at + 1 :] <= 0).all() for at in range(steps.shape[1])
        )
    ]
    return fitting[0] if len(fitting) == 1 else "irregular"


def was_seen(decider, row, feature):
    tree = decider.model.trees[decider.model.tree_of[feature]]
    return all(tree.tested[node] != feature for node in tree.walk(row.tolist())[1])


def most_gained(decider, gains, rows, feature):
    best_first = np.argsort(-gains)[: (gains > 1e-9).sum()]
    return next((gains[who] for who in best_first if was_seen(decider, rows[who], feature)), 0.0)


def test_shapes_and_silences_are_those_of_every_possible_applicant():
    shapes = set()
    silent = set()
    trees = [random_model(seed, depth=2 + seed % 4, favorable=seed % 2) for seed in range(24)]
    for decider in map(with_order_and_typical, [*trees, *(random_card(seed, seed % 2) for seed in range(16))]):
        model = decider.model
        axes = domains(decider)
        X = grid(decider, axes).reshape(*map(len, axes), 5)
        everyone = model.scores(decider.favorable)[model.apply(X.reshape(-1, 5))].reshape(X.shape[:-1])
        check = check_rewards(decider, NO_ROWS)
        assert sorted(each.feature for each in check.features) == model.used_features
        for found in check.features:
            values = axes[found.feature]
            scores = np.moveaxis(everyone, found.feature, -1).reshape(-1, len(values))
            rows = np.moveaxis(X, found.feature, -2).reshape(-1, len(values), 5)
            ascending = {2: ORDER, 3: ()}.get(found.feature)
            ascending = sorted(values[:-1]) if ascending is None else ascending
            assert found.shape == shape_of(scores[:, [values.index(value) for value in ascending]])
            shapes.add(found.shape)

            expected = {}
            for answer in {None, "unknown"} & set(values):
                at = values.index(answer)
                typical = scores[:, values.index(TYPICAL[found.feature])]
                gain = most_gained(decider, scores[:, at] - typical, rows[:, at], found.feature)
                hides = most_gained(decider, scores[:, at] - scores.min(axis=1), rows[:, at], found.feature)
                is_best = (scores.max(axis=1) <= scores[:, at]).all()
                if gain or (is_best and hides):
                    expected[answer] = (pytest.approx(gain), is_best)
            assert {each.category: (each.gain, each.is_best) for each in found.undue} == expected
            silent |= {(each.category, each.is_best) for each in found.undue}
    assert len(shapes) == 6 and len(silent) == 4


def table(rates_up_to, code_rows=0):
    """A model of the numbers 1 to 1,000, with a favorable rate up to each bound, and perhaps the code -9."""
    x = np.append(np.arange(1.0, 1001), np.full(code_rows, -9.0))
    rates = np.array(list(rates_up_to.values()))[np.searchsorted(list(rates_up_to), x)]
    bounds = list(rates_up_to)[:-1]

    def split_at(rows, depth):
        is_last = depth >= len(bounds) or x[rows].max() <= bounds[depth]
        return None if is_last else (0, THRESHOLD, float(bounds[depth]), UNSEEN_BRANCH)

    column = describe_column("income", "numeric", x, codes=(-9.0,) if code_rows else ())
    decider = model_from([column], x[:, None], (x % 10 < 10 * rates).astype(int), split_at)
    return decider, drift_baseline(decider.model, x[:, None])


@pytest.mark.parametrize(
    ("rates", "shape", "end", "at"),
    [
        ({50: 0.9, 500: 0.3, 1000: 0.7}, "valley", "low", 50),
        ({50: 0.9, 500: 0.3, 960: 0.7, 1000: 0.1}, "irregular", "low", 50),
        ({500: 0.7, 950: 0.3, 1000: 0.9}, "valley", "high", 950),
        ({200: 0.9, 500: 0.3, 1000: 0.7}, "valley", None, None),  # a fifth of the rows is no thin end
        ({500: 0.3, 950: 0.7, 1000: 0.1}, "peak", None, None),  # an end may score worse
        ({50: 0.9, 1000: 0.3}, "decreasing", None, None),
    ],
)
def test_only_a_thin_end_that_scores_better_against_the_rest_is_wrong(rates, shape, end, at):
    (found,) = check_rewards(*table(rates)).features
    assert (found.shape, found.wrong_end, found.wrong_at, found.typical) == (shape, end, at, 500)


def test_special_codes_are_not_among_the_rows_at_an_end():
    (found,) = check_rewards(*table({50: 0.9, 500: 0.3, 1000: 0.7}, code_rows=1000)).features
    assert found.wrong_end == "low" and math.isclose(found.typical, 500, abs_tol=110)


def test_thin_leaves_are_judged_by_the_size_of_the_file():
    model = table({4: 0.9, 500: 0.3, 990: 0.7, 1000: 0.1})[0].model
    assert enough_rows(model) == 10 and [leaf.rows for leaf in thin_leaves(model, 10)] == [4]


@pytest.mark.parametrize("width", [400, 10_000])
def test_a_model_that_takes_too_many_steps_is_said_to_be_unchecked(width):
    check = check_rewards(fan(width), NO_ROWS, most_steps=10_000)
    assert (check.features, check.unchecked) == ([], [0])
