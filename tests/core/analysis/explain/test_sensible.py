"""Adverse factors and advice, against brute force, on searched trees and on noisy ones that were grown as told."""

import itertools
import math

import numpy as np
import pytest

from tests.core.bureau import any_rows, cells, grown, typed, varied
from tests.core.random_models import as_released
from tests.core.statements import passes
from tests.synthetic import BUREAU_DIRECTIONS, bureau_file
from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.policy.actions import APPROVE

TREES = pytest.mark.parametrize(("seed", "leaves"), [(0, None), (1, None), (0, 40), (1, 150)])
GOOD_WAY = {name: 1 if way == "increasing" else -1 for name, way in BUREAU_DIRECTIONS.items() if name != "age"}


def refusals(seed, leaves, count=120):
    data, _, decider, _, explainer = grown(seed, leaves)
    for row in data.X[decider.predict(data.X) == 0][:count]:
        yield row, explainer.explain(typed(decider.model, row))


def positions(decider):
    return {column.name: at for at, column in enumerate(decider.columns)}


def could_score_better(decider, row, names):
    """For each feature: whether another value of it raises the score, at some values of the others."""
    options = {at: [row[at], *cells(decider.model, at)] for at in map(positions(decider).get, names)}
    scores = decider.model.predict(varied(row, options))[:, 1].reshape([len(values) for values in options.values()])
    return [(scores.max(axis=axis) > scores.take(0, axis=axis)).any() for axis in range(len(names))]


@TREES
def test_advice_turns_the_decision_by_the_planted_good_way_and_within_real_values(seed, leaves):
    data, _, decider, *_ = grown(seed, leaves)
    at, advised = positions(decider), []
    for row, explained in refusals(seed, leaves):
        advised.append(bool(explained.counterfactuals))
        assert advised[-1] != bool(explained.counterfactuals_note)
        for each in explained.counterfactuals:
            changed = varied(row, {at[name]: [new] for name, new in each.changes.items()})
            assert decider.model.apply(changed)[0] == each.leaf and decider.actions(changed)[0] == APPROVE
            for name, new in each.changes.items():
                old, column = row[at[name]], decider.columns[at[name]]
                assert math.isnan(old) or GOOD_WAY[name] * (new - old) > 0
                assert old not in column.codes and new not in column.codes
                real = data.X[~np.isin(data.X[:, at[name]], column.codes), at[name]]
                assert min((real <= new).sum(), (real >= new).sum()) >= 0.005 * len(real)
    assert np.mean(advised) >= 0.7


@TREES
def test_the_advice_has_the_nearest_of_all_that_is_permitted_and_the_smallest_step_leads(seed, leaves):
    data, _, decider, guidance, _ = grown(seed, leaves)
    model, at = decider.model, positions(decider)

    def options(name, old):
        """Each value that could be nearest. The file has whole numbers, and utilization moves in tenths."""
        latitude, scale = guidance.latitudes[name], 10 if name == "utilization" else 1
        beside = [(math.floor(cut * scale) + up) / scale for cut in model.tree.thresholds(at[name]) for up in (0, 1)]
        values = [new for new in latitude.values or beside if latitude.low <= new <= latitude.high]
        if math.isnan(old):
            return [old] if latitude.when_missing is None else [old, latitude.when_missing, *values]
        return [old] if old in latitude.codes else [old, *{new for new in values if latitude.sign * (new - old) > 0}]

    def standing(feature, values):
        """The share of the training rows below each value, with equals as half."""
        column = data.X[:, feature]
        amounts = np.sort(column[~np.isnan(column) & ~np.isin(column, model.columns[feature].codes)])
        return (np.searchsorted(amounts, values) + np.searchsorted(amounts, values, "right")) / 2 / len(amounts)

    def size(feature, old, new):
        if math.isnan(old):
            return np.where(np.isnan(new), 0, 0.1 + abs(standing(feature, new) - 0.5))
        return abs(standing(feature, new) - standing(feature, old))

    for row, explained in refusals(seed, leaves, 25):
        every, nearest = {at[name]: options(name, row[at[name]]) for name in guidance.latitudes}, None
        for count in range(1, len(every) + 1):
            sets = itertools.combinations(every, count)
            X = np.vstack([varied(row, {feature: every[feature] for feature in some}) for some in sets])
            if len(X := X[decider.actions(X) == APPROVE]):
                sizes = sum(size(feature, row[feature], X[:, feature]) for feature in every)
                nearest = count, pytest.approx(sizes.min(), abs=0.02 * count)  # a version keeps every second percentile
                break
        offered = [(len(each.changes), each.distance) for each in explained.counterfactuals]
        assert min(offered, default=None) == nearest
        assert offered == sorted(offered, key=lambda each: each[1])


@TREES
def test_adverse_factors_are_ranked_complete_and_agree_with_the_advice(seed, leaves):
    decider, sizes = grown(seed, leaves).decider, []
    at, to_pass = positions(decider), Explainer(as_released(decider), guidance=grown(seed, leaves).guidance)
    for row, explained in refusals(seed, leaves):
        names = [name for factor in explained.adverse_factors for name in factor.features]
        impacts = [factor.impact for factor in explained.adverse_factors]
        assert impacts == sorted(impacts, reverse=True) and impacts[-1] > 0 and len(set(names)) == len(names)
        if advice := to_pass.explain(typed(decider.model, row)).counterfactuals:  # without steps to avoid a referral
            assert advice[0].changes.keys() <= set(names)
        else:
            assert decider.predict(varied(row, {at[name]: cells(decider.model, at[name]) for name in names})).any()
        if not leaves:  # in a tree with no directions, what cost most may have been the better end of one
            costliest = min(explained.contributions, key=explained.contributions.get)
            assert costliest in names or not could_score_better(decider, row, [costliest, *names])[0]
        sizes.append(len(names))
    assert np.mean(np.array(sizes) <= 4) >= 0.9


@TREES
def test_each_adverse_factor_has_a_value_that_would_have_scored_better(seed, leaves):
    """By itself, or with the other factors put right too."""
    for row, explained in refusals(seed, leaves, 60):
        names = [name for factor in explained.adverse_factors for name in factor.features]
        assert all(could_score_better(grown(seed, leaves).decider, row, names)), explained.adverse_factors
        for factor in explained.adverse_factors:
            if " is too " in factor.text:  # never said of age, or of a number with no direction
                assert ("too low" if GOOD_WAY[factor.feature] > 0 else "too high") in factor.text


def test_an_approval_has_no_adverse_factors():
    data, _, decider, _, explainer = grown(0)
    approved = data.X[decider.predict(data.X) == 1][:20]
    assert not any(explainer.explain(typed(decider.model, row)).adverse_factors for row in approved)


@TREES
def test_every_step_is_true_of_any_row_and_a_code_is_never_compared(seed, leaves):
    _, _, decider, _, explainer = grown(seed, leaves)
    model, at, X = decider.model, positions(decider), any_rows(decider.model, 400)
    for row, leaf, flagged in zip(X, *decider.route(X), strict=True):
        values = typed(model, row)
        explained = explainer.explain(values)
        assert (explained.leaf, explained.needs_review) == (leaf, flagged)
        for step in explained.path:
            is_code = step.value in model.columns[at[step.feature]].codes
            assert not is_code or (step.operator in ("in", "unseen") and f"the code {step.value}" in step.text)
            if step.operator == "unseen":
                assert not is_code or "unseen_code" in {warning.code for warning in explained.warnings}
            else:
                assert step.operator == "is_missing" if step.value is None else passes(step, step.value)


def test_a_code_is_worded_with_its_meaning_and_never_as_too_high_or_low():
    data, _, decider, guidance, _ = grown(0, 40)
    info = {"months_since_late": FeatureInfo(reason="A payment was late recently", codes={"-8": "no usable account"})}
    explainer = Explainer(decider, info, guidance=guidance)
    answers = [explainer.explain(typed(decider.model, row)) for row in data.X[data.X[:, 0] == -8]]
    said = {each.text for answer in answers for each in answer.adverse_factors if each.feature == "months_since_late"}
    assert said == {"number of months since late is recorded as “no usable account”"}


def test_a_value_far_out_of_range_is_flagged_and_hardly_any_real_one():
    data, _, decider, _, explainer = grown(0)
    at, values = positions(decider), typed(decider.model, data.X[0])

    def flagged(name, value):
        decided = explainer.decide([value if feature == at[name] else old for feature, old in enumerate(values)])
        found = [warning.column for warning in decided.warnings if warning.code == "out_of_range"]
        assert decided.needs_review or not found
        return found

    assert flagged("utilization", 720) == ["utilization"] and flagged("income", 52) == ["income"]
    assert flagged("late_payments", 98) == flagged("utilization", -9) == flagged("utilization", 130) == []
    unused = next(
        name for name, feature in at.items() if feature not in decider.model.used_features and name != "state"
    )
    assert flagged(unused, 1e9) == []
    fresh = bureau_file(20_000, 99).drop(columns="status").assign(state=0).to_numpy(float)
    assert sum(rows.sum() for rows in decider.out_of_range(fresh).values()) < len(fresh) / 200
