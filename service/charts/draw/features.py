"""Charts whose axes are features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from whytree.core.analysis.export.readable.lettering import width_of
from whytree.core.analysis.export.readable.palette import BLUE, INK, MUTED, ORANGE, tint
from whytree.core.analysis.export.readable.slices import Cell, Scale
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.kit.numbers import abbreviated, whole_percent
from whytree.core.schema.columns import Column
from whytree.service.charts.draw.axes import (
    BACKING,
    as_shares,
    as_values,
    gridded,
    guide,
    legend,
    note,
    short_name,
    short_names,
)
from whytree.service.charts.plots import WIDE

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MARKERS = "o^sDvPX<>p"
_PLOT_POINTS = 500, 280  # about the size of the regions' axes
_LABEL_SIZE = 8
_MOST_CLASSES_IN_KEY = 10


@dataclass(frozen=True)
class Scene:
    """What a chart over one or two features holds: their scales, the model's cells, and some rows as dots."""

    scales: list[Scale]
    cells: list[Cell]
    dots: Floats  # (rows, scales): positions
    actual: np.ndarray  # each dot's class or number
    target: str

    def scattered(self) -> Floats:
        """The dots, shaken apart where many would share a category or a small whole number."""
        stepped = [
            each.column.type == "categorical" or (each.column.whole and each.high - each.low < 80)
            for each in self.scales
        ]
        return self.dots + np.random.default_rng(0).uniform(-0.36, 0.36, self.dots.shape) * stepped


def class_regions(
    figure: "Figure", scene: Scene, classes: Mapping[int, tuple[str, str]], decided: Ints, probabilities: Floats
) -> str:
    """Draw the class that is decided in each cell. `classes` gives each class's label and colour."""
    axes = _feature_axes(figure, scene, 4.9)
    dots = scene.scattered()
    keys = []
    for rank, (position, (label, colour)) in enumerate(classes.items()):
        own = np.flatnonzero(decided == position)
        cells = [scene.cells[at] for at in own]
        # The fills hide the outlines between a class's own cells, and leave those where the decision changes.
        _rectangles(axes, cells, facecolors="none", edgecolors=INK, linewidths=2.6)
        fills = [tint(colour, 0.04 + 0.2 * share**2) for share in probabilities[own]]
        _rectangles(axes, cells, facecolors=fills, edgecolors="white", linewidths=0.5)
        if len(own) or (scene.actual == position).any():
            marker = _MARKERS[rank % len(_MARKERS)]
            style: dict[str, Any] = {
                "color": colour,
                "markeredgecolor": "white",
                "mew": 0.4,
                "markersize": 4.6,
                "alpha": 0.85,
            }
            across, up = dots[scene.actual == position].T
            keys.append((axes.plot(across, up, marker, **style)[0], label))
    labels = [classes[position][0] for position in decided]
    texts = [(f"{label} · {whole_percent(share)}", label) for label, share in zip(labels, probabilities, strict=True)]
    _label_cells(axes, scene, texts)
    longest = max(len(label) for _, label in keys)
    legend(figure, keys[:_MOST_CLASSES_IN_KEY], columns=7 if longest < 10 else 4)
    return f"Decision regions over {scene.scales[0].column.name} and {scene.scales[1].column.name}"


def value_regions(figure: "Figure", scene: Scene, values: Floats) -> str:
    """Draw the number that is predicted in each cell."""
    from matplotlib import cm, colormaps, colors

    axes = _feature_axes(figure, scene, 4.9)
    every = np.concatenate([values, scene.actual])
    ramp = colors.ListedColormap(colormaps["YlGnBu"](np.linspace(0.03, 0.68, 24)))  # few steps stay vector art
    shade = cm.ScalarMappable(colors.Normalize(every.min(), every.max()), ramp)
    _rectangles(axes, scene.cells, facecolors=shade.to_rgba(values), edgecolors="white", linewidths=0.7)
    across, up = scene.scattered().T
    axes.scatter(across, up, 13, shade.to_rgba(scene.actual), edgecolors=INK, linewidths=0.4, zorder=2)
    _label_cells(axes, scene, [(abbreviated(value),) for value in values])
    bar = figure.colorbar(shade, ax=axes, pad=0.015, aspect=32, label=short_name(scene.target, 32))
    bar.ax.spines["outline"].set_visible(False)
    as_values(bar.ax.yaxis, Column(scene.target))
    return f"Predicted {scene.target} over {scene.scales[0].column.name} and {scene.scales[1].column.name}"


def fitted_curve(
    figure: "Figure", scene: Scene, ends: Floats, label: str | None, shown: int, cutoff: float | None
) -> str:
    """Draw the prediction along one feature.

    `ends` is the prediction at both ends of each cell: a number, or the probability of `label`, class `shown`.
    """
    axes = _feature_axes(figure, scene, 3.8)
    actual = scene.actual
    axes.grid(axis="y", linewidth=0.6)
    if label is not None:
        actual = np.where(actual == shown, 1.06, -0.06) + np.random.default_rng(1).uniform(-0.035, 0.035, len(actual))
    dots = axes.plot(
        scene.scattered()[:, 0],
        actual,
        "o",
        color=BLUE,
        alpha=0.35 if len(actual) > 80 else 0.8,
        markersize=3.6,
        mew=0,
    )
    spans = np.array([cell.spans[0] for cell in scene.cells])
    order = np.argsort(spans[:, 0])
    axes.plot(spans[order].ravel(), ends[order].ravel(), color=ORANGE, linewidth=0.9)
    apart = [np.column_stack([each, np.full(len(each), np.nan)]).ravel() for each in (spans, ends)]
    keys = [(axes.plot(*apart, color=ORANGE, linewidth=3, solid_capstyle="butt")[0], "Predicted")]
    if len(actual):
        keys.append((dots[0], "Actual"))
    if label is None:
        axes.set_ylabel(short_name(scene.target, 28))
        as_values(axes.yaxis, Column(scene.target))
    else:
        axes.set(ylim=(-0.12, 1.12), ylabel=f"Probability of “{label}”")
        as_shares(axes.yaxis)
    if cutoff is not None:
        keys.append((axes.axhline(cutoff, **guide(MUTED)), f"Cutoff, {cutoff:.3g}"))
    legend(figure, keys)
    return f"Predicted {scene.target} along {scene.scales[0].column.name}"


def threshold_gains(
    figure: "Figure", column: Column, points: Floats, marked: tuple[float, float, str], rival: tuple[float, str] | None
) -> str:
    """Draw the gain at each threshold, and mark one with some words.

    `points` holds thresholds and gains. `rival` is the gain and feature of the split made, if on another feature.
    """
    axes = gridded(figure)
    thresholds, gains = points.T
    axes.fill_between(thresholds, gains, color=BLUE, alpha=0.08, linewidth=0)
    axes.plot(thresholds, gains, "o-" if len(points) <= 40 else "-", color=BLUE, markersize=3.5, linewidth=1.5)
    at = marked[:2]
    axes.plot([at[0]] * 2, [0, at[1]], color=INK, linewidth=0.9)
    axes.plot(*at, "D", color=ORANGE, markeredgecolor="white", markersize=8)
    side = 4 if at[0] - thresholds[0] <= thresholds[-1] - at[0] else -4
    note(axes, marked[2], at, (side, 6), weight="bold", bbox=BACKING)
    if rival:
        gain, feature = rival
        legend(figure, [(axes.axhline(gain, **guide(INK)), f"The split made, on {short_name(feature)}")])
    highest = max(gains.max(), at[1], rival[0] if rival else 0.0)
    axes.set(ylim=(0, 1.16 * highest or 1), xlabel=f"Threshold of {short_name(column.name, 32)}", ylabel="Gain")
    as_values(axes.xaxis, column)
    as_values(axes.yaxis, Column("gain"))
    return f"Gain at each threshold of {column.name}. {marked[2]}, with a gain of {at[1]:.3g}"


def _feature_axes(figure: "Figure", scene: Scene, height: float) -> "Axes":
    """Add wide axes, with the ticks and title of each of the scene's features."""
    figure.set_size_inches(WIDE, height)
    axes = figure.subplots()
    axes.tick_params(labelcolor=INK)
    titles = short_names((scale.column.name for scale in scene.scales), 32)
    for letter, scale, title in zip("xy", scene.scales, titles, strict=False):
        axis = axes.xaxis if letter == "x" else axes.yaxis
        axes.set(**{f"{letter}lim": (scale.low, scale.high)})
        column = scale.column
        if column.type == "categorical":
            short = short_names((column.categories[at] for at in scale.categories), 22)
            slanted = axis is axes.xaxis and len(short) * max(map(len, short), default=0) > 80
            style: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
            axis.set_ticks(range(len(short)), short, **style)
            if len(short) < len(column.categories):
                title += f"\n({len(short)} commonest of {len(column.categories):,})"
        else:
            as_values(axis, column, 8)
        axis.set_label_text(title, weight="bold", color=INK)
    return axes


def _rectangles(axes: "Axes", cells: Sequence[Cell], **style: Any) -> None:
    from matplotlib.collections import PolyCollection

    spans = (cell.spans for cell in cells)
    corners = [[(left, low), (right, low), (right, high), (left, high)] for (left, right), (low, high) in spans]
    axes.add_collection(PolyCollection(corners, **style), autolim=False)


def _label_cells(axes: "Axes", scene: Scene, choices: Sequence[Sequence[str]]) -> None:
    """In each cell's top corner, the first of its texts that fits."""
    for cell, texts in zip(scene.cells, choices, strict=True):
        width, height = (
            (high - low) / (scale.high - scale.low) * points
            for (low, high), scale, points in zip(cell.spans, scene.scales, _PLOT_POINTS, strict=True)
        )
        fitting = [text for text in texts if width_of(text, _LABEL_SIZE) + 10 < width and height > 2 * _LABEL_SIZE]
        if fitting:
            note(axes, fitting[0], (cell.spans[0][0], cell.spans[1][1]), (5, -4), size=_LABEL_SIZE, bbox=BACKING)
