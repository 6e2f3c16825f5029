"""How well each feature, alone, tells who belongs to a group."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from whytree.core.analysis.fairness.groups import Grouping
from whytree.core.analysis.statistics.auc import auc_and_variance, auc_interval
from whytree.core.analysis.statistics.bins import bin_rows, choose_marks, sample_rows
from whytree.core.analysis.statistics.intervals import Interval
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.kit.feedback import Progress, no_progress
from whytree.core.models.model import Model

PROXY_STRENGTH = 0.6
FOLDS = 5
_LEAST_ROWS = 2 * FOLDS
_PRIOR_ROWS = 2.0


@dataclass(frozen=True)
class Proxy:
    """How well one feature, alone, reveals an attribute.

    `strength` is the held-out AUC of telling `group` from the other groups: 0.5 is a coin toss, 1 is certainty. Each
    row is scored by the group's share of its category or bin in the other four of five folds. `group` is the one
    whose interval starts highest. `is_proxy` means that the whole interval is above 0.6, and `used` that the model
    reads the feature.
    """

    feature: str
    strength: float | None
    strength_interval: Interval | None
    group: str | None  # the group that the feature reveals most surely
    is_proxy: bool  # the whole interval is above PROXY_STRENGTH
    used: bool  # the tree splits on it, or a linear leaf reads it
    splits: int
    importance: float


def find_proxies(
    model: Model,
    X: Floats,
    groupings: Sequence[Grouping],
    *,
    features: Iterable[int] | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> list[list[Proxy]]:
    """How well each feature but the attribute itself reveals each grouping, strongest first."""
    width = len(model.columns)
    importances = model.importances
    sample = sample_rows(len(X), seed)
    rng = np.random.default_rng(seed)
    folds = rng.permutation(len(X)) % FOLDS
    found: list[list[Proxy]] = [[] for _ in groupings]
    for feature in range(width) if features is None else features:
        progress(feature / width, "looking for proxies")
        column = model.columns[feature]
        values = X[:, feature]
        marks = choose_marks(column, values[sample], quantiles=32, categories=1000)
        bins = bin_rows(column, marks, values)
        n_bins = len(marks) + 2
        used = feature in model.used_features
        splits = len(model.splits_on(feature))
        importance = float(importances[feature])
        cells = folds * n_bins + bins
        for grouping, proxies in zip(groupings, found, strict=True):
            if column.name not in grouping.columns:
                table = grouping.counts(cells, FOLDS * n_bins)
                strength, interval, group = _surest_group(grouping, table.reshape(-1, FOLDS, n_bins))
                is_proxy = interval is not None and interval[0] > PROXY_STRENGTH
                proxies.append(Proxy(column.name, strength, interval, group, is_proxy, used, splits, importance))
    return [sorted(proxies, key=lambda proxy: -(proxy.strength or 0.0)) for proxies in found]


def _surest_group(grouping: Grouping, table: Ints) -> tuple[float | None, Interval | None, str | None]:
    """The group whose interval starts highest, so that a small group's luck is not mistaken for a proxy.

    `table` counts rows by (group, fold, bin). Groups that are set aside say nothing about a proxy.
    """
    named = np.flatnonzero(~grouping.set_aside & table.any(axis=(1, 2)))
    everyone = table[named].sum(axis=0)
    if len(named) == 2:  # each is the other's rest, so the smaller speaks for both
        named = named[[np.argmin(table[named].sum(axis=(1, 2)))]]
    results = [
        (*result, grouping.labels[group])
        for group in named
        if (result := _held_out_auc(table[group], (everyone - table[group]).clip(0)))
    ]
    return max(results, key=lambda result: result[1][0]) if results else (None, None, None)


def _held_out_auc(members: Ints, others: Ints) -> tuple[float, Interval] | None:
    """Score each fold's rows by the group's share of their bin in the other folds. Both arrays are (fold, bin)."""
    smaller = int(min(members.sum(), others.sum()))
    usable = np.flatnonzero(members.any(axis=1) & others.any(axis=1))
    if smaller < _LEAST_ROWS or len(usable) == 0:
        return None
    seen_members = members.sum(axis=0) - members
    seen = seen_members + others.sum(axis=0) - others
    prior = members.sum() / (members.sum() + others.sum())
    scores = (seen_members + _PRIOR_ROWS * prior) / (seen + _PRIOR_ROWS)
    by_fold = [auc_and_variance(scores[fold], members[fold], others[fold]) for fold in usable]
    area, variance = np.mean(by_fold, axis=0).tolist()
    return area, auc_interval(area, variance / len(usable), smaller)
