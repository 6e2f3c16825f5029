"""What the charts share: names, numbers, legends and kinds of axis."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from whytree.core.analysis.export.readable.captions import printable
from whytree.core.analysis.export.readable.lettering import clipped, told_apart
from whytree.core.analysis.export.readable.palette import BLUE, INK, LINE, tint
from whytree.core.analysis.statistics.intervals import Interval
from whytree.core.kit.numbers import abbreviated
from whytree.core.schema.columns import Column

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

BACKING = {"boxstyle": "round,pad=0.2", "facecolor": "white", "alpha": 0.85, "linewidth": 0}


def guide(colour: str = LINE) -> dict[str, Any]:
    """The style of a line to compare with."""
    return {"color": colour, "linewidth": 1, "linestyle": (0, (4, 3))}


def short_name(text: str, most: int = 26) -> str:
    """A name that is safe to draw, cut to `most` characters."""
    return clipped(printable(text), most)


def short_names(texts: Iterable[str], most: int = 26) -> list[str]:
    """Names that are safe to draw, cut so that they still differ."""
    return told_apart(list(map(printable, texts)), most)


def gridded(figure: "Figure") -> "Axes":
    """Add axes with a light grid."""
    axes = figure.subplots()
    axes.grid(linewidth=0.6)
    axes.tick_params(length=0, pad=4, labelcolor=INK)
    return axes


def bar_axes(figure: "Figure", labels: Sequence[str]) -> "Axes":
    """Add axes for horizontal bars, the first on top."""
    axes = figure.subplots()
    axes.set_yticks(range(len(labels)), short_names(labels))
    axes.set_ylim(len(labels) - 0.45, -0.55)
    axes.set_xticks([])
    axes.tick_params(length=0, pad=5)
    axes.spines["bottom"].set_visible(False)
    return axes


def as_shares(*each: "Axis") -> None:
    """Label the ticks of each axis as percentages."""
    for axis in each:
        axis.set_major_formatter(lambda share, _: f"{share * 100:.4g}%")


def as_values(axis: "Axis", column: Column, most: int = 6) -> None:
    """Put ticks on an axis for a column's numbers or dates. The axis must have its final range."""
    from matplotlib import dates, ticker

    if column.type == "date":
        locator = dates.AutoDateLocator(minticks=3, maxticks=most + 2)
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))
        return
    axis.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 5, 10], integer=column.whole))
    ticks = axis.get_majorticklocs()
    text = partial(abbreviated, thousands_from=1e3 if max(map(abs, ticks)) >= 1e4 else 1e4)
    # Where few digits would misstate a tick, matplotlib's own offset serves.
    if all(map(_survives_abbreviation, ticks)):
        axis.set_major_formatter(lambda number, _: text(number))


def _survives_abbreviation(tick: float) -> bool:
    has_three_digits = float(f"{tick:.3g}") == float(f"{tick:.12g}")
    return has_three_digits or (tick % 1 == 0 and abs(tick) < 1e4)


def note(axes: "Axes", text: str, at: tuple[float, float], offset: tuple[float, float], **style: Any) -> None:
    """Write text beside a point, on the side that `offset` gives in points."""
    across = {-1: "right", 0: "center", 1: "left"}[int(np.sign(offset[0]))]
    up = {-1: "top", 0: "center", 1: "bottom"}[int(np.sign(offset[1]))]
    axes.annotate(text, at, offset, textcoords="offset points", ha=across, va=up, **style)


def interval_bars(axes: "Axes", at: np.ndarray, intervals: Sequence[Interval | None]) -> None:
    """Draw each interval as an upright bar."""
    low, high = np.array([each or (np.nan, np.nan) for each in intervals]).T
    axes.vlines(at, low, high, tint(BLUE, 0.4), linewidth=1.3)


def legend(figure: "Figure", entries: Sequence[tuple[Any, str]], columns: int = 4) -> None:
    """Put a legend above the figure. Each entry is a mark and its words."""
    handles, labels = zip(*entries, strict=True)
    figure.legend(
        handles, labels, loc="outside upper left", ncols=columns, borderpad=0, columnspacing=1.4, handletextpad=0.5
    )
