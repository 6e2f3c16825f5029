"""The console's charts. Each is a <figure> with its caption, or None where it does not apply.

They block while they are drawn, so call them from a thread. `draw/` holds the matplotlib half, which `studio` runs in
a process of its own.
"""

from whytree.service.console.charts.populations import alternatives, column_profile, drift, feature_drift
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
    "column_profile",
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
