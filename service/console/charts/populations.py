"""Whom a model meets, and whom it favours: columns, drift and alternatives."""

from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from whytree.core.columns import Column
from whytree.core.explain.phrases import Phrases
from whytree.core.explain.wording import Wording
from whytree.core.fairness.drift import MAJOR, MODERATE, FeatureDrift
from whytree.service.console.charts.draw import shares
from whytree.service.console.charts.studio import plot
from whytree.service.context import Context
from whytree.service.datasets.schemas import DatasetColumn

_MOST_FEATURES = 14
_MOST_VALUES = 5


def drift(ctx: Context, features: Sequence[FeatureDrift]) -> Markup | None:
    measured = sorted((each for each in features if each.psi is not None), key=lambda each: -(each.psi or 0))
    if not measured:
        return None
    bars = [(each.feature, each.psi or 0.0, each.level) for each in measured[:_MOST_FEATURES]]
    caption = "How far each feature has moved from the training rows."
    if len(bars) < len(measured):
        caption += f" These {len(bars)} of {len(measured):,} moved most."
    return plot(ctx, caption, shares.drift, bars, (MODERATE, MAJOR))


def feature_drift(ctx: Context, feature: FeatureDrift) -> Markup | None:
    if feature.psi is None:
        return None
    bins = [(each.label, each.expected, each.actual or 0.0) for each in feature.bins if each.expected or each.actual]
    return plot(
        ctx, f"The share of rows at each value of {feature.feature}.", shares.then_and_now, feature.feature, bins
    )


def column_profile(ctx: Context, column: DatasetColumn, rows: int) -> Markup | None:
    spec, phrases = Column(column.name, column.type), Phrases(Wording(), {})
    if column.quantiles and column.distinct > _MOST_VALUES + 1:
        quantiles = [spec.encode(value) for value in column.quantiles.model_dump().values()]
        return plot(ctx, "", shares.spread, spec, quantiles)
    if not column.commonest:
        return None
    shown = column.commonest[: _MOST_VALUES + (column.distinct == _MOST_VALUES + 1)]
    if column.type != "categorical":
        shown = sorted(shown, key=lambda each: spec.encode(each.value))
    bars = [(phrases.value(spec, each.value), each.count / rows) for each in shown]
    if others := column.distinct - len(shown):
        bars.append((f"{others:,} others", (rows - column.missing - sum(each.count for each in shown)) / rows))
    return plot(ctx, "", shares.commonest, column.name, bars, bool(others))


def alternatives(ctx: Context, baseline: Any, candidates: Sequence[Any], threshold: float = 0.8) -> Markup | None:
    """Each has `version`, `impact_ratio` and `accuracy`, as keys or as attributes."""
    first, *others = (_point(each) for each in (baseline, *candidates))
    if first is None:
        return None
    caption = "Further right is more even between groups, and higher is more accurate."
    return plot(ctx, caption, shares.alternatives, first, [point for point in others if point], threshold)


def _point(found: Any) -> tuple[int, float, float] | None:
    fields = found if isinstance(found, Mapping) else vars(found)
    point = fields["version"], fields["impact_ratio"], fields["accuracy"]
    return None if None in point else point
