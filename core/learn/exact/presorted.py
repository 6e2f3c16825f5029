"""The ways into the exact learner: `grow` for one tree, and `presort` for many from the same rows."""

from dataclasses import dataclass, replace

import numpy as np

from whytree.core.kit.arrays import Bools, Floats
from whytree.core.kit.feedback import InputError, Progress, no_progress
from whytree.core.kit.threads import thread_count
from whytree.core.learn.exact.buckets import make_buckets, most_groups
from whytree.core.learn.exact.job import FitPlan, check_shape, make_job, plan_fit
from whytree.core.learn.exact.kernels.bucketing import assign_buckets
from whytree.core.learn.exact.kernels.layout import Buckets
from whytree.core.learn.exact.monotonic import keep_monotonic
from whytree.core.learn.exact.schedule import Grower
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.params import Params
from whytree.core.models.tree import Tree


@dataclass(frozen=True, eq=False)
class Presorted:
    """Data whose columns are sorted into buckets. Any number of threads may grow trees from it at once."""

    data: TrainingData
    buckets: Buckets
    n_groups: int

    def grow(
        self,
        params: Params,
        *,
        rows: Bools | None = None,
        weight: Floats | None = None,
        seed: int = 0,
        threads: int | None = None,
        progress: Progress = no_progress,
    ) -> Tree:
        """Grow a tree on the rows marked in `rows`. `weight`, with one entry for every row, replaces the data's."""
        data = self.data if weight is None else replace(self.data, weight=weight)
        if rows is not None and (rows.dtype != np.bool_ or rows.shape != (len(data.X),)):
            raise InputError(f"rows must be {len(data.X)} booleans.", "rows")
        return _grow(self, data, plan_fit(data, params, rows), seed, threads, progress)


def presort(data: TrainingData, *, threads: int | None = None, progress: Progress = no_progress) -> Presorted:
    """Sort the data's columns into buckets, once for any number of trees."""
    check_shape(data)
    progress(0.0, "sorting" if assign_buckets.signatures else "compiling")  # type: ignore[attr-defined]
    buckets = make_buckets(data.X, data.columns, thread_count(threads))
    return Presorted(data, buckets, most_groups(data.X, buckets))


def grow(
    data: TrainingData, params: Params, *, seed: int = 0, threads: int | None = None, progress: Progress = no_progress
) -> Tree:
    """Grow the tree that `params` describes, before any pruning."""
    plan = plan_fit(data, params)
    return _grow(presort(data, threads=threads, progress=progress), data, plan, seed, threads, progress)


def _grow(
    sort: Presorted, data: TrainingData, plan: FitPlan, seed: int, threads: int | None, progress: Progress
) -> Tree:
    grower = Grower(make_job(data, sort.buckets, plan), data.columns, sort.n_groups, plan.weight_unit)
    # The search keeps values in order up to rounding, and this removes the rounding.
    return keep_monotonic(grower.grow(int(seed), thread_count(threads), progress), data)
