"""What the charts share: names, numbers, keys and kinds of axis."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from whytree.core.analysis.export.readable.captions import printable
from whytree.core.analysis.export.readable.lettering import clipped, told_apart
from whytree.core.analysis.export.readable.palette import INK, LINE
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


def name(text: str, most: int = 26) -> str:
    return clipped(printable(text), most)


def names(texts: Iterable[str], most: int = 26) -> list[str]:
    return told_apart(list(map(printable, texts)), most)


def gridded(figure: "Figure") -> "Axes":
    axes = figure.subplots()
    axes.grid(linewidth=0.6)
    axes.tick_params(length=0, pad=4, labelcolor=INK)
    return axes


def rows(figure: "Figure", labels: Sequence[str]) -> "Axes":
    """Axes for horizontal bars, the first on top."""
    axes = figure.subplots()
    axes.set_yticks(range(len(labels)), names(labels))
    axes.set_ylim(len(labels) - 0.45, -0.55)
    axes.set_xticks([])
    axes.tick_params(length=0, pad=5)
    axes.spines["bottom"].set_visible(False)
    return axes


def as_shares(*each: "Axis") -> None:
    for axis in each:
        axis.set_major_formatter(lambda share, _: f"{share * 100:.4g}%")


def as_values(axis: "Axis", column: Column, most: int = 6) -> None:
    """Ticks for a column's numbers or dates. The axis must have its final range."""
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
    if all(float(f"{tick:.3g}") == float(f"{tick:.12g}") or (tick % 1 == 0 and abs(tick) < 1e4) for tick in ticks):
        axis.set_major_formatter(lambda number, _: text(number))


def note(axes: "Axes", text: str, at: tuple[float, float], offset: tuple[float, float], **style: Any) -> None:
    """Text beside a point, on the side that `offset` gives in points."""
    across = "center" if offset[0] == 0 else "left" if offset[0] > 0 else "right"
    up = "center" if offset[1] == 0 else "bottom" if offset[1] > 0 else "top"
    axes.annotate(text, at, offset, textcoords="offset points", ha=across, va=up, **style)


def key(figure: "Figure", entries: Sequence[tuple[Any, str]], columns: int = 4) -> None:
    handles, labels = zip(*entries, strict=True)
    figure.legend(
        handles, labels, loc="outside upper left", ncols=columns, borderpad=0, columnspacing=1.4, handletextpad=0.5
    )
