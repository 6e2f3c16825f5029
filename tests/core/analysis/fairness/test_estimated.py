"""Groups that are known only as probabilities."""

from dataclasses import asdict

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.core.random_cards import random_card
from tests.core.random_models import random_model
from whytree.core.analysis.fairness.audit import audit, with_intersections
from whytree.core.analysis.fairness.figures import AuditedRows, group_figures
from whytree.core.analysis.fairness.groups import estimate_groups, group_rows, intersect
from whytree.core.kit.feedback import InputError
from whytree.core.policy.actions import APPROVE
from whytree.core.schema.columns import Column

LABELS = ("a", "b", "c")
FIGURES = ("favorable_rate", "impact_ratio", "gap", "score_gap", "equal_opportunity_gap", "auc", "calibration_gap")


def population(rng, rows, effect=0.2):
    shares = rng.dirichlet([1.2, 0.6, 0.3], rows)
    score = np.round(np.clip(rng.beta(4, 3, rows) - effect * shares[:, 1], 0.05, 0.95) * 20) / 20
    outcome = np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows) < score)
    return AuditedRows(np.zeros(rows, int), score, APPROVE * (score >= 0.5), outcome), shares


def second_group(results, shares):
    return group_figures(results, estimate_groups("race", LABELS, shares), "a")[1]


def test_rows_are_weighted_and_intervals_agree_with_a_bootstrap():
    rng = np.random.default_rng(0)
    results, shares = population(rng, 3000)
    group, known = second_group(results, shares), ~np.isnan(results.outcome)
    rates = results.favorable @ shares / shares.sum(axis=0)
    assert (group.count, group.favorable_count) == (round(shares[:, 1].sum()), round(results.favorable @ shares[:, 1]))
    assert (group.favorable_rate, group.impact_ratio) == pytest.approx((rates[1], rates[1] / rates[0]))
    area = roc_auc_score(results.outcome[known], results.score[known], sample_weight=shares[known, 1])
    assert group.auc == pytest.approx(area)
    times = rng.multinomial(3000, np.full(3000, 1 / 3000), 1500)
    theirs, own, _ = (times @ (shares * results.favorable[:, None]) / (times @ shares)).T
    for name, resampled in (("favorable_rate", own), ("impact_ratio", own / theirs), ("gap", own - theirs)):
        low, high = np.quantile(resampled, [0.025, 0.975])
        assert getattr(group, f"{name}_interval") == pytest.approx((low, high), abs=0.08 * (high - low))


@pytest.mark.slow
def test_intervals_cover_and_groups_that_are_treated_alike_seldom_differ():
    rng = np.random.default_rng(1)
    truth, samples = second_group(*population(rng, 400_000)), [second_group(*population(rng, 800)) for _ in range(400)]
    for name in FIGURES:
        low, high = np.transpose([getattr(each, f"{name}_interval") for each in samples])
        assert 0.92 <= np.mean((low <= getattr(truth, name)) & (getattr(truth, name) <= high)) <= 0.98, name
    assert 0.02 <= np.mean([second_group(*population(rng, 500, 0)).p_value < 0.05 for _ in range(400)]) <= 0.08


def flat(value, path=""):
    if not isinstance(value, dict | list | tuple):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: each for name, part in parts for key, each in flat(part, f"{path}.{name}").items()}


@pytest.mark.parametrize("decider", [random_model(1), random_model(2, classes=()), random_card(3)])
def test_probabilities_of_0_and_1_give_the_audit_of_known_groups(decider):
    rng = np.random.default_rng(2)
    X = rng.integers(0, [5, 4, 4, 2, 3], (900, 5)) * [1, 0.1, 1, 1, 1] + [0, 0, 0, 0, 19_000]
    race = np.where(rng.random(900) < 0.5, X[:, 0] % 3, rng.integers(0, 3, 900))
    sex, y = group_rows(Column("sex"), rng.integers(0, 2, 900).astype(float)), rng.integers(0, 2, 900)
    forms = (
        group_rows(Column("race", "categorical", LABELS), race),
        estimate_groups("race", LABELS, np.eye(3)[race.astype(int)]),
    )
    known, estimated = (
        flat([asdict(each) for each in audit(decider, X, y, with_intersections([sex, form], None)[0]).attributes])
        for form in forms
    )
    alike = [key for key in known if not key.endswith(("estimated", "p_value"))]
    assert len(alike) > 500 and known.keys() == estimated.keys()
    assert [estimated[key] for key in alike] == pytest.approx([known[key] for key in alike])


def test_two_estimates_are_not_crossed():
    both = [estimate_groups(name, LABELS, np.full((9, 3), 0.3)) for name in ("race", "origin")]
    assert with_intersections(both, None) == (both, [])
    with pytest.raises(InputError, match="both estimated"):
        intersect(both)
