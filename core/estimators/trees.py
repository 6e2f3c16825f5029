"""The single tree as estimators."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

import numpy as np

from whytree.core.analysis.statistics.metrics import r2
from whytree.core.estimators.base import Estimator
from whytree.core.estimators.classifier import Classifier
from whytree.core.estimators.frames import column_position
from whytree.core.estimators.targets import sample_weights, target_numbers, target_vector
from whytree.core.imports.imported import with_favorable
from whytree.core.imports.scikit_learn import read_sklearn
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.kit.feedback import InputError
from whytree.core.learn.exact import FeatureSplit, node_splits, quoted, threshold_gains
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.params import CategoricalSplit, Criterion, Params, Prune
from whytree.core.learn.selection.cutoffs import favorable_rate, unknown_label
from whytree.core.learn.selection.cuts import PruningPath, pruning_path
from whytree.core.learn.selection.fit import Fit, Tune, fit_model, recognised
from whytree.core.models.tree import Tree
from whytree.core.models.tree_model import TreeModel
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Label


@dataclass(kw_only=True, eq=False, repr=False)
class _TreeEstimator(Estimator):
    """What the two tree estimators share: the exact learner's parameters, and ways to look inside a tree."""

    criterion: Criterion
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    max_features: int | float | Literal["sqrt", "log2"] | None = None
    categorical_split: CategoricalSplit = "subset"
    purity: float | None = None
    ccp_alpha: float = 0.0
    prune: Prune | None = None
    validation_fraction: float = 0.1
    tune: Literal["auto"] | Mapping[str, Any] | None = None

    def apply(self, X: Any) -> Ints:
        """Each row's leaf."""
        return self._for_rows(X, lambda rows: self._tree.apply(rows, 1))

    def decision_path(self, X: Any) -> Any:
        """A sparse (rows, nodes) matrix with a 1 for each node that a row passes."""
        from scipy.sparse import csr_array

        tree = self._tree
        leaves, position = np.unique(self.apply(X), return_inverse=True)
        paths = [tree.path_to(leaf) for leaf in leaves.tolist()]
        nodes = np.concatenate(paths)
        starts = np.cumsum([0, *map(len, paths)])
        return csr_array((np.ones(len(nodes), np.int64), nodes, starts), (len(paths), tree.n_nodes))[position]

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> PruningPath:
        """The alphas at which the unpruned tree for these rows loses splits. This estimator is left as it is."""
        unpruned = replace(self, ccp_alpha=0.0, prune=None, tune=None).fit(X, y, sample_weight)
        return pruning_path(unpruned._tree)

    def node_splits(
        self, X: Any, y: Any, sample_weight: Any = None, *, node: int = 0, feature: str | int | None = None
    ) -> list[FeatureSplit]:
        """List each feature's best split at `node`, or one feature's gain at every threshold.

        X and y are the training rows.
        """
        data = self._rows_again(X, y, sample_weight)
        model = self._decider.model
        if feature is None:
            return quoted(node_splits(data, self.params_, model, node), data.columns)
        position = column_position([column.name for column in data.columns], feature, "feature")
        return quoted(threshold_gains(data, self.params_, model, node, position), data.columns)

    def _adopt(self, tree: Any, decider: Decider) -> Self:
        """Become the scikit-learn `tree`, which `decider` has."""
        fit = Fit(decider.model, self._choice()[0] or Params(), None)
        self._keep(fit, decider, "scikit-learn", None, getattr(tree, "feature_names_in_", None))
        return self

    @property
    def _tree(self) -> Tree:
        model = self._decider.model
        assert isinstance(model, TreeModel)
        return model.tree

    def _fit(self, data: TrainingData) -> Fit:
        params, tune = self._choice()
        return fit_model(recognised(data, params, tune), params, tune, seed=self._seed(), threads=self._threads())

    def _choice(self) -> tuple[Params | None, Tune | None]:
        """The parameters and the tuning, as `fit_model` takes them. With `tune`, untouched parameters are None."""
        given = {field.name: getattr(self, field.name) for field in fields(Params) if hasattr(self, field.name)}
        if self.tune is None:
            return Params(**given), None
        options = {} if isinstance(self.tune, str) and self.tune == "auto" else self.tune
        if not isinstance(options, Mapping) or not set(options) <= {field.name for field in fields(Tune)}:
            message = (
                f'tune must be "auto", or a dict of grid, folds, metric, max_leaves and safeguards, not {self.tune!r}.'
            )
            raise InputError(message, "tune")
        is_changed = given.keys() & self._changed().keys()
        return Params(**given) if is_changed else None, Tune(**options)


@dataclass(kw_only=True, eq=False, repr=False)
class TreeClassifier(Classifier, _TreeEstimator):
    """One decision tree for two classes or more. docs/reference/python.md lists its parameters and attributes."""

    criterion: Criterion = "gini"
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None

    @classmethod
    def from_sklearn(cls, tree: Any, *, favorable: Label | None = None) -> Self:
        """A fitted estimator that decides as a fitted `DecisionTreeClassifier` does, for every row."""
        decider = Decider(read_sklearn(tree, classifies=True))
        if favorable is not None:
            if favorable not in decider.classes:
                raise unknown_label(favorable, decider.classes, "favorable")
            decider = with_favorable(decider, decider.classes.index(favorable))
        estimator = cls(criterion="gini" if tree.criterion == "gini" else "entropy", favorable=favorable)
        estimator.classes_ = tree.classes_.copy()
        estimator.favorable_rate_ = favorable_rate(decider)
        return estimator._adopt(tree, decider)


@dataclass(kw_only=True, eq=False, repr=False)
class TreeRegressor(_TreeEstimator):
    """One exact regression tree. docs/reference/python.md lists its parameters and attributes."""

    criterion: Criterion = "squared_error"

    @classmethod
    def from_sklearn(cls, tree: Any) -> Self:
        """A fitted estimator that predicts as a fitted `DecisionTreeRegressor` does, for every row."""
        decider = Decider(read_sklearn(tree, classifies=False))
        estimator = cls(criterion="absolute_error" if tree.criterion == "absolute_error" else "squared_error")
        return estimator._adopt(tree, decider)

    def predict(self, X: Any) -> Floats:
        """Each row's predicted number."""
        return self._for_rows(X, lambda rows: self._tree.predict(rows, 1)[:, 0])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared. For a constant y it is 1 if every prediction is right, and otherwise 0."""
        predicted = self.predict(X)
        target = target_numbers(target_vector(y, len(predicted)))
        explained = r2(target, predicted, sample_weights(sample_weight, len(predicted)))
        return float((target == predicted).all()) if explained is None else explained

    def _training_data(self, raw: TrainingData) -> TrainingData:
        return replace(super()._training_data(raw), y=target_numbers(raw.y))
