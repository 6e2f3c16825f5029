"""The peers' recipes for accuracy: a tuned scikit-learn tree, a boosted ensemble, a classic scorecard and EBM."""

from typing import Any

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

GRID = {"max_leaf_nodes": [8, 16, 32, 64, 128, 256], "min_samples_leaf": [5, 20, 80]}


def tuned_tree(n_classes: int, most_leaves: int = 256) -> GridSearchCV:
    """A 5-fold search on every core. `n_classes` is 0 for regression."""
    tree = DecisionTreeClassifier(criterion="entropy") if n_classes else DecisionTreeRegressor()
    grid = GRID | {"max_leaf_nodes": [size for size in GRID["max_leaf_nodes"] if size <= most_leaves]}
    scoring = "roc_auc" if n_classes == 2 else None
    return GridSearchCV(tree.set_params(random_state=0), grid, scoring=scoring, cv=5, n_jobs=-1)


def boosted(n_classes: int) -> Any:
    from lightgbm import LGBMClassifier, LGBMRegressor

    return (LGBMClassifier if n_classes else LGBMRegressor)(n_estimators=200, learning_rate=0.04, verbose=-1)


def fit_optbinning(frame: pd.DataFrame, y: Any) -> Any:
    """Its defaults, except that missing values get their own weight of evidence and not 0. `y` holds 0 and 1."""
    from optbinning import BinningProcess, Scorecard

    binning = BinningProcess(list(frame), categorical_variables=list(frame.select_dtypes("object")))
    return Scorecard(binning, LogisticRegression(max_iter=1000)).fit(frame, y, metric_missing="empirical")


def ebm() -> Any:
    """Its defaults, in one process, which is also its default on two cores."""
    from interpret.glassbox import ExplainableBoostingClassifier

    return ExplainableBoostingClassifier(n_jobs=1)
