"""A scorecard's adverse factors, against every applicant that random cards can tell apart."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from tests.core.models.test_scorecard import approvals, holding, positions
from tests.core.random_cards import random_card
from tests.core.random_models import applicants, encode
from whytree.core.analysis.explain.advice import Guidance
from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.explain.just_passing import estimate_just_passing, measure_just_passing


def mean_contributions(answers, weights=None):
    names = {name for answer in answers for name in answer.contributions}
    return {name: np.average([each.contributions.get(name, 0) for each in answers], weights=weights) for name in names}


def just_passing(decider, answers):
    """The approved with the lowest scores: thirty of them, and any who tie with the last."""
    scores = sorted(answer.score for answer in answers if answer.score >= decider.cutoff_score)
    return [answer for answer in answers if decider.cutoff_score <= answer.score <= scores[29]]


def with_cutoff(decider, probability):
    return replace(decider, policy=replace(decider.policy, cutoff=probability))


@pytest.mark.parametrize("seed", range(16))
def test_the_factors_are_the_costliest_and_complete(seed):
    decider = random_card(seed, favorable=seed % 2)
    people = applicants(decider, seed, 150)
    X = encode(decider, people)
    chances = decider.model.predict(X)[:, decider.favorable]
    decider = with_cutoff(decider, float(np.quantile(chances, 0.7 if seed % 4 == 3 else 0.3, method="higher")))
    explainer = Explainer(decider, guidance=Guidance(just_passing=measure_just_passing(decider, X)))
    answers = list(map(explainer.explain, people))
    means = mean_contributions(just_passing(decider, answers))
    table = approvals(decider)
    for person, answer in zip(people, answers, strict=True):
        listed = [name for factor in answer.adverse_factors for name in factor.features]
        assert bool(listed) == (answer.score < decider.cutoff_score)
        assert holding(decider, table, person, positions(decider, listed)).any()
        impacts = [factor.impact for factor in answer.adverse_factors]
        assert impacts == sorted(impacts, reverse=True) and all(impact > 0 for impact in impacts)

        shortfalls = {name: means.get(name, 0) - own for name, own in answer.contributions.items() if own < 1e-9}
        costly = {name: shortfall for name, shortfall in shortfalls.items() if shortfall > 1e-9}
        if not (listed and costly and holding(decider, table, person, positions(decider, costly)).any()):
            continue  # only something that earned points, or that its table never tested, can complete the list
        assert all(answer.contributions.get(name, 0) < 1e-9 for name in listed)
        expected = [sum(costly.get(name, 0) for name in factor.features) for factor in answer.adverse_factors]
        assert impacts == pytest.approx(expected)
        assert all(shortfall <= impacts[-1] + 1e-9 for name, shortfall in costly.items() if name not in listed)
        if len(impacts) > 4 or (len(impacts) > 1 and impacts[-1] < 1):
            others = [name for factor in answer.adverse_factors[:-1] for name in factor.features]
            assert not holding(decider, table, person, positions(decider, others)).any()


@pytest.mark.parametrize("seed", range(6))
def test_with_no_rows_those_who_just_pass_are_worked_out_from_every_way_to_fill_in_the_card(seed):
    decider = random_card(seed)
    model = decider.model
    ways = list(itertools.product(*(tree.leaves.tolist() for tree in model.trees)))
    scores = np.array([model.score_at(model.segment_of(leaves)) for leaves in ways])
    shares = np.array(
        [math.prod(tree[leaf].samples / 120 for tree, leaf in zip(model.trees, way, strict=True)) for way in ways]
    )
    passes = scores >= decider.cutoff_score
    top = min((top for top in scores[passes] if shares[passes & (scores <= top)].sum() >= 0.05), default=scores.max())
    weights = shares * (passes & (scores <= top))
    estimated = estimate_just_passing(decider)
    for position, tree in enumerate(model.trees):
        points = [model.card.points[position][way[position]] for way in ways]
        expected = np.average(points, weights=weights) - np.average(points, weights=shares)
        assert sum(estimated[model.columns[feature].name] for feature in tree.features) == pytest.approx(expected)


def test_a_cutoff_that_few_or_none_pass_still_gives_factors():
    decider = random_card(0)
    people = applicants(decider, 0, 40)
    for cutoff in (float(decider.model.values[-1, 1]), 1.0):
        strict = with_cutoff(decider, cutoff)
        means = measure_just_passing(strict, encode(strict, people))
        best = decider.model.score_at(len(decider.approves) - 1)
        assert decider.model.baseline(1) + sum(means.values()) == pytest.approx(best)
        answers = map(Explainer(strict, guidance=Guidance(just_passing=means)).explain, people)
        assert all(answer.adverse_factors for answer in answers if answer.score < best)
