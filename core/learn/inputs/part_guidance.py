"""How advice may change the parts of derived fields. A derived field itself is never changed."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from whytree.core.analysis.explain.advice import Guidance
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.directions import Trend
from whytree.core.learn.inputs.guidance import latitude_of, may_change
from whytree.core.learn.inputs.holdout import sample
from whytree.core.models.regions import Interval
from whytree.core.policy.policy import Decider
from whytree.core.schema.expectations import expected_sign

_MOST_ROWS = 20_000
_NUDGE = 0.01  # of a part's spread
_NEARLY_ALL = 0.99


def through_formulas(
    guidance: Guidance,
    decider: Decider,
    data: TrainingData,
    trends: Mapping[str, Trend],
    feature_info: Mapping[str, FeatureInfo],
    protected: Collection[str],
) -> Guidance:
    """The same guidance, in which a part with no direction of its own takes the one that its formulas give it.

    Rows may show plainly that a lower ratio is better, and nothing of its numerator alone. `data` has the decider's
    columns.
    """
    latitudes = {name: each for name, each in guidance.latitudes.items() if name not in decider.policy.derived}
    data = sample(data, _MOST_ROWS, 0)
    for part in decider.derivation.parts_of(decider.used_derived):
        column = data.columns[part]
        name = column.name
        info = feature_info.get(name, FeatureInfo())
        has_own = name in latitudes and latitudes[name].sign
        if has_own or name not in trends or name in protected or not may_change(column, info, guidance.words[name]):
            continue
        sign = _implied_sign(guidance, decider, data, part)
        if sign and sign != -expected_sign(name):
            latitude = latitude_of(column, data.X[:, part], info, trends[name], sign)
            latitudes |= {name: latitude} if latitude.sign else {}
    return replace(guidance, latitudes=latitudes)


def _implied_sign(guidance: Guidance, decider: Decider, data: TrainingData, part: int) -> int:
    """1 if more of a part is better by all the derived fields that have a direction, -1 if less is, and otherwise 0."""
    nudged = data.X.copy()
    nudged[:, part] += _NUDGE * decider.columns[part].spread
    decider.derivation.rework_all(nudged)
    signs = set()
    for feature in set(decider.derivation.derived_from(part)) & set(decider.used_derived):
        is_known = np.isfinite(data.X[:, feature]) & np.isfinite(nudged[:, feature])
        steps = np.sign(nudged[is_known, feature] - data.X[is_known, feature])
        if steps.any() and abs(steps.sum()) >= _NEARLY_ALL * np.count_nonzero(steps):
            signs.add(int(np.sign(steps.sum())) * _better_side(guidance, decider, feature))
    signs.discard(0)
    return signs.pop() if len(signs) == 1 else 0


def _better_side(guidance: Guidance, decider: Decider, feature: int) -> int:
    """1 if more of a derived field is better, or -1 if less is: as its rules have it, or else as the rows show."""
    limits = (bound.region.get(feature) for bound in decider.rules)
    sides = {
        np.isfinite(each.high).item() - np.isfinite(each.low).item() for each in limits if isinstance(each, Interval)
    }
    if len(sides := sides - {0}) == 1:
        return sides.pop()
    name = decider.columns[feature].name
    return 0 if name in guidance.neutral else guidance.signs.get(name, 0)
