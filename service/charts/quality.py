"""Charts of how good a version is, and how it was chosen. Each is None where the version has nothing to draw."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup

from whytree.core.analysis.statistics.cutoffs import CutoffFigures
from whytree.core.kit.numbers import whole_percent
from whytree.core.learn.selection.candidates import Selection
from whytree.core.schema.columns import label_key
from whytree.service.charts.draw import scores
from whytree.service.charts.draw.axes import short_names
from whytree.service.charts.draw.calibration import CalibrationDot, stated_against_actual
from whytree.service.charts.plots import plot
from whytree.service.charts.subject import Sample, Subject

_MOST_FEATURES = 12
_MOST_CLASSES = 12


def importances(every: Mapping[str, float]) -> Markup | None:
    """A chart of each feature's share of what the splits achieve."""
    shares = sorted(((name, share) for name, share in every.items() if share > 0), key=lambda pair: -pair[1])
    if not shares:
        return None
    caption = "Each feature's share of the impurity that the splits remove."
    if len(shares) < len(every):
        caption += f" The splits use {len(shares):,} of the {len(every):,} features."
    if len(shares) > _MOST_FEATURES:
        rest = shares[_MOST_FEATURES - 1 :]
        shares[_MOST_FEATURES - 1 :] = [(f"{len(rest):,} others", sum(share for _, share in rest))]
    return plot(caption, scores.importances, shares)


def confusion_matrix(subject: Subject) -> Markup | None:
    """A chart of actual against predicted classes, for the commonest classes."""
    if (matrix := subject.metrics.confusion_matrix) is None:
        return None
    commonest_first = sorted(range(len(matrix)), key=lambda actual: -sum(matrix[actual]))
    shown = sorted(commonest_first[:_MOST_CLASSES])
    rows = subject.judged_on
    if subject.weighted:
        rows += ", counted without their weights"
    caption = f"{rows}. Shading is each cell's share of its actual class, and right answers are outlined."
    if len(shown) < len(matrix):
        caption += f" These are the {len(shown)} commonest of {len(matrix):,} classes."
    labels = [label_key(subject.decider.classes[position]) for position in shown]
    counts = [[matrix[actual][predicted] for predicted in shown] for actual in shown]
    return plot(caption, scores.confusion_matrix, labels, counts, [sum(matrix[actual]) for actual in shown])


def roc(subject: Subject) -> Markup | None:
    """A chart of the ROC curve, with the cutoff in force marked on it."""
    metrics = subject.metrics
    positive = subject.positive
    if not metrics.roc or not metrics.confusion_matrix or metrics.auc is None:
        return None
    label = label_key(subject.decider.classes[positive])
    cutoff = subject.decider.cutoff or 0.5
    negatives = metrics.confusion_matrix[1 - positive]
    positives = metrics.confusion_matrix[positive]
    at_cutoff = (negatives[positive] / sum(negatives), positives[positive] / sum(positives))
    caption = (
        f"{subject.judged_on}. Positive means “{label}”. Each point is one cutoff, and nearer the top left corner is"
        " better."
    )
    # The curve is weighted and the matrix counts rows, so with weights their points would not agree.
    return plot(caption, scores.roc, metrics.roc, metrics.auc, None if subject.weighted else at_cutoff, cutoff)


def calibration(subject: Subject) -> Markup | None:
    """A chart of predicted probabilities against what happened."""
    if not subject.metrics.calibration:
        return None
    label = short_names(map(label_key, subject.decider.classes), 20)[subject.positive]
    dots = [CalibrationDot(each.predicted, each.observed, each.rows) for each in subject.metrics.calibration]
    caption = (
        f"{subject.judged_on}, grouped by probability. On the diagonal, a probability means what it says."
        " Larger dots hold more rows."
    )
    across = f"Predicted probability of “{label}”"
    up = f"Share that were “{label}”"
    summary = ", ".join(
        f"{whole_percent(dot.stated)} predicted and {whole_percent(dot.actual)} observed" for dot in dots
    )
    return plot(caption, stated_against_actual, dots, across, up, summary, shares=True)


def cutoffs(lines: Sequence[CutoffFigures], in_force: CutoffFigures | None) -> Markup | None:
    """A chart of the bad rate, and any profit, against the share approved at each cutoff."""
    if not (lines := [line for line in lines if line.bad_rate is not None]):
        return None
    caption = "Each point is one cutoff. A lower cutoff approves more, and more of those loans go bad."
    return plot(caption, scores.cutoffs, lines, in_force if in_force in lines else None)


def predicted_against_actual(subject: Subject, sample: Sample | None) -> Markup | None:
    """A chart of a regression's predictions against the true numbers."""
    if sample is None:
        return None
    caption = f"Dots are {sample.described}. A perfect prediction lies on the diagonal."
    predicted = subject.decider.predict(sample.data.X)
    return plot(caption, scores.predicted_against_actual, sample.data.y, predicted, subject.target)


def validation_curve(selection: Selection | None) -> Markup | None:
    """A chart of training and validation scores by the size of the model."""
    if selection is None or not any(each.validation_score is not None for each in selection.candidates):
        return None
    how = (
        f"Means over {selection.folds} folds, with one standard error."
        if selection.folds > 1
        else "One validation split."
    )
    caption = f"{how} Where training keeps improving and validation does not, larger trees overfit."
    return plot(caption, scores.validation_curve, selection)
