"""Rows that are decided together are told what each would be alone."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tests.core.analysis.export.agreement import hard_rows
from tests.core.analysis.export.test_running_elsewhere import MODELS
from tests.core.random_models import encode, random_model, with_model
from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.explain.results import Decided
from whytree.core.kit.arrays import alike
from whytree.core.models.gaps import Gaps, Span


def with_gaps():
    decider = random_model(2, depth=2)
    return with_model(decider, gaps=Gaps([int(decider.model.segments[0])], [Span(0, 2.5, None)], [1]))


KINDS = MODELS | {"gaps": with_gaps}


@pytest.mark.parametrize("kind", KINDS)
def test_many_rows_get_the_verdict_and_the_path_that_each_gets_alone(kind):
    decider = KINDS[kind]()
    rows = hard_rows(decider, 1500)
    verdicts, groups, ways = Explainer(decider).decide_all(list(zip(*rows, strict=True)))
    by_tree, alone = [way.by_row(way.routes) for way in ways], Explainer(decider)
    for row, group, *routes in zip(rows, groups, *by_tree, strict=True):
        parts = [route.part for route in routes if route.part] or None
        path = [replace(step, value=row[feature]) for route in routes for feature, step in route.steps]
        assert Decided(**vars(verdicts[group]), derived={}, parts=parts, path=path) == alone.decide(row)
    assert len(verdicts) < len(rows) or decider.model.has_equations


@pytest.mark.parametrize("kind", KINDS)
def test_rows_are_walked_in_numpy_as_the_kernel_routes_them(kind):
    decider = KINDS[kind]()
    X = encode(decider, hard_rows(decider, 500))
    for tree in getattr(decider.model, "arrays", None) or [decider.model.tree]:
        assert np.array_equal(tree.walk_all(X), tree.route(X))


def test_rows_are_alike_if_every_trait_is_though_there_are_more_than_a_number_can_hold():
    rng = np.random.default_rng(0)
    traits, apart = rng.random((150, 400)) < 0.003, rng.random(400) < 0.05
    traits[:, 200:] = traits[:, :200]
    assert math.prod(1 + traits.any(axis=1).astype(float)) > 2**64
    firsts, groups = alike(traits, apart)
    keys = [(apart[row] and row + 1, *traits[:, row]) for row in range(400)]
    assert [firsts[group] for group in groups] == list(map(keys.index, keys))
