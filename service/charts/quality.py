"""How good a version is, and how it was chosen."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup

from whytree.core.analysis.statistics.cutoffs import CutoffFigures
from whytree.core.learn.selection.candidates import Selection
from whytree.core.schema.columns import label_key
from whytree.service.charts.draw import scores
from whytree.service.charts.draw.axes import names
from whytree.service.charts.plots import plot
from whytree.service.charts.subject import Sample, Subject

_MOST_FEATURES = 12
_MOST_CLASSES = 12


def importances(every: Mapping[str, float]) -> Markup | None:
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
    metrics, rows = subject.metrics, subject.judged_on
    if (matrix := metrics.confusion_matrix) is None:
        return None
    shown = sorted(sorted(range(len(matrix)), key=lambda actual: -sum(matrix[actual]))[:_MOST_CLASSES])
    rows += ", counted without their weights" if subject.weighted else ""
    caption = f"{rows}. Shading is each cell's share of its actual class, and right answers are outlined."
    if len(shown) < len(matrix):
        caption += f" These are the {len(shown)} commonest of {len(matrix):,} classes."
    labels = [label_key(subject.decider.classes[position]) for position in shown]
    counts = [[matrix[actual][predicted] for predicted in shown] for actual in shown]
    return plot(caption, scores.confusion_matrix, labels, counts, [sum(matrix[actual]) for actual in shown])


def roc(subject: Subject) -> Markup | None:
    metrics, rows, positive = subject.metrics, subject.judged_on, subject.positive
    if not metrics.roc or not metrics.confusion_matrix or metrics.auc is None:
        return None
    label, cutoff = label_key(subject.decider.classes[positive]), subject.decider.cutoff or 0.5
    negatives, positives = metrics.confusion_matrix[1 - positive], metrics.confusion_matrix[positive]
    used = negatives[positive] / sum(negatives), positives[positive] / sum(positives)
    caption = f"{rows}. Positive means “{label}”. Each point is one cutoff, and nearer the top left corner is better."
    # The curve is weighted and the matrix counts rows, so with weights their points would not agree.
    return plot(caption, scores.roc, metrics.roc, metrics.auc, None if subject.weighted else used, cutoff)


def calibration(subject: Subject) -> Markup | None:
    metrics, rows = subject.metrics, subject.judged_on
    if not metrics.calibration:
        return None
    label = names(map(label_key, subject.decider.classes), 20)[subject.positive]
    caption = f"{rows}, grouped by probability. On the diagonal, a probability means what it says."
    return plot(f"{caption} Larger dots hold more rows.", scores.calibration, metrics.calibration, label)


def cutoffs(lines: Sequence[CutoffFigures], in_force: CutoffFigures | None) -> Markup | None:
    if not (lines := [line for line in lines if line.bad_rate is not None]):
        return None
    caption = "Each point is one cutoff. A lower cutoff approves more, and more of those loans go bad."
    return plot(caption, scores.cutoffs, lines, in_force if in_force in lines else None)


def predicted_against_actual(subject: Subject, sample: Sample | None) -> Markup | None:
    if sample is None:
        return None
    caption = f"Dots are {sample.described}. A perfect prediction lies on the diagonal."
    actual, predicted = sample.data.y, subject.decider.predict(sample.data.X)
    return plot(caption, scores.predicted_against_actual, actual, predicted, subject.target)


def validation_curve(selection: Selection | None) -> Markup | None:
    if selection is None or not any(each.validation_score is not None for each in selection.candidates):
        return None
    how = (
        f"Means over {selection.folds} folds, with one standard error."
        if selection.folds > 1
        else "One validation split."
    )
    caption = f"{how} Where training keeps improving and validation does not, larger trees overfit."
    return plot(caption, scores.validation_curve, selection)
