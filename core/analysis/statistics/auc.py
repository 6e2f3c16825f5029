"""The AUC: the chance that a positive row outscores a negative one, ties counting half. Its errors are DeLong's."""

from typing import NamedTuple

import numpy as np

from whytree.core.analysis.statistics.intervals import Interval, wilson
from whytree.core.kit import portable
from whytree.core.kit.arrays import Floats


class Ranking(NamedTuple):
    """How one score ranks the positive rows against the negative ones. The arrays have an entry for each group."""

    auc: float
    beaten: Floats  # the share of the negatives that the group's score beats
    beating: Floats  # the share of the positives that beat the group's score


def rank(score: Floats, positives: Floats, negatives: Floats) -> Ranking:
    """The ranking of groups of rows, from each group's score and its weight of each class. Both classes must occur."""
    place = np.unique(score, return_inverse=True)[1]
    positives_at = np.bincount(place, positives)
    negatives_at = np.bincount(place, negatives)
    beaten = (np.cumsum(negatives_at) - negatives_at / 2) / negatives_at.sum()
    beating = 1 - (np.cumsum(positives_at) - positives_at / 2) / positives_at.sum()
    area = portable.dot(positives_at, beaten) / float(positives_at.sum())
    return Ranking(min(area, 1.0), beaten[place], beating[place])


def rank_classes(mass: Floats, value: Floats) -> dict[int, Ranking]:
    """The ranking of the second of two classes or, with more, of each class that occurs against the rest.

    The two tables are those of `metrics`. The result is empty unless at least two classes occur.
    """
    present = np.flatnonzero(mass.any(axis=0)).tolist()
    if len(present) < 2:
        return {}
    everyone = mass.sum(axis=1)
    ranked = [1] if mass.shape[1] == 2 else present
    return {label: rank(value[:, label], mass[:, label], everyone - mass[:, label]) for label in ranked}


def auc_and_variance(score: Floats, positives: Floats, negatives: Floats) -> tuple[float, float]:
    """The AUC and its variance, from each group's score and its plain rows of each class."""
    n_positive = positives.sum()
    n_negative = negatives.sum()
    area, beaten, beating = rank(score, positives, negatives)
    variance = positives @ (beaten - area) ** 2 / (n_positive * max(n_positive - 1, 1))
    variance += negatives @ (beating - area) ** 2 / (n_negative * max(n_negative - 1, 1))
    return area, float(variance)


def auc_interval(area: float, variance: float, smaller_class: float) -> Interval:
    """The AUC's interval: Wilson's, for as many rows as give that variance, which keeps it between 0 and 1.

    Perfect separation has no sample variance, so there the smaller class stands in, as the worst case.
    """
    informative = variance > 1e-18 and 0 < area < 1 and smaller_class > 1
    return wilson(area, area * (1 - area) / variance if informative else smaller_class)
