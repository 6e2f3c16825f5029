"""Charts of an evaluation."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from whytree.core.analysis.export.readable.palette import ALERT, BLUE, INK, MUTED, ORANGE, tint
from whytree.core.analysis.monitoring.calibration import CalibrationBand
from whytree.core.analysis.statistics.intervals import Interval
from whytree.core.kit.numbers import abbreviated
from whytree.core.schema.columns import Column
from whytree.service.charts.draw.axes import as_shares, as_values, gridded, guide, name
from whytree.service.charts.plots import NARROW, WIDE

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_TICKS = 5


class Panel(NamedTuple):
    """Each list is by period."""

    title: str
    values: list[float | None]
    intervals: list[Interval | None]
    beside: list[float | None]
    shares: bool
    limits: tuple[float, ...]  # drawn, with the axis from zero


def _bars(axes: "Axes", at: np.ndarray, intervals: Sequence[Interval | None]) -> None:
    low, high = np.array([each or (np.nan, np.nan) for each in intervals]).T
    axes.vlines(at, low, high, tint(BLUE, 0.4), linewidth=1.3)


def by_period(figure: "Figure", labels: Sequence[str], panels: Sequence[Panel], *, roomy: bool) -> str:
    """The panels two abreast or, for a phone, one under another."""
    across = min(len(panels), 2) if roomy else 1
    lines = math.ceil(len(panels) / across)
    figure.set_size_inches(WIDE if roomy else NARROW, (2.15 if roomy else 1.9) * lines + 0.1)
    at, size = np.arange(len(labels)), 4 if len(labels) < 50 else 2
    ticks = at[:: math.ceil(len(labels) / _MOST_TICKS)]
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(lines, across, number)
        axes.grid(linewidth=0.6)
        axes.tick_params(length=0, pad=4)
        _bars(axes, at, panel.intervals)
        axes.plot(at, np.array(panel.values, float), "o-", color=BLUE, markersize=size, linewidth=1.3)
        if panel.beside:
            axes.plot(at, np.array(panel.beside, float), **guide(INK))
        if panel.limits:
            axes.set_ylim(0, max(axes.get_ylim()[1], 1.25 * panel.limits[0]))
        for limit, colour in zip(panel.limits, (ORANGE, ALERT), strict=False):
            axes.axhline(limit, color=colour, linewidth=0.8)
        axes.set(title=name(panel.title, 60), xlim=(-0.5, len(labels) - 0.5))
        axes.set_xticks(ticks, [labels[tick] for tick in ticks])
        as_shares(axes.yaxis) if panel.shares else as_values(axes.yaxis, Column(panel.title), 5)
    known = ([value for value in panel.values if value is not None] for panel in panels)
    moves = (
        f"{panel.title.partition(';')[0]} from {abbreviated(values[0])} to {abbreviated(values[-1])}"
        for panel, values in zip(panels, known, strict=True)
    )
    return f"Between {labels[0]} and {labels[-1]}: {', '.join(moves)}"


def is_off(band: CalibrationBand) -> bool:
    return band.adjusted_p_value is not None and band.adjusted_p_value < 0.05


def stated_against_actual(figure: "Figure", bands: Sequence[CalibrationBand], event: str | None) -> str:
    axes = gridded(figure)
    stated, actual, rows = np.array([(band.expected, band.actual, band.count) for band in bands]).T
    ends, off = (stated.min(), stated.max()), np.array(list(map(is_off, bands)))
    axes.plot(ends, ends, **guide(MUTED))
    for chosen, colour, marker in ((~off, BLUE, "o"), (off, ALERT, "D")):
        sizes = 8 + 90 * rows[chosen] / rows.max()
        axes.scatter(stated[chosen], actual[chosen], sizes, colour, marker=marker, edgecolors="white", zorder=3)
    axes.set_ylim(axes.get_ylim())  # a small band's interval must not set the scale
    _bars(axes, stated, [band.actual_interval for band in bands])
    axes.set(xlabel="As the model states", ylabel=f"Share {name(event, 30)}" if event else "Mean outcome")
    for axis in (axes.xaxis, axes.yaxis):
        as_shares(axis) if event else as_values(axis, Column("outcome"))
    return f"Calibration: {off.sum()} of {len(bands)} groups differ from what is stated by more than chance"
