"""Filling the cache of compiled code by fitting small models. Numba compiles on one core, so two processes do it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from whytree.core.kit.feedback import no_progress
from whytree.core.learn.binned.pipeline import distil, full_effort
from whytree.core.learn.exact import grow, restate, threshold_gains
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.params import CRITERIA, Criterion, Params
from whytree.core.learn.selection.fit import Tune, fit_model
from whytree.core.schema.columns import Column
from whytree.service.kit.children import start_child

_ROWS = 600


def compile_kernels() -> None:
    """`whytree compile`: every kernel."""
    numbers, labels = _rows(0), [_rows(2), _rows(3)]
    with _growing_meanwhile(["absolute_error", "r2"]):
        for data in (*labels, numbers):
            fit_model(data, None, Tune(max_leaves=4))
        fit_model(replace(labels[0], favorable=1), None, Tune(max_leaves=4))  # with directions to keep
        fit_model(replace(labels[0], favorable=1), None, Tune(max_splits=4), family="scorecard")
    for data in (*labels, numbers):
        for criterion in CRITERIA[data.task]:
            params = Params(criterion=criterion, max_depth=1)
            tree = grow(data, params)
            restate(tree, data, params)
            threshold_gains(data, params, data.model_of(tree), node=0, feature=0)


@contextmanager
def compiling_the_default_learner() -> Iterator[None]:
    """Compiles the exact learner during the block, and distillation at its end."""
    with _growing_meanwhile(["squared_error"]):
        yield
        data, effort = replace(_rows(2), monotonic=(1, 1)), full_effort(_ROWS, sampled=False)
        distil(data, Params("entropy"), [4], effort, 0, no_progress).tree_of(4)


@contextmanager
def _growing_meanwhile(criteria: list[Criterion]) -> Iterator[None]:
    """If the other process fails, or cannot write the cache, this one compiles its kernels when it needs them."""
    other = start_child(_grow, criteria)
    try:
        yield
        other.join()
    finally:
        other.kill()


def _grow(criteria: Iterable[Criterion]) -> None:
    for criterion in criteria:
        grow(_rows(0), Params(criterion=criterion, max_depth=1))


def _rows(n_classes: int) -> TrainingData:
    X = np.random.default_rng(0).random((_ROWS, 2))
    y = (X.mean(axis=1) * n_classes).astype(np.int32) if n_classes else X.mean(axis=1)
    return TrainingData(X, (Column("a"), Column("b")), y, tuple(range(n_classes)))
