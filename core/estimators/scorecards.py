"""The scorecard as an estimator."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np

from whytree.core.estimators.classifier import Classifier
from whytree.core.estimators.frames import column_position
from whytree.core.kit.arrays import Ints
from whytree.core.kit.feedback import InputError
from whytree.core.learn.editing.tables import Table
from whytree.core.learn.editing.training import fit_with_tables
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.selection.fit import Fit, Tune, fit_model, recognised
from whytree.core.models.points import Points


@dataclass(kw_only=True, eq=False, repr=False)
class ScorecardClassifier(Classifier):
    """A sum of small trees that give whole points, for two classes. docs/reference/python.md lists its parameters."""

    tune: Mapping[str, Any] | None = None
    points: Mapping[str, float] | None = None
    tables: Mapping[Any, Mapping[str, Any] | None] | None = None

    def apply(self, X: Any) -> Ints:
        """Each row's leaf in each tree, as (rows, trees)."""
        trees = self._decider.model.trees
        return self._for_rows(X, lambda rows: np.column_stack([tree.apply(rows, 1) for tree in trees]))

    def predict_score(self, X: Any) -> Ints:
        """Each row's total of points."""
        model = self._decider.model
        return self._for_rows(X, lambda rows: model.apply(rows, 1).astype(np.int64)) + (model.score_at(0) or 0)

    @property
    def cutoff_score_(self) -> int | None:
        return self._decider.cutoff_score

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _default_favorable(self, n_classes: int) -> int | None:
        return n_classes - 1

    def _fit(self, data: TrainingData) -> Fit:
        if len(data.classes) > 2:
            message = f"Only binary classification is supported. y has {len(data.classes)} classes: use TreeClassifier."
            raise InputError(message, "y")
        tune = Tune(**_options("tune", self.tune, ["max_splits", "interactions", "safeguards", "folds", "metric"]))
        points = Points(**_options("points", self.points, [field.name for field in fields(Points)]))
        options = {"family": "scorecard", "points": points, "seed": self._seed(), "threads": self._threads()}
        search = partial(fit_model, params=None, tune=tune, **options)  # type: ignore[arg-type]
        tables = _tables(self.tables, [column.name for column in data.columns])
        return fit_with_tables(recognised(data, None, tune), tables, search).fit


def _tables(given: Any, names: list[str]) -> dict[str, Table | None]:
    """The parameter `tables`, by the name of each column."""
    if not isinstance(given, Mapping | None):
        raise InputError(
            f"tables must be a dict with a table, or None, for each of some columns, not {given!r}.", "tables"
        )
    tables: dict[str, Table | None] = {}
    for key, own in (given or {}).items():
        name = names[column_position(names, key, "tables")]
        options = dict(_options(f"tables.{name}", own, [field.name for field in fields(Table)]))
        for option in ("edges", "points", "groups"):
            if options.get(option) is not None:
                options[option] = np.asarray(options[option], object).tolist()
        if options.get("groups"):
            options["groups"] = [each if isinstance(each, str) else list(map(str, each)) for each in options["groups"]]
        tables[name] = None if own is None else Table(**options)
    return tables


def _options(name: str, given: Any, known: list[str]) -> Mapping[str, Any]:
    if given is None or (name == "tune" and isinstance(given, str) and given == "auto"):
        return {}
    if not isinstance(given, Mapping) or not set(given) <= set(known):
        raise InputError(f"{name} must be a dict with any of {', '.join(known)}, not {given!r}.", name)
    return given
