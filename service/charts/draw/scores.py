"""Charts of a version's scores."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from whytree.core.analysis.export.readable.palette import BLUE, INK, LINE, MUTED, ORANGE, tint
from whytree.core.analysis.statistics.cutoffs import CutoffFigures
from whytree.core.analysis.statistics.metrics import RocPoint
from whytree.core.kit.arrays import Floats
from whytree.core.kit.numbers import counted, index, whole_percent
from whytree.core.learn.selection.candidates import Candidate, Selection, merit
from whytree.core.schema.columns import Column
from whytree.service.charts.draw.axes import (
    BACKING,
    as_shares,
    as_values,
    bar_axes,
    gridded,
    guide,
    legend,
    note,
    short_name,
    short_names,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIZE_LIMITS = ("max_splits", "max_leaf_nodes", "max_depth", "ccp_alpha")
_METRICS = {"auc": "AUC", "ks": "KS", "rmse": "RMSE", "mae": "MAE", "r2": "R²", "brier": "Brier score"}


def importances(figure: "Figure", shares: Sequence[tuple[str, float]]) -> str:
    """Draw a bar for each feature's share."""
    figure.set_figheight(0.25 + 0.27 * len(shares))
    axes = bar_axes(figure, [feature for feature, _ in shares])
    bars = axes.barh(range(len(shares)), [share for _, share in shares], 0.64, color=BLUE)
    axes.bar_label(bars, [whole_percent(share) for _, share in shares], padding=4)
    axes.margins(x=0.12)
    return "Importances: " + ", ".join(f"{feature} {whole_percent(share)}" for feature, share in shares)


def confusion_matrix(figure: "Figure", labels: Sequence[str], counts: list[list[int]], totals: list[int]) -> str:
    """Draw the counts by actual and predicted class. `totals` are by actual class, and include classes not shown."""
    size = len(labels)
    axes = figure.subplots()
    figure.set_figheight(3.0 if size == 2 else 3.8)
    for actual, predicted in np.ndindex(size, size):
        count = counts[actual][predicted]
        right = actual == predicted
        share = count / (totals[actual] or 1)
        colour = BLUE if right else ORANGE
        fill = tint(colour, 0.06 + 0.48 * share) if count else tint(LINE, 0.1)
        axes.bar(predicted, 0.92, 0.95, actual - 0.46, color=fill, edgecolor=INK, linewidth=1.0 if right else 0.0)
        style = {"ha": "center", "color": INK if count else MUTED}
        if size <= 4:
            axes.text(predicted, actual, f"{count:,}", style, va="bottom", size=13, weight="bold")
            note(axes, whole_percent(share), (predicted, actual), (0, -3), color=style["color"])
        else:
            axes.text(predicted, actual, f"{count:,}", style, va="center", size=9 if size <= 8 else 7)
    short = short_names(labels, 18)
    slanted = size * max(map(len, short)) > 30
    axes.set_xticks(
        range(size), short, rotation=45 if slanted else 0, ha="left" if slanted else "center", rotation_mode="anchor"
    )
    axes.set_yticks(range(size), short)
    axes.set(xlim=(-0.5, size - 0.5), ylim=(size - 0.5, -0.5), xlabel="Predicted", ylabel="Actual", frame_on=False)
    axes.xaxis.set(label_position="top", ticks_position="top")
    axes.tick_params(length=0, labelcolor=INK)
    right_answers = (f"{label} {counts[at][at]:,} of {totals[at]:,}" for at, label in enumerate(labels))
    return f"Confusion matrix. Predicted rightly: {', '.join(right_answers)}"


def roc(
    figure: "Figure", points: Sequence[RocPoint], auc: float, used: tuple[float, float] | None, cutoff: float
) -> str:
    """Draw the ROC curve. `used` is the point of the cutoff, if it is to be marked."""
    axes = gridded(figure)
    axes.plot([0, 1], [0, 1], **guide())
    axes.set(xlim=(-0.02, 1.03), ylim=(-0.03, 1.04), xlabel="False positive rate", ylabel="True positive rate")
    as_shares(axes.xaxis, axes.yaxis)
    false, true = np.array([(point.false_positive_rate, point.true_positive_rate) for point in points]).T
    axes.fill_between(false, true, false, color=BLUE, alpha=0.08, linewidth=0)
    axes.plot(false, true, color=BLUE)
    axes.text(0.99, 0.05, f"AUC {index(auc)}", ha="right", size=12, weight="bold")
    note(axes, "guessing", (0.3, 0.3), (6, -4), color=MUTED)
    if used:
        axes.plot(*used, "D", color=ORANGE, markeredgecolor="white", markersize=8)
        offset = (8 if used[0] < 0.65 else -8, -7 if used[1] > 0.15 else 7)
        note(axes, f"At the cutoff of {cutoff:.3g}", used, offset, bbox=BACKING)
    return f"ROC curve, with an area of {index(auc)}"


def cutoffs(figure: "Figure", lines: Sequence[CutoffFigures], in_force: CutoffFigures | None) -> str:
    """Draw the bad rate, and under it any profit, against the share approved."""
    figures = {"bad_rate": "Bad rate of the approved", "profit": "Profit per applicant"}
    figures = {field: label for field, label in figures.items() if getattr(lines[0], field) is not None}
    figure.set_figheight(1 + 2.1 * len(figures))
    panels = figure.subplots(len(figures), sharex=True, squeeze=False)[:, 0]
    for axes, (field, label) in zip(panels, figures.items(), strict=True):
        axes.plot([line.approval_rate for line in lines], [getattr(line, field) for line in lines], ".-", color=BLUE)
        axes.set(ylabel=label, xlim=(0, 1.02))
        axes.grid(color=LINE, alpha=0.3)
        if in_force:
            at = in_force.approval_rate, getattr(in_force, field)
            axes.plot(*at, "D", color=ORANGE, markeredgecolor="white", markersize=8)
            note(axes, "in force", at, (-8 if at[0] > 0.3 else 8, 6 if field == "bad_rate" else -8), bbox=BACKING)
    panels[-1].set_xlabel("Share approved")
    as_shares(panels[-1].xaxis, panels[0].yaxis)
    return f"{' and '.join(figures.values())}, against the share approved, at {counted(len(lines), 'cutoff')}"


def predicted_against_actual(figure: "Figure", actual: Floats, predicted: Floats, target: str) -> str:
    """Draw each row as a dot, beside the diagonal."""
    axes = gridded(figure)
    ends = min(actual.min(), predicted.min()), max(actual.max(), predicted.max())
    axes.plot(actual, predicted, "o", color=BLUE, alpha=0.35 if len(actual) > 100 else 0.8, markersize=3.6, mew=0)
    axes.plot(ends, ends, **guide(INK))
    axes.set(xlabel=f"Actual {short_name(target, 32)}", ylabel="Predicted")
    for axis in (axes.xaxis, axes.yaxis):
        as_values(axis, Column(target))
    return f"Predicted against actual {target}"


def _size_asked(candidate: Candidate) -> object:
    """What tells the settings of one size from those of another: their limits on size, or else their leaves."""
    limits = [(limit, candidate.params[limit]) for limit in _SIZE_LIMITS if limit in candidate.params]
    return tuple(limits) or candidate.leaves


def validation_curve(figure: "Figure", selection: Selection) -> str:
    """Draw the training and validation scores by number of leaves.

    The lines follow the best setting of each size, among those of the method that was chosen.
    """
    scored = [each for each in selection.candidates if each.validation_score is not None]
    chosen = next((each for each in scored if each.chosen), None)
    best: dict[object, Candidate] = {}
    for each in sorted(scored, key=lambda each: (each.chosen, merit(each, selection.metric))):
        if each.method == selection.method or chosen is None or each.chosen:
            best[_size_asked(each)] = each
    line = sorted(best.values(), key=lambda each: each.leaves)
    leaves, train, validation, error = np.array(
        [(each.leaves, each.train_score, each.validation_score, each.validation_standard_error or 0) for each in line],
        float,
    ).T
    axes = gridded(figure)
    axes.fill_between(leaves, validation - error, validation + error, color=BLUE, alpha=0.14, linewidth=0)
    keys = [
        (axes.plot(leaves, validation, "o-", color=BLUE, markersize=4, zorder=3)[0], "Validation"),
        (axes.plot(leaves, train, "s--", color=ORANGE, markersize=3.5, linewidth=1.3)[0], "Training"),
    ]
    if others := [(each.leaves, each.validation_score) for each in scored if each not in line]:
        keys.append((axes.plot(*np.array(others).T, "x", color=LINE, markersize=4, zorder=1)[0], "Other settings"))
    metric = _METRICS.get(selection.metric, selection.metric.replace("_", " ").capitalize())
    better = "higher" if selection.higher_is_better else "lower"
    axes.set(xlabel="Leaves, mean over the folds", ylabel=f"{metric} ({better} is better)")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(lambda size, _: f"{size:,.0f}" if size % 1 == 0 else "")
    as_values(axes.yaxis, Column(metric))
    legend(figure, keys)
    if chosen is None or chosen.validation_score is None:
        return f"{metric} by number of leaves"
    size = counted(chosen.leaves, "leaf", "leaves")
    axes.axvline(chosen.leaves, color=INK, linewidth=0.9, zorder=2)
    axes.plot(chosen.leaves, chosen.validation_score, "o", color=INK, markerfacecolor="none", markersize=11, zorder=4)
    side = -5 if chosen.leaves**2 > leaves[0] * leaves[-1] else 5
    at = (chosen.leaves, 0 if selection.higher_is_better else 1)
    rise = 6 if selection.higher_is_better else -4
    note(axes, f"Chosen: {size}", at, (side, rise), xycoords=("data", "axes fraction"), weight="bold", bbox=BACKING)
    return f"{metric} by number of leaves. Chosen: {size}, which scores {chosen.validation_score:.4g} in validation"
