"""The console's charts. Each is a <figure> with its caption, or None where it does not apply.

`draw/` holds the matplotlib half. Drawing holds the interpreter's lock, so call these only in the drawing process.
"""

from whytree.service.console.charts.populations import alternatives, drift, feature_drift
from whytree.service.console.charts.quality import (
    calibration,
    confusion_matrix,
    importances,
    predicted_against_actual,
    roc,
    validation_curve,
)
from whytree.service.console.charts.splits import decision_regions, default_features, fitted_curve, threshold_gains

__all__ = [
    "alternatives",
    "calibration",
    "confusion_matrix",
    "decision_regions",
    "default_features",
    "drift",
    "feature_drift",
    "fitted_curve",
    "importances",
    "predicted_against_actual",
    "roc",
    "threshold_gains",
    "validation_curve",
]
