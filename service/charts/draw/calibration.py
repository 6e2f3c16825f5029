"""The calibration chart, which training's scores and evaluations share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from whytree.core.analysis.export.readable.palette import ALERT, BLUE, MUTED
from whytree.core.analysis.statistics.intervals import Interval
from whytree.core.schema.columns import Column
from whytree.service.charts.draw.axes import as_shares, as_values, gridded, guide, interval_bars

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class CalibrationDot(NamedTuple):
    """A group of rows: what the model stated of them, and what happened."""

    stated: float
    actual: float
    rows: int
    interval: Interval | None = None  # of `actual`
    is_off: bool = False  # by more than chance


def stated_against_actual(
    figure: "Figure", dots: Sequence[CalibrationDot], across: str, up: str, summary: str, *, shares: bool
) -> str:
    """Draw each group beside the diagonal. `across` and `up` name the axes, which hold shares or else amounts."""
    axes = gridded(figure)
    stated, actual, rows = np.array([(dot.stated, dot.actual, dot.rows) for dot in dots]).T
    off = np.array([dot.is_off for dot in dots])
    ends = (stated.min(), stated.max())
    axes.plot(ends, ends, **guide(MUTED))
    for chosen, colour, marker in ((~off, BLUE, "o"), (off, ALERT, "D")):
        sizes = 16 + 110 * rows[chosen] / rows.max()
        axes.scatter(stated[chosen], actual[chosen], sizes, colour, marker=marker, edgecolors="white", zorder=3)
    axes.set_ylim(axes.get_ylim())  # a small group's interval must not set the scale
    interval_bars(axes, stated, [dot.interval for dot in dots])
    axes.set(xlabel=across, ylabel=up)
    for axis in (axes.xaxis, axes.yaxis):
        if shares:
            as_shares(axis)
        else:
            as_values(axis, Column("outcome"))
    return f"Calibration: {summary}"
