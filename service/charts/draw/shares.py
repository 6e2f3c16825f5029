"""Charts of populations."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from whytree.core.analysis.export.readable.palette import ALERT, BLUE, INK, LINE, MUTED, ORANGE
from whytree.core.kit.numbers import percent, ratio, whole_percent
from whytree.service.charts.draw.axes import (
    BACKING,
    as_shares,
    bar_axes,
    gridded,
    guide,
    legend,
    note,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_LEVELS = {
    "stable": (BLUE, ""),
    "moderate": (ORANGE, " moderate"),
    "major": (ALERT, " major"),
    "insufficient_evidence": (LINE, " may be chance"),
}


class VersionPoint(NamedTuple):
    """A version's place in the chart of alternatives."""

    version: int
    impact_ratio: float
    accuracy: float


def drift(figure: "Figure", bars: Sequence[tuple[str, float, str]], limits: tuple[float, float], longest: float) -> str:
    """Draw a bar for each feature's stability index, no longer than `longest`. Each is a name, an index and a level."""
    figure.set_figheight(0.7 + 0.27 * len(bars))
    axes = bar_axes(figure, [feature for feature, _, _ in bars])
    indices = [min(index, longest) for _, index, _ in bars]
    for limit in limits:
        axes.axvline(limit, **guide(), zorder=0)
    drawn = axes.barh(range(len(bars)), indices, 0.64, color=[_LEVELS[level][0] for _, _, level in bars])
    labels = [f"{ratio(index)}{_LEVELS[level][1]}" for _, index, level in bars]
    axes.bar_label(drawn, labels, padding=4, bbox=BACKING)
    end = 1.4 * max(*indices, limits[1])
    axes.set_xticks(limits, [f"{limit:g}" for limit in limits])
    axes.set(xlim=(0, end), xlabel="Population stability index")
    return "Drift: " + ", ".join(f"{bar[0]} {label}" for bar, label in zip(bars, labels, strict=True))


def then_and_now(figure: "Figure", feature: str, bins: Sequence[tuple[str, float, float]]) -> str:
    """Draw two bars for each bin of a feature. Each bin is a label, its share in training, and its share now."""
    figure.set_figheight(0.55 + 0.33 * len(bins))
    axes = bar_axes(figure, [label for label, _, _ in bins])
    keys = []
    for side, label, offset, fill, edge in ((1, "Training", -0.2, "white", MUTED), (2, "Now", 0.2, BLUE, BLUE)):
        shares = np.array([each[side] for each in bins])
        bars = axes.barh(np.arange(len(bins)) + offset, shares, 0.34, color=fill, edgecolor=edge, linewidth=0.8)
        axes.bar_label(bars, list(map(whole_percent, shares)), padding=3, color=MUTED if side == 1 else INK)
        keys.append((bars, label))
    axes.margins(x=0.1)
    legend(figure, keys)
    return f"{feature}: " + ", ".join(
        f"{label} from {whole_percent(then)} to {whole_percent(now)}" for label, then, now in bins
    )


def alternatives(figure: "Figure", baseline: VersionPoint, candidates: Sequence[VersionPoint], threshold: float) -> str:
    """Draw each version's accuracy against its impact ratio."""
    axes = gridded(figure)
    every = [baseline, *candidates]
    diamond = axes.plot(baseline.impact_ratio, baseline.accuracy, "D", color=INK, markersize=7, zorder=4)
    keys = [(diamond[0], "Baseline")]
    if candidates:
        dots = axes.plot(*np.array(candidates)[:, 1:].T, "o", color=BLUE, markeredgecolor="white", markersize=8)
        keys.append((dots[0], "Alternatives"))
    keys.append((axes.axvline(threshold, **guide(ALERT)), f"Threshold, {threshold:g}"))
    axes.axhline(baseline.accuracy, **guide(), zorder=1)
    axes.margins(0.1, 0.18)
    left, right = axes.get_xlim()
    axes.axvspan(left, threshold, color=ALERT, alpha=0.04, linewidth=0)
    axes.set(xlim=(left, right), xlabel="Impact ratio", ylabel="Accuracy")
    as_shares(axes.yaxis)
    # Points too close to label apart share one label.
    close = (0.06 * (right - left), 0.06 * np.ptp(axes.get_ylim()))
    labels: dict[tuple[float, float], list[str]] = {}
    for point in every:
        at = (point.impact_ratio, point.accuracy)
        near = (spot for spot in labels if (np.abs(np.subtract(spot, at)) < close).all())
        labels.setdefault(next(near, at), []).append(f"v{point.version}")
    for spot, versions in labels.items():
        note(axes, ", ".join(versions), spot, (0, 7), bbox=BACKING)
    legend(figure, keys)
    points = (f"version {each.version} has {ratio(each.impact_ratio)} and {percent(each.accuracy)}" for each in every)
    return f"Impact ratio and accuracy: {', '.join(points)}"
