"""Keeping a baseline's order among categories, so that no alternative narrows a gap by rewarding a bad record."""

from dataclasses import replace

import numpy as np

from whytree.core.kit.arrays import Floats
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.guarding import with_typical_values
from whytree.core.learn.inputs.holdout import sample
from whytree.core.learn.inputs.ranks import Ranking
from whytree.core.models.model import Model

_ROWS_TRIED = 2000
_COMMON_SHARE = 0.02  # a rarer category's own outcomes are too few to place it


def ranked_as_by(baseline: Model, data: TrainingData, seed: int) -> Ranking:
    """Rank every feature of unordered categories from worst to best, and have the score rise with that rank."""
    unordered = [at for at, column in enumerate(data.columns) if column.categories and not column.order]
    signs = [1 if at in unordered else sign for at, sign in enumerate(data.monotonic or [0] * len(data.columns))]
    if unordered and all(column.typical is None for column in data.columns):
        data = with_typical_values(data)  # a category that nobody knows must stand somewhere in the order
    tried = sample(data, _ROWS_TRIED, seed).X
    ranks = {at: _ranks(_mean_scores(baseline, tried, at, data.favorable or 0), data, at) for at in unordered}
    return Ranking(replace(data, monotonic=tuple(signs)), ranks)


def _mean_scores(baseline: Model, X: Floats, feature: int, favorable: int) -> Floats:
    """By category, the baseline's mean score for some rows, were they all of that category."""
    means = np.zeros(len(baseline.columns[feature].categories))
    if feature in baseline.used_features:
        changed = X.copy(order="F")
        for category in range(len(means)):
            changed[:, feature] = category
            means[category] = baseline.scores(favorable)[baseline.apply(changed, threads=1)].mean()
    return means


def _ranks(mean_scores: Floats, data: TrainingData, feature: int) -> Floats:
    """Each category's rank by the baseline. Those that it treats alike go by their outcomes, and rare ones together."""
    present = ~np.isnan(data.X[:, feature])
    categories = data.X[present, feature].astype(np.intp)
    rows = np.bincount(categories, minlength=len(mean_scores))
    good = np.bincount(categories, data.y[present] == data.favorable, len(mean_scores))
    _, tier = np.unique(mean_scores, return_inverse=True)
    tier_rates = np.bincount(tier, good) / np.maximum(np.bincount(tier, rows), 1)
    rates = np.where(rows >= _COMMON_SHARE * data.n_rows, good / np.maximum(rows, 1), tier_rates[tier])
    return np.unique(tier + rates / 2, return_inverse=True)[1].astype(np.float64)
