"""What the estimators of classes share: predicting labels and probabilities, and the options that say how to decide."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from whytree.core.estimators.base import Estimator
from whytree.core.estimators.targets import encode_labels, sample_weights, target_vector
from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import InputError
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.selection.cutoffs import check_decision, unknown_label
from whytree.core.schema.columns import Label, label_key


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(Estimator):
    """An estimator of classes, which decides by a cutoff, by costs or by an approval rate."""

    favorable: Label | None = None
    cutoff: float | None = None
    costs: Mapping[Any, float] | None = None
    approval_rate: float | None = None

    _classifies = True

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class, as the policy decides it."""
        model = self._decider.model
        labels = self.classes_[self.decider_.decisions]
        return self._for_rows(X, lambda rows: labels.take(model.apply(rows, 1)))

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each class, in the order of `classes_`."""
        return self._for_rows(X, lambda rows: self.decider_.model.predict(rows, 1))

    def predict_log_proba(self, X: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose class is predicted correctly."""
        predicted = self.predict(X)
        is_right = predicted == target_vector(y, len(predicted))
        return float(np.average(is_right, weights=sample_weights(sample_weight, len(predicted))))

    def _training_data(self, raw: TrainingData) -> TrainingData:
        classes, y = encode_labels(raw.y)
        if self.favorable is not None and self.favorable not in classes:
            raise unknown_label(self.favorable, classes, "favorable")
        favorable = self._default_favorable(len(classes)) if self.favorable is None else classes.index(self.favorable)
        check_decision(classes, favorable, **self._decision(classes))
        return replace(super()._training_data(raw), y=y, classes=classes, favorable=favorable)

    def _default_favorable(self, n_classes: int) -> int | None:
        return None

    def _decision(self, classes: Sequence[Label]) -> dict[str, Any]:
        if self.costs is not None and not isinstance(self.costs, Mapping):
            raise InputError(f"costs must give a cost for each label, as a dict, not {self.costs!r}.", "costs")
        own = {label: label for label in classes}  # so that 1 finds the class 1.0
        costs = None
        if self.costs is not None:
            costs = {label_key(own.get(label, label)): cost for label, cost in self.costs.items()}
        return {"cutoff": self.cutoff, "costs": costs, "approval_rate": self.approval_rate}
