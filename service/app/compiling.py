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
    """Compile every kernel, for `whytree compile`."""
    two_labels = _rows(2)
    every_task = (two_labels, _rows(3), _rows(0))
    with _growing_meanwhile(["absolute_error", "r2"]):
        for data in every_task:
            fit_model(data, None, Tune(max_leaves=4))
        fit_model(replace(two_labels, favorable=1), None, Tune(max_leaves=4))  # with directions to keep
        fit_model(replace(two_labels, favorable=1), None, Tune(max_splits=4), family="scorecard")
    for data in every_task:
        for criterion in CRITERIA[data.task]:
            params = Params(criterion=criterion, max_depth=1)
            tree = grow(data, params)
            restate(tree, data, params)
            threshold_gains(data, params, data.model_of(tree), node=0, feature=0)


@contextmanager
def compiling_the_default_learner() -> Iterator[None]:
    """Compile the exact learner during the block, and distillation at its end."""
    with _growing_meanwhile(["squared_error"]):
        yield
        data = replace(_rows(2), monotonic=(1, 1))
        effort = full_effort(_ROWS, sampled=False)
        distil(data, Params("entropy"), [4], effort, 0, no_progress).tree_of(4)


@contextmanager
def _growing_meanwhile(criteria: list[Criterion]) -> Iterator[None]:
    """Have a second process compile the exact learner for `criteria` during the block.

    If it fails, or cannot write the cache, this process compiles those kernels when it needs them.
    """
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
    """A small random data set with this many labels. With none, its target is a number."""
    X = np.random.default_rng(0).random((_ROWS, 2))
    y = (X.mean(axis=1) * n_classes).astype(np.int32) if n_classes else X.mean(axis=1)
    return TrainingData(X, (Column("a"), Column("b")), y, tuple(range(n_classes)))
