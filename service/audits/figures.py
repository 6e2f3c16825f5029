"""An audit's charts, as SVG to inline. They load matplotlib, so import this module only where one is drawn."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from whytree.core.export.captions import printable
from whytree.core.export.lettering import told_apart
from whytree.core.fairness.audit import AttributeFigures
from whytree.core.fairness.figures import GroupFigures
from whytree.core.fairness.intervals import Interval
from whytree.core.fairness.proxies import PROXY_STRENGTH
from whytree.service.audits import numbers
from whytree.service.charts import BLUE, FAINT, INK, MUTED, RED, VERDICT_COLORS, chart, to_svg

WIDTH, PHONE_WIDTH = 7.0, 4.0
MOST_GROUPS = 24
_MOST_FEATURES = 8
_WIDEST_RATIO = 2.0


def ratio_chart(attribute: AttributeFigures, threshold: float, width: float = WIDTH) -> str:
    """Each group's impact ratio, or for regression its score gap, beside the same in the recorded outcomes."""
    present = [group for group in attribute.groups if group.count]
    largest = sorted(present, key=lambda group: (not group.is_reference, -group.count))[:MOST_GROUPS]
    groups = [group for group in present if any(group is other for other in largest)]
    regression = groups[0].favorable_count is None
    figure_name, parity = ("score_gap", 0.0) if regression else ("impact_ratio", 1.0)
    labelled = any(getattr(group, f"label_{figure_name}_interval") for group in groups)
    roomy = width >= WIDTH
    with chart(width, (0.95 if roomy else 1.25) + (0.33 if labelled else 0.26) * len(groups)) as figure:
        axes = _rows(figure, [group.group for group in groups], 38 if roomy else 22)
        axes.axvline(parity, color=FAINT, linewidth=0.9)
        for row, group in enumerate(groups):
            if group.is_reference:
                axes.plot(parity, row, "D", color=INK, markersize=4.5)
                word = "reference" if roomy else "ref."
                axes.annotate(word, (parity, row), (7, 0), textcoords="offset points", va="center", color=MUTED)
                continue
            color, apart = BLUE if regression else VERDICT_COLORS[group.verdict], 0.15 if labelled else 0.0
            _estimate(axes, row - apart, *_pair(group, figure_name), color)
            _estimate(axes, row + apart, *_pair(group, f"label_{figure_name}"), MUTED, hollow=True)
        keys = [_key(INK, "The model"), *[_key(MUTED, "Recorded outcomes", hollow=True)] * labelled]
        if regression:
            axes.margins(x=0.18)
            axes.set_xlabel(
                "Gap" + " in mean prediction" * roomy + ", in standard deviations" + ", with 95% intervals" * roomy
            )
        else:
            _ratio_axis(axes, groups, threshold)
            axes.set_xlabel("Impact ratio" + ", with 95% intervals: the group's rate over the reference's" * roomy)
            keys.append(Line2D([], [], color=RED, linestyle="--", linewidth=1, label=f"Threshold, {threshold:g}"))
        figure.legend(handles=keys, loc="outside upper right", ncols=3 if roomy else 2, borderpad=0)
        return to_svg(figure, f"{figure_name.replace('_', ' ').capitalize()} by {attribute.name}, with 95% intervals")


def gap_chart(group: GroupFigures) -> str:
    """Each feature's part of a group's gap."""
    parts = [(part.feature or "within leaves", part.gap) for part in group.gap_by_feature]
    if len(parts) > _MOST_FEATURES:
        rest = parts[_MOST_FEATURES - 1 :]
        parts[_MOST_FEATURES - 1 :] = [(f"{len(rest)} other features", sum(gap for _, gap in rest))]
    rates = group.favorable_count is not None
    gaps = [gap for _, gap in parts]
    with chart(WIDTH, 0.6 + 0.22 * max(len(parts), 1)) as figure:
        axes = _rows(figure, [name for name, _ in parts])
        colors = [RED if gap < 0 else BLUE for gap in gaps]
        bars = axes.barh(range(len(gaps)), [gap * (100 if rates else 1) for gap in gaps], 0.62, color=colors)
        axes.bar_label(bars, list(map(numbers.points if rates else numbers.amount, gaps)), padding=4)
        axes.axvline(0, color=MUTED, linewidth=0.9)
        axes.use_sticky_edges = False
        axes.margins(x=0.12)
        unit = "favorable rate, in percentage points" if rates else "mean prediction"
        axes.set_xlabel(f"Part of the gap in {unit}")
        return to_svg(figure, f"Each feature's part of the gap of {group.group}")


def proxy_chart(attribute: AttributeFigures) -> str:
    """The features that reveal most about the attribute."""
    proxies = [proxy for proxy in attribute.proxies if proxy.strength_interval is not None][:_MOST_FEATURES]
    with chart(WIDTH, 0.9 + 0.21 * max(len(proxies), 1)) as figure:
        axes = _rows(figure, [proxy.feature for proxy in proxies])
        axes.axvline(0.5, color=FAINT, linewidth=0.9)
        axes.axvline(PROXY_STRENGTH, color=RED, linestyle="--", linewidth=1)
        for row, proxy in enumerate(proxies):
            color = RED if proxy.is_proxy else MUTED
            _estimate(axes, row, proxy.strength, proxy.strength_interval, color, hollow=not proxy.used)
        axes.set_xlim(0.4, 1.01)
        axes.set_xlabel("Strength, with 95% intervals: 0.5 is a guess, 1 is certainty")
        line = Line2D([], [], color=RED, linestyle="--", linewidth=1, label=f"A proxy above {PROXY_STRENGTH:g}")
        keys = [_key(INK, "Used by the tree"), _key(INK, "Not used", hollow=True), line]
        figure.legend(handles=keys, loc="outside upper right", ncols=3, borderpad=0)
        return to_svg(figure, f"How well each feature predicts {attribute.name}")


def _pair(group: GroupFigures, name: str) -> tuple[float | None, Interval | None]:
    return getattr(group, name), getattr(group, f"{name}_interval")


def _rows(figure: Figure, labels: Sequence[str], most: int = 32) -> Axes:
    axes = figure.subplots()
    axes.set_yticks(range(len(labels)), told_apart(list(map(printable, labels)), most))
    axes.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x", linewidth=0.6)
    return axes


def _marker(color: str, hollow: bool) -> dict[str, Any]:
    face = "white" if hollow else color
    return {"marker": "o", "linestyle": "", "color": color, "markerfacecolor": face, "markersize": 5.5}


def _key(color: str, label: str, *, hollow: bool = False) -> Line2D:
    return Line2D([], [], label=label, **_marker(color, hollow))


def _estimate(
    axes: Axes, row: float, value: float | None, interval: Interval | None, color: str, *, hollow: bool = False
) -> None:
    if value is not None and interval is not None:
        axes.plot(interval, [row, row], color=color, linewidth=1.1 if hollow else 2.2, solid_capstyle="butt")
        axes.plot(value, row, **_marker(color, hollow))


def _ratio_axis(axes: Axes, groups: Sequence[GroupFigures], threshold: float) -> None:
    """A tiny group's interval may run off the edge, but no estimate does."""
    ends = [group.impact_ratio_interval[1] for group in groups if group.impact_ratio_interval]
    values = [value for group in groups for value in (group.impact_ratio, group.label_impact_ratio) if value]
    axes.set_xlim(-0.02, 1.04 * max(1.2, min(max(ends, default=0.0), _WIDEST_RATIO), *values))
    axes.axvspan(-0.02, threshold, color=RED, alpha=0.045, linewidth=0)
    axes.axvline(threshold, color=RED, linestyle="--", linewidth=1)
