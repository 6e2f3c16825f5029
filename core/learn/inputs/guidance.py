"""Learning what advice may change, and how. docs/reasons.md gives the rules."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from whytree.core.analysis.explain.advice import MISSING, Guidance, Latitude
from whytree.core.analysis.explain.feature_info import FeatureInfo, permitted_range
from whytree.core.kit.arrays import Floats
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.directions import SIGNS, Trend
from whytree.core.learn.inputs.holdout import sample
from whytree.core.learn.inputs.protected import categories_say_sex
from whytree.core.schema.columns import Column
from whytree.core.schema.names import names_age_or_place, protected_attribute_in, words_of

_MOST_ROWS = 200_000
_TAIL = 0.01  # at each end, the share of people whose values are too rare to propose
_FEW_VALUES = 30
_FEW_CATEGORIES = 5
_SAYS_NOTHING = {"unknown", "other", "others", "unspecified", "undisclosed", "missing"}


def learn_guidance(
    data: TrainingData,
    trends: Mapping[str, Trend],
    monotonic: Mapping[str, str],
    feature_info: Mapping[str, FeatureInfo],
    protected: Collection[str],
) -> Guidance:
    """Learn from the rows which features advice may change, in which direction and how far.

    `monotonic` is as it was given, and may say that a feature has no direction.
    """
    latitudes = {}
    neutral = []
    data = sample(data, _MOST_ROWS, 0)
    for at, column in enumerate(data.columns):
        info = feature_info.get(column.name, FeatureInfo())
        trend = trends.get(column.name)
        allowed = info.mutable or any(each is not None for each in (info.direction, info.min, info.max))
        if trend is None:
            continue
        given = info.direction or monotonic.get(column.name)
        held = _left_alone(column) and not allowed
        sign = 0
        if given:
            sign = SIGNS[given]
        elif allowed or trend.finding == "steady":
            sign = trend.sign
        if column.type == "numeric" and (held or not sign):  # "too low" would read as advice to raise it
            neutral.append(column.name)
        if held or column.name in protected or info.mutable is False:
            continue
        if column.type == "categorical":
            latitude = _for_categories(column, trend)
        else:
            latitude = _for_amounts(column, data.X[:, at], sign, info)
            if MISSING not in trend.better:
                latitude = replace(latitude, when_missing=None)
        if latitude.sign or latitude.better or latitude.when_missing is not None:
            latitudes[column.name] = latitude
    signs = {name: SIGNS[monotonic[name]] if name in monotonic else trend.sign for name, trend in trends.items()}
    signs |= {name: latitude.sign for name, latitude in latitudes.items() if latitude.sign}
    return Guidance({name: sign for name, sign in signs.items() if sign}, latitudes, neutral)


def _left_alone(column: Column) -> bool:
    """Whether advice leaves a column alone unless told otherwise: a date, age, place, protected trait or long list."""
    if column.type == "date" or len(column.categories) > _FEW_CATEGORIES or names_age_or_place(column.name):
        return True
    return protected_attribute_in(column.name) is not None or categories_say_sex(column.categories)


def _for_categories(column: Column, trend: Trend) -> Latitude:
    """The changes of category that advice may propose. Nobody can be advised to become "unknown"."""
    named = [_SAYS_NOTHING.isdisjoint(words_of(category)) for category in column.categories]
    better = {old: [new for new in others if named[new]] for old, others in trend.better.items()}
    return Latitude(better={old: others for old, others in better.items() if others})


def _for_amounts(column: Column, values: Floats, sign: int, info: FeatureInfo) -> Latitude:
    """The amounts that advice may propose: those permitted, or else those that are common."""
    amounts = values[~np.isnan(values) & ~np.isin(values, column.codes)]
    if not len(amounts):
        return Latitude()
    common_low, typical, common_high = np.quantile(amounts, [_TAIL, 0.5, 1 - _TAIL], method="nearest").tolist()
    least, most = permitted_range(column, info)
    low = common_low if info.min is None else least
    high = common_high if info.max is None else most
    distinct, sizes = np.unique(amounts, return_counts=True)
    listed = distinct[(distinct >= low) & (distinct <= high) & (sizes >= _TAIL / 10 * len(amounts))]
    is_few = len(distinct) <= _FEW_VALUES and low >= distinct[0] and high <= distinct[-1] and len(listed)
    if not is_few and column.type == "numeric":
        typical = float(f"{typical:.2g}")
        typical = float(round(typical)) if column.whole else typical
    return Latitude(sign, low, high, listed.tolist() if is_few else [], list(column.codes), typical)
