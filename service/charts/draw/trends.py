"""The chart of an evaluation's figures by period."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from whytree.core.analysis.export.readable.palette import ALERT, BLUE, INK, ORANGE
from whytree.core.analysis.statistics.intervals import Interval
from whytree.core.kit.numbers import abbreviated
from whytree.core.schema.columns import Column
from whytree.service.charts.draw.axes import as_shares, as_values, guide, interval_bars, short_name
from whytree.service.charts.plots import NARROW, WIDE

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_TICKS = 5


class Panel(NamedTuple):
    """One figure over time. Each list is by period."""

    title: str
    values: list[float | None]
    intervals: list[Interval | None]
    beside: list[float | None]
    shares: bool
    limits: tuple[float, ...]  # drawn, with the axis from zero


def by_period(figure: "Figure", labels: Sequence[str], panels: Sequence[Panel], *, roomy: bool) -> str:
    """Draw the panels two abreast or, for a phone, one under another."""
    across = min(len(panels), 2) if roomy else 1
    lines = math.ceil(len(panels) / across)
    figure.set_size_inches(WIDE if roomy else NARROW, (2.15 if roomy else 1.9) * lines + 0.1)
    at = np.arange(len(labels))
    size = 4 if len(labels) < 50 else 2
    ticks = at[:: math.ceil(len(labels) / _MOST_TICKS)]
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(lines, across, number)
        axes.grid(linewidth=0.6)
        axes.tick_params(length=0, pad=4)
        interval_bars(axes, at, panel.intervals)
        axes.plot(at, np.array(panel.values, float), "o-", color=BLUE, markersize=size, linewidth=1.3)
        if panel.beside:
            axes.plot(at, np.array(panel.beside, float), **guide(INK))
        if panel.limits:
            axes.set_ylim(0, max(axes.get_ylim()[1], 1.25 * panel.limits[0]))
        for limit, colour in zip(panel.limits, (ORANGE, ALERT), strict=False):
            axes.axhline(limit, color=colour, linewidth=0.8)
        axes.set(title=short_name(panel.title, 60), xlim=(-0.5, len(labels) - 0.5))
        axes.set_xticks(ticks, [labels[tick] for tick in ticks])
        if panel.shares:
            as_shares(axes.yaxis)
        else:
            as_values(axes.yaxis, Column(panel.title), 5)
    known = ([value for value in panel.values if value is not None] for panel in panels)
    moves = (
        f"{panel.title.partition(';')[0]} from {abbreviated(values[0])} to {abbreviated(values[-1])}"
        for panel, values in zip(panels, known, strict=True)
    )
    return f"Between {labels[0]} and {labels[-1]}: {', '.join(moves)}"
