"""The tables that the speed benchmark fits, and the learners that fit them."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import ydf
from sklearn.datasets import make_classification, make_regression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.report import cores
from whytree.core import TreeClassifier, TreeRegressor

DEPTH = 8
CREDIT_TARGETS = {
    "adult.csv": "income",
    "taiwan_default.csv": "default_payment_next_month",
    "hmeq.csv": "BAD",
    "lendingclub_3a_subset.csv": "loan_status",
}


@dataclass(frozen=True, eq=False)
class Workload:
    """A float `y` means regression. `required` is how many times as fast as scikit-learn whytree must be."""

    name: str
    X: np.ndarray
    y: np.ndarray
    criterion: str = "gini"
    depth: int | None = DEPTH
    categorical: tuple[int, ...] = ()  # columns of category codes
    required: float = 5


def timed(work: Callable[[], Any], budget: float = 2.0) -> tuple[float, Any]:
    """The least seconds, and the result, of as many runs as start within `budget` seconds, up to 50."""
    runs: list[float] = []
    while not runs or (sum(runs) < budget and len(runs) < 50):
        start = time.perf_counter()
        result = work()
        runs.append(time.perf_counter() - start)
    return min(runs), result


def synthetic(n_rows: int, n_columns: int = 20, n_classes: int = 2) -> Workload:
    X, y = make_classification(n_rows, n_columns, n_informative=10, n_classes=n_classes, flip_y=0.05, random_state=0)
    return Workload(f"{n_rows:,} x {n_columns:,}", X, y)


def other_shapes(main: Workload) -> Iterator[Workload]:
    n_rows = len(main.y)
    yield replace(main, name=f"{main.name}, entropy", criterion="entropy")
    yield replace(synthetic(n_rows, n_classes=7), name=f"{main.name}, seven classes")
    X, y = make_regression(n_rows, 20, n_informative=10, noise=10, random_state=0)
    yield Workload(f"{main.name}, regression", X, y, "squared_error")
    yield synthetic(max(n_rows // 100, 1000), 2000)
    yield replace(synthetic(1000), required=1)


def public_shapes(folder: Path) -> Iterator[Workload]:
    for name, target in CREDIT_TARGETS.items():
        credit = _read(folder / name, target)
        yield replace(credit, y=pd.factorize(credit.y)[0])
    housing = _read(folder / "california_housing.csv", "median_house_value")
    complete = ~np.isnan(housing.X).any(axis=1)  # so that scikit-learn need not route missing values
    X, y = housing.X[complete], housing.y[complete]
    yield Workload(f"{housing.name}, absolute error", X, y, "absolute_error", DEPTH, housing.categorical, required=1)


def _read(path: Path, target: str) -> Workload:
    """Both learners get one matrix. scikit-learn reads category codes as numbers, its cheapest way to take them."""
    frame = pd.read_csv(path, na_values="?").drop(columns="ID", errors="ignore")
    if "revol_util" in frame:
        frame["revol_util"] = pd.to_numeric(frame["revol_util"].str.rstrip("%"))
    y = frame.pop(target).to_numpy()
    text = frame.select_dtypes(exclude="number").columns
    for name in text:
        frame[name] = frame[name].astype("category").cat.codes.replace(-1, math.nan)
    categorical = tuple(frame.columns.get_indexer(text).tolist())
    return Workload(path.name, frame.to_numpy(np.float64), y, categorical=categorical)


def fit_whytree(load: Workload, threads: int | None = None) -> Any:
    learner: Any = TreeRegressor if load.y.dtype.kind == "f" else TreeClassifier
    options = {"categorical_features": load.categorical, "n_jobs": threads}
    return learner(criterion=load.criterion, max_depth=load.depth, **options).fit(load.X, load.y)


def fit_sklearn(load: Workload) -> Any:
    learner = DecisionTreeRegressor if load.y.dtype.kind == "f" else DecisionTreeClassifier
    return learner(criterion=load.criterion, max_depth=load.depth, random_state=0).fit(load.X, load.y)


def ydf_fitter(load: Workload) -> Callable[[], Any]:
    """The rows are laid out as YDF wants them before the clock starts. Its `max_depth` counts the leaves' level too."""
    table = {f"x{f}": np.ascontiguousarray(column, np.float32) for f, column in enumerate(load.X.T)} | {"y": load.y}
    depth = -1 if load.depth is None else load.depth + 1
    learner = ydf.CartLearner("y", max_depth=depth, min_examples=1, validation_ratio=0.0, num_threads=cores())
    return lambda: learner.train(table, verbose=0)


def fit_lightgbm(load: Workload) -> Any:
    params = {"objective": "binary", "max_depth": DEPTH, "num_leaves": 2**DEPTH, "num_threads": cores(), "verbose": -1}
    return lightgbm.train(params, lightgbm.Dataset(load.X, load.y), num_boost_round=1)
