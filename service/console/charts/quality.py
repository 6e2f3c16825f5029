"""How good a version is, and how it was chosen."""

from markupsafe import Markup

from whytree.core.columns import label_key
from whytree.core.metrics import Metrics
from whytree.service.console.charts.draw import scores
from whytree.service.console.charts.draw.axes import names
from whytree.service.console.charts.plots import plot
from whytree.service.console.charts.samples import sample_of
from whytree.service.context import Context
from whytree.service.models.version import Version

_MOST_FEATURES = 12
_MOST_CLASSES = 12


def importances(ctx: Context, version: Version) -> Markup | None:
    every = version.content.report.importances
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


def confusion_matrix(ctx: Context, version: Version) -> Markup | None:
    metrics, rows = _judged_on(version)
    if (matrix := metrics.confusion_matrix) is None:
        return None
    shown = sorted(sorted(range(len(matrix)), key=lambda actual: -sum(matrix[actual]))[:_MOST_CLASSES])
    rows += ", counted without their weights" if version.content.weight else ""
    caption = f"{rows}. Shading is each cell's share of its actual class, and right answers are outlined."
    if len(shown) < len(matrix):
        caption += f" These are the {len(shown)} commonest of {len(matrix):,} classes."
    labels = [label_key(version.model.classes[position]) for position in shown]
    counts = [[matrix[actual][predicted] for predicted in shown] for actual in shown]
    return plot(caption, scores.confusion_matrix, labels, counts, [sum(matrix[actual]) for actual in shown])


def roc(ctx: Context, version: Version) -> Markup | None:
    (metrics, rows), positive = _judged_on(version), _positive(version)
    if not metrics.roc or not metrics.confusion_matrix or metrics.auc is None:
        return None
    label, cutoff = label_key(version.model.classes[positive]), version.model.cutoff or 0.5
    negatives, positives = metrics.confusion_matrix[1 - positive], metrics.confusion_matrix[positive]
    used = negatives[positive] / sum(negatives), positives[positive] / sum(positives)
    caption = f"{rows}. Positive means “{label}”. Each point is one cutoff, and nearer the top left corner is better."
    # The curve is weighted and the matrix counts rows, so with weights their points would not agree.
    return plot(caption, scores.roc, metrics.roc, metrics.auc, None if version.content.weight else used, cutoff)


def calibration(ctx: Context, version: Version) -> Markup | None:
    metrics, rows = _judged_on(version)
    if not metrics.calibration:
        return None
    label = names(map(label_key, version.model.classes), 20)[_positive(version)]
    caption = f"{rows}, grouped by probability. On the diagonal, a probability means what it says."
    return plot(f"{caption} Larger dots hold more rows.", scores.calibration, metrics.calibration, label)


def predicted_against_actual(ctx: Context, version: Version) -> Markup | None:
    if version.model.classes or (sample := sample_of(ctx, version)) is None:
        return None
    caption = f"Dots are {sample.described}. A perfect prediction lies on the diagonal."
    actual, predicted = sample.data.y, version.model.predict(sample.data.X)
    return plot(caption, scores.predicted_against_actual, actual, predicted, version.content.target)


def validation_curve(ctx: Context, version: Version) -> Markup | None:
    selection = version.content.report.selection
    if selection is None or not any(each.validation_score is not None for each in selection.candidates):
        return None
    how = (
        f"Means over {selection.folds} folds, with one standard error."
        if selection.folds > 1
        else "One validation split."
    )
    caption = f"{how} Where training keeps improving and validation does not, larger trees overfit."
    return plot(caption, scores.validation_curve, selection)


def _judged_on(version: Version) -> tuple[Metrics, str]:
    both = version.content.report.metrics
    if both.test is None or not both.test.rows:
        return both.train, f"{both.train.rows:,} training rows, since none were held out"
    return both.test, f"{both.test.rows:,} test rows"


def _positive(version: Version) -> int:
    return 1 if version.model.favorable is None else version.model.favorable
