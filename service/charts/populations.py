"""Charts of whom a model meets and whom it favours: drift, and alternatives."""

from collections.abc import Sequence
from typing import Protocol

from markupsafe import Markup

from whytree.core.analysis.monitoring.drift import MAJOR, MODERATE, FeatureDrift
from whytree.service.charts.draw import shares
from whytree.service.charts.plots import plot

_MOST_FEATURES = 14
_LONGEST_BAR = 0.75


def drift(features: Sequence[FeatureDrift]) -> Markup | None:
    """A chart of the stability index of the features that moved most. None if none was measured."""
    measured = sorted((each for each in features if each.psi is not None), key=lambda each: -(each.psi or 0))
    if not measured:
        return None
    bars = [(each.feature, each.psi or 0.0, each.level) for each in measured[:_MOST_FEATURES]]
    caption = "How far each feature has moved from the training rows."
    if bars[0][1] > _LONGEST_BAR:
        caption += f" Bars stop at {_LONGEST_BAR:g}."
    if len(bars) < len(measured):
        caption += f" These {len(bars)} of {len(measured):,} moved most."
    return plot(caption, shares.drift, bars, (MODERATE, MAJOR), _LONGEST_BAR)


def feature_drift(feature: FeatureDrift) -> Markup | None:
    """A chart of one feature's values in training and now. None if it was not measured."""
    if feature.psi is None:
        return None
    bins = [(each.label, each.expected, each.actual or 0.0) for each in feature.bins if each.expected or each.actual]
    return plot(f"The share of rows at each value of {feature.feature}.", shares.then_and_now, feature.feature, bins)


class ComparedVersion(Protocol):
    """What the chart of alternatives needs of a baseline or a candidate."""

    version: int
    impact_ratio: float | None
    accuracy: float | None


def alternatives(
    baseline: ComparedVersion, candidates: Sequence[ComparedVersion], threshold: float = 0.8
) -> Markup | None:
    """A chart of each version's accuracy against its impact ratio. None if the baseline lacks either."""
    first, *others = map(_point, (baseline, *candidates))
    if first is None:
        return None
    caption = "A ratio nearer 1 is more even between groups, and higher is more accurate."
    return plot(caption, shares.alternatives, first, [point for point in others if point], threshold)


def _point(version: ComparedVersion) -> shares.VersionPoint | None:
    if version.impact_ratio is None or version.accuracy is None:
        return None
    return shares.VersionPoint(version.version, version.impact_ratio, version.accuracy)
