"""Distillation from end to end: bins, teachers, soft labels, student, tree."""

from dataclasses import replace

import numpy as np

from whytree.core.kit.arrays import Floats, Ints
from whytree.core.kit.feedback import Progress, part_of
from whytree.core.learn.binned.bins import bin_rows
from whytree.core.learn.binned.curves import entropy_curve, ranking_curve
from whytree.core.learn.binned.finish import as_tree, tidy
from whytree.core.learn.binned.sketch import SQUARE, TARGET, WEIGHT
from whytree.core.learn.binned.soft_labels import soft_labels
from whytree.core.learn.binned.student import best_cuts, study
from whytree.core.learn.binned.teacher import boost
from whytree.core.learn.exact import grow, restate
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.holdout import folds, sample
from whytree.core.learn.inputs.params import Params
from whytree.core.models.tree import Tree

MOST_CLASSES = 12
_MOST_ROWS = 50_000
_MOST_FEATURES = 48
_WATCHED_PARTS = 8  # a teacher stops by one of so many parts of its rows
_TEACHER_ROWS = 40  # in a node's value, the teacher's opinion counts for this many rows


def distil(
    data: TrainingData, params: Params, sizes: list[int], n_teachers: int, seed: int, progress: Progress
) -> list[Tree]:
    """A tree of at most each of `sizes` leaves, on one thread. No weight in `data` may be 0.

    `params` gives `min_samples_leaf`, as a count, and the criterion of the nodes' impurities.
    """
    rng = np.random.default_rng(seed)
    seen, features = narrow(sample(data, _MOST_ROWS, seed), params)
    binned, bins = bin_rows(seen)
    weight = unit_weight(seen)
    targets, center, spread = _targets(seen, weight)
    marks = np.linspace(0.0, 0.6, n_teachers + 1).tolist()
    teachers = [
        boost(binned, targets, weight, bool(data.classes), watched, rng, part_of(progress, marks[at], marks[at + 1]))
        for at, watched in enumerate(folds(seen.y, len(data.classes), _WATCHED_PARTS, seed)[:n_teachers])
    ]
    binned, stats = soft_labels(binned, weight, teachers, rng)
    if len(data.classes) == 2:
        curve = ranking_curve(stats[:, TARGET] / stats[:, WEIGHT], stats[:, WEIGHT], rng)
    else:
        curve = entropy_curve() if data.classes else SQUARE
    sketch = study(binned, stats, curve, max(sizes), int(params.min_samples_leaf), part_of(progress, 0.6, 1.0))

    tree, origin = as_tree(sketch, bins, features, data)
    taught = (sketch.sums[:, TARGET:] / sketch.sums[:, [WEIGHT]])[origin]
    if len(data.classes) == 2:
        taught = np.column_stack([1 - taught, taught])
    tree = shrink(
        restate(tree, replace(data, monotonic=None), params), taught if data.classes else center + spread * taught
    )
    return [tidy(tree.collapse(cut[origin]), data, spread) for cut in best_cuts(sketch, curve, sizes)]


def narrow(data: TrainingData, params: Params) -> tuple[TrainingData, Ints]:
    """Wide data keeps the columns that a large plain tree finds most useful. Also gives their positions."""
    kept = np.arange(len(data.columns))
    if len(kept) <= _MOST_FEATURES:
        return data, kept
    plain = grow(data, Params(params.criterion, max_leaf_nodes=8 * _MOST_FEATURES, min_samples_leaf=5), threads=1)
    kept = np.sort(np.argsort(-plain.importances(len(kept)), kind="stable")[:_MOST_FEATURES])
    return data.only(kept), kept


def unit_weight(data: TrainingData) -> Floats:
    """Weights with a mean of 1, and none so small that it is lost in a sum of the others."""
    if data.weight is None:
        return np.ones(data.n_rows)
    weight = np.maximum(data.weight / data.weight.max(), 1e-9)
    return weight / weight.mean()


def _targets(data: TrainingData, weight: Floats) -> tuple[Floats, float, float]:
    """The teachers' targets, then the mean and the standard deviation of what the tree predicts."""
    if data.classes:
        targets = (data.y[:, None] == np.arange(len(data.classes))).astype(np.float64)
        shares = np.average(targets, axis=0, weights=weight)
        return targets[:, 1:] if len(shares) == 2 else targets, 0.0, float(np.sqrt(shares * (1 - shares)).max())
    scale = float(np.abs(data.y).max()) or 1.0  # the squares of huge or tiny targets would be lost
    center = float(np.average(data.y / scale, weights=weight))
    spread = float(np.sqrt(np.average((data.y / scale - center) ** 2, weights=weight))) or 1.0
    return ((data.y / scale - center) / spread)[:, None], center * scale, spread * scale


def shrink(tree: Tree, taught: Floats) -> Tree:
    """Draw each node's value toward the teacher's, the more the fewer rows it has. The root keeps the base rate."""
    trust = _TEACHER_ROWS / (_TEACHER_ROWS + tree.samples[:, None])
    trust[0] = 0.0
    return replace(tree, value=(1 - trust) * tree.value + trust * taught)
