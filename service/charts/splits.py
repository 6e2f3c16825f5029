"""Charts of where a model cuts its features, and why there."""

from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.wording import Wording
from whytree.core.analysis.export.readable.palette import Palette
from whytree.core.analysis.export.readable.slices import Scale, in_order_of_prediction, scale_of, slice_of, values_in
from whytree.core.analysis.monitoring.drift import typical_row
from whytree.core.kit.arrays import Floats
from whytree.core.learn import exact
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.params import Params
from whytree.core.models.model import Model
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column, label_key
from whytree.service.charts.draw import features
from whytree.service.charts.draw.axes import short_names
from whytree.service.charts.plots import apology, plot
from whytree.service.charts.subject import Sample, Subject
from whytree.service.kit.errors import Invalid, suggestion

_MOST_THRESHOLDS = 300
_MOST_HELD_NAMED = 8
_NO_VALUES = "A feature with no values in the training rows cannot be drawn. Choose another."
_PHRASES = Phrases(Wording(), {})


def decision_regions(subject: Subject, sample: Sample | None, x: str, y: str) -> Markup:
    """A chart of what the model gives over two features, with the others held."""
    if x == y:
        raise Invalid("same_feature", "Choose two different features.", "y")
    decider = subject.decider
    view = _View.of(subject, sample, {"x": x, "y": y})
    if not view.scene.cells:
        return apology(_NO_VALUES)
    values = view.values(0.5)
    if not decider.classes:
        middle = " at its middle" if decider.model.has_equations else ""
        caption = f"Each rectangle is shaded by its prediction{middle}, and each dot by its actual value."
        return plot(f"{caption} {view.caption}", features.value_regions, view.scene, values[:, 0])
    palette = Palette(decider)
    decided = decider.decisions[[cell.segment for cell in view.scene.cells]]
    labels = short_names(map(label_key, decider.classes), 22)
    classes = {position: (labels[position], colour) for position, colour in palette.of_class.items()}
    caption = (
        f"Each rectangle shows the decision there and its probability; dots show what really happened. {view.caption}"
    )
    probabilities = values[range(len(values)), decided]
    return plot(caption, features.class_regions, view.scene, classes, decided, probabilities)


def fitted_curve(subject: Subject, sample: Sample | None, x: str) -> Markup | None:
    """A chart of the prediction along one feature, with the others held. None for more than two classes."""
    decider = subject.decider
    if len(decider.classes) > 2:
        return None
    view = _View.of(subject, sample, {"x": x})
    if not view.scene.cells:
        return apology(_NO_VALUES)
    shown = 0
    label = None
    if decider.classes:
        shown = Palette(decider).order[0]
        label = short_names(map(label_key, decider.classes), 20)[shown]
    ends = np.column_stack([view.values(0.0)[:, shown], view.values(1.0)[:, shown]])
    caption = f"The line is the model's prediction. {view.caption}"
    return plot(caption, features.fitted_curve, view.scene, ends, label, shown, decider.cutoff)


def threshold_gains(model: Model, data: TrainingData, params: Params, node: int, feature: str) -> Markup | None:
    """A chart of the gain at each threshold of a feature, at one node. None if it has no thresholds.

    `data` and `params` are those that the tree was grown from.
    """
    position = _position(model, feature, "feature")
    split = model.trees[0][node]
    column = model.columns[position]
    if column.type == "categorical":
        return None
    splits = exact.threshold_gains(data, params, model, node, position, limit=_MOST_THRESHOLDS)
    if not splits:
        return None
    points = np.array([(split.threshold, split.gain) for split in splits])
    is_own = split.threshold is not None and split.feature == position
    # The split made may lie under the curve, which has missing values on their better side at every threshold.
    threshold, gain = map(float, (split.threshold or 0.0, split.gain) if is_own else points[points[:, 1].argmax()])
    word = "Chosen" if is_own else "Best"
    marked = (threshold, gain, f"{word}: {_PHRASES.threshold(column, threshold)}")
    rival = None
    if not is_own and not split.is_leaf:
        rival = split.gain, model.columns[split.feature].name
    caption = "How much impurity a split of this node's training rows would remove, at each threshold."
    if any(split.missing_branch is not None for split in splits):
        caption += " The curve puts missing values on their better side."
    return plot(caption, features.threshold_gains, column, points, marked, rival)


@dataclass(frozen=True)
class _View:
    """A version over the features named, with the others held."""

    decider: Decider
    row: Floats
    scales: dict[int, Scale]
    scene: features.Scene
    caption: str

    @classmethod
    def of(cls, subject: Subject, sample: Sample | None, wanted: dict[str, str]) -> "_View":
        """The view over the features that `wanted` names, by the form's field that chose each."""
        decider = subject.decider
        baselines = subject.baseline.features
        chosen = [_position(decider.model, name, field) for field, name in wanted.items()]
        X = sample.data.X if sample else np.empty((0, len(decider.columns)))
        y = sample.data.y if sample else np.empty(0)
        row = np.array(typical_row(decider.model, subject.baseline))
        scales = {at: scale_of(decider.columns[at], baselines[at], X[:, at]) for at in chosen}
        scales = in_order_of_prediction(decider, row, scales)
        cut = slice_of(decider.model, row, scales)
        dots = np.column_stack([scale.positions(X[:, at]) for at, scale in scales.items()])
        shown = ~np.isnan(dots).any(axis=1)
        held = [(decider.columns[at], row[at]) for at in cut.held]
        sentences = [_held(held, n_others=len(decider.columns) - len(chosen))]
        if not np.isin([cell.segment for cell in cut.cells], decider.model.segments).all():
            sentences.append("The model cuts more finely than can be drawn, so small leaves are merged.")
        if sample:
            hidden = f" ({(~shown).sum():,} missing or off the chart)" if not shown.all() else ""
            own = ", whose other features vary" if cut.held else ""
            sentences.append(f"Dots are {sample.described}{hidden}{own}.")
        scene = features.Scene(list(scales.values()), cut.cells, dots[shown], y[shown], subject.target)
        return cls(decider, row, scales, scene, " ".join(filter(None, sentences)))

    def values(self, along: float) -> Floats:
        """The model's values in each cell, at a point from 0 to 1 along it."""
        return values_in(self.decider.model, self.row, self.scales, self.scene.cells, along)


def _short(column: Column, value: float) -> float:
    """A median without the endless digits that a ratio has."""
    return value if column.whole or column.type != "numeric" else float(f"{value:.7g}")


def _held(held: list[tuple[Column, float]], n_others: int) -> str:
    """The sentence that says at which values the other features are held."""
    if not held:
        return "No other feature changes the prediction here." if n_others else ""
    named = [
        f"{column.name} = {_PHRASES.value(column, column.decode(_short(column, value)))}" for column, value in held
    ]
    if len(named) > _MOST_HELD_NAMED:
        named[_MOST_HELD_NAMED:] = [f"and {len(named) - _MOST_HELD_NAMED:,} more"]
    return f"Other features are held at their training median or commonest category: {'; '.join(named)}."


def _position(model: Model, name: str, field: str) -> int:
    known = [column.name for column in model.columns]
    if name not in known:
        raise Invalid("unknown_feature", f"{name!r} is not a feature. {suggestion(name, known)}", field)
    return known.index(name)
