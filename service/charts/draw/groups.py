"""Charts of an audit's groups."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from whytree.core.analysis.export.readable.palette import ALERT, BLUE, INK, LINE, MUTED, ORANGE
from whytree.core.analysis.fairness.figures import GroupFigures
from whytree.core.analysis.fairness.proxies import PROXY_STRENGTH, Proxy
from whytree.core.analysis.statistics.intervals import Interval
from whytree.service.charts.draw.axes import guide, legend, note, short_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_WIDTH = 7.0
_PHONE_WIDTH = 4.0
_WIDEST_RATIO = 2.0
_VERDICTS = {"disparity": ALERT, "insufficient_evidence": ORANGE, "no_disparity": BLUE}


def ratios(figure: "Figure", attribute: str, groups: Sequence[GroupFigures], threshold: float, *, roomy: bool) -> str:
    """Draw each group's impact ratio, or in regression its score gap. Unless it is `roomy`, the chart fits a phone."""
    regression = groups[0].favorable_count is None
    measure = "score_gap" if regression else "impact_ratio"
    parity = 0.0 if regression else 1.0
    has_outcomes = any(getattr(group, f"label_{measure}_interval") for group in groups)
    width = _WIDTH if roomy else _PHONE_WIDTH
    margins = 0.95 if roomy else 1.25
    figure.set_size_inches(width, margins + (0.33 if has_outcomes else 0.26) * len(groups))
    axes = _rows(figure, [group.group for group in groups], 38 if roomy else 24)
    axes.axvline(parity, color=LINE, linewidth=0.9)
    for row, group in enumerate(groups):
        if group.is_reference:
            axes.plot(parity, row, "D", color=INK, markersize=4.5)
            note(axes, "reference" if roomy else "ref.", (parity, row), (7, 0), color=MUTED)
            continue
        color = BLUE if regression else _VERDICTS[group.verdict]
        apart = 0.15 if has_outcomes else 0.0
        _estimate(axes, row - apart, _with_interval(group, measure), color)
        _estimate(axes, row + apart, _with_interval(group, f"label_{measure}"), MUTED, hollow=True)
    keys = [(_dot(axes, INK), "The model")]
    if has_outcomes:
        keys.append((_dot(axes, MUTED, hollow=True), "Recorded outcomes"))
    if regression:
        axes.margins(x=0.18)
        full_label = "Gap in mean prediction, in standard deviations, with 95% intervals"
        axes.set_xlabel(full_label if roomy else "Gap, in standard deviations")
    else:
        _ratio_axis(axes, groups, threshold)
        full_label = "Impact ratio, with 95% intervals: the group's rate over the reference's"
        axes.set_xlabel(full_label if roomy else "Impact ratio")
        keys.append((axes.axvline(threshold, **guide(ALERT)), f"Threshold, {threshold:g}"))
    legend(figure, keys, columns=3 if roomy else 2)
    return f"{measure.replace('_', ' ').capitalize()} by {attribute}, with 95% intervals"


def gap_parts(figure: "Figure", group: str, parts: Sequence[tuple[str, float, str]], unit: str) -> str:
    """Draw a bar for each part of a group's gap. Each part is a feature, its gap in `unit`, and that as text."""
    figure.set_size_inches(_WIDTH, 0.6 + 0.22 * max(len(parts), 1))
    axes = _rows(figure, [feature for feature, _, _ in parts])
    gaps = [gap for _, gap, _ in parts]
    bars = axes.barh(range(len(gaps)), gaps, 0.62, color=[ALERT if gap < 0 else BLUE for gap in gaps])
    axes.bar_label(bars, [text for _, _, text in parts], padding=4)
    axes.axvline(0, color=MUTED, linewidth=0.9)
    axes.use_sticky_edges = False
    axes.margins(x=0.12)
    axes.set_xlabel(f"Part of the gap in {unit}")
    return f"Each feature's part of the gap of {group}"


def proxy_strengths(figure: "Figure", attribute: str, proxies: Sequence[Proxy]) -> str:
    """Draw how well each feature predicts the attribute."""
    figure.set_size_inches(_WIDTH, 0.9 + 0.21 * max(len(proxies), 1))
    axes = _rows(figure, [proxy.feature for proxy in proxies])
    axes.axvline(0.5, color=LINE, linewidth=0.9)
    line = axes.axvline(PROXY_STRENGTH, **guide(ALERT)), f"A proxy above {PROXY_STRENGTH:g}"
    for row, proxy in enumerate(proxies):
        color = ALERT if proxy.is_proxy else MUTED
        _estimate(axes, row, (proxy.strength, proxy.strength_interval), color, hollow=not proxy.used)
    axes.set(xlim=(0.4, 1.01), xlabel="Strength, with 95% intervals: 0.5 is a guess, 1 is certainty")
    legend(figure, [(_dot(axes, INK), "Used by the tree"), (_dot(axes, INK, hollow=True), "Not used"), line])
    return f"How well each feature predicts {attribute}"


def _with_interval(group: GroupFigures, name: str) -> tuple[float | None, Interval | None]:
    return getattr(group, name), getattr(group, f"{name}_interval")


def _rows(figure: "Figure", labels: Sequence[str], most: int = 32) -> "Axes":
    """Axes for estimates, with a scale under them."""
    axes = figure.subplots()
    axes.set_yticks(range(len(labels)), short_names(labels, most))
    axes.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x", linewidth=0.6)
    return axes


def _dot(axes: "Axes", color: str, *at: float, hollow: bool = False) -> Any:
    """Draw a dot. With no place to be `at`, it is only for the legend."""
    face = "white" if hollow else color
    return axes.plot(at[:1], at[1:], "o", color=color, markerfacecolor=face, markersize=5.5)[0]


def _estimate(
    axes: "Axes", row: float, estimate: tuple[float | None, Interval | None], color: str, *, hollow: bool = False
) -> None:
    """Draw a value on its interval, if it has both."""
    value, interval = estimate
    if value is not None and interval is not None:
        axes.plot(interval, [row, row], color=color, linewidth=1.1 if hollow else 2.2, solid_capstyle="butt")
        _dot(axes, color, value, row, hollow=hollow)


def _ratio_axis(axes: "Axes", groups: Sequence[GroupFigures], threshold: float) -> None:
    """Set the range of ratios, and shade those under the threshold.

    A tiny group's interval may run off the edge, but no estimate does.
    """
    ends = [group.impact_ratio_interval[1] for group in groups if group.impact_ratio_interval]
    values = [value for group in groups for value in (group.impact_ratio, group.label_impact_ratio) if value]
    highest_end = min(max(ends, default=0.0), _WIDEST_RATIO)
    axes.set_xlim(-0.02, 1.04 * max(1.2, highest_end, *values))
    axes.axvspan(-0.02, threshold, color=ALERT, alpha=0.045, linewidth=0)
