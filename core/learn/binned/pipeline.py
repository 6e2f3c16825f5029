"""Distillation from end to end: bins, teachers, soft labels, student, tree."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from whytree.core.kit.arrays import Floats, Ints
from whytree.core.kit.feedback import Progress, part_of
from whytree.core.learn.binned.bins import QUANTILES, Bins, bin_rows
from whytree.core.learn.binned.curves import entropy_curve, ranking_curve
from whytree.core.learn.binned.finish import TeacherScores, as_tree, with_figures
from whytree.core.learn.binned.ordered_student import needs_order, study_in_order
from whytree.core.learn.binned.sketch import SQUARE, TARGET, WEIGHT, Binned
from whytree.core.learn.binned.soft_labels import soft_labels
from whytree.core.learn.binned.student import GREEDY, NARROW, WIDE, Breadth, best_cuts, study
from whytree.core.learn.binned.teacher import Teacher, boost
from whytree.core.learn.exact import grow
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.holdout import folds, sample_of
from whytree.core.learn.inputs.params import Params
from whytree.core.learn.shaping.order import tidy
from whytree.core.models.tree import Tree

MOST_CLASSES = 12
_MOST_ROWS = 50_000
_MOST_FEATURES = 48
_MOST_COPIES = 20
_FEW_ROWS = 3000
_SOME_ROWS = 10_000
_THOROUGH_IN_ORDER = Breadth(5, 4, subtrees=4)
_WATCHED_PARTS = 8  # a teacher stops by one of so many parts of its rows


class Effort(NamedTuple):
    """How much work one distillation does."""

    teachers: int
    copies: int  # of the real rows, at most, that are made synthetic
    free: Breadth
    in_order: Breadth  # of a student that keeps directions
    quantiles: int = QUANTILES


RESAMPLED = Effort(1, _MOST_COPIES, WIDE, NARROW)
"""For one of many refits, which should vary as the kept tree would."""


class Distilled(NamedTuple):
    """The result of a distillation: a tree of each size, and the teachers' scores that they were fitted to."""

    tree_of: Callable[[int], Tree]  # for one of the sizes
    teacher_scores: TeacherScores


def full_effort(n_rows: int, *, sampled: bool) -> Effort:
    """The effort for the tree that is kept. `sampled` says that there are too many rows to compare trees on all.

    On few rows, teachers are cheap and differ much, so more are averaged, and a wide search finds only their noise.
    """
    if n_rows <= _FEW_ROWS:
        return Effort(5, _copies(n_rows, 16_000, least=7), Breadth(5, 4), _THOROUGH_IN_ORDER)
    if sampled:
        return Effort(1, 7, WIDE, _THOROUGH_IN_ORDER)
    return Effort(3 if n_rows > _SOME_ROWS else 8, 7, WIDE, _THOROUGH_IN_ORDER)


def trial_effort(n_rows: int) -> Effort:
    """The effort for a tree that only shows which size and method to choose."""
    if n_rows <= _FEW_ROWS:
        return Effort(2, _copies(n_rows, 7000, least=3), GREEDY, GREEDY, quantiles=48)
    return Effort(1, 3, Breadth(3, 2), Breadth(1, 2))


def _copies(n_rows: int, wanted_rows: int, least: int) -> int:
    return min(max(wanted_rows // n_rows - 1, least), _MOST_COPIES)


class Lesson(NamedTuple):
    """What teachers have made of some rows, for a student to learn from."""

    binned: Binned  # the real rows, and then synthetic ones
    bins: list[Bins]
    stats: Floats
    curve: Floats
    teacher_scores: TeacherScores


def distil(
    data: TrainingData, params: Params, sizes: list[int], effort: Effort, seed: int, progress: Progress
) -> Distilled:
    """Train teachers, and fit to their scores a tree of at most each of `sizes` leaves, on one thread.

    No weight in `data` may be 0, and `spread_codes` has set its special codes apart.

    `params` gives `min_samples_leaf`, as a count, and the criterion of the nodes' impurities.
    """
    lesson = teach(data, params, effort, seed, part_of(progress, 0.0, 0.6))
    return learn(lesson, data, params, sizes, effort, part_of(progress, 0.6, 1.0))


def teach(data: TrainingData, params: Params, effort: Effort, seed: int, progress: Progress) -> Lesson:
    """The first half of `distil`: bin the rows, train teachers, and have them score real and synthetic rows."""
    rng = np.random.default_rng(seed)
    sampled, rows = sample_of(data, _MOST_ROWS, seed)
    seen, features = narrow(sampled, params)
    binned, bins = bin_rows(seen, effort.quantiles)
    if data.favorable == 0:  # two classes are scored by the second
        binned = binned.mirrored()
    weight = unit_weight(seen)
    targets, center, spread = _targets(seen, weight)
    teachers = train_teachers(binned, seen, targets, effort.teachers, seed, rng, progress)
    binned, stats, sources = soft_labels(binned, weight, teachers, effort.copies, rng)
    taught = stats[:, TARGET:] / stats[:, [WEIGHT]]
    if len(data.classes) == 2:
        curve = ranking_curve(taught[:, 0], stats[:, WEIGHT], rng)
        taught = np.column_stack([1 - taught, taught])
    elif data.classes:
        curve = entropy_curve()
    else:
        curve = SQUARE
        taught = center + spread * taught
    return Lesson(binned, bins, stats, curve, TeacherScores(features, rows[sources], stats[:, WEIGHT], taught))


def learn(
    lesson: Lesson, data: TrainingData, params: Params, sizes: list[int], effort: Effort, progress: Progress
) -> Distilled:
    """The second half of `distil`: fit a student of each size to a lesson."""
    binned, bins, stats, curve, teacher_scores = lesson
    ordered = len(data.classes) == 2 and needs_order(binned)
    student, breadth = (study_in_order, effort.in_order) if ordered else (study, effort.free)
    least_rows = int(params.min_samples_leaf)
    # Looking ahead plans for the largest size. Cut far back, that tree can be much worse than the greedy one.
    sketches = []
    for each in dict.fromkeys([GREEDY, breadth]):
        own_progress = part_of(progress, 0.0, 0.0 if each == GREEDY else 1.0)
        sketches.append(student(binned, stats, curve, max(sizes), least_rows, each, own_progress))
    cuts = [best_cuts(sketch, curve, sizes) for sketch in sketches]

    @cache
    def whole_tree(which: int) -> tuple[Tree, list[int]]:
        tree, origin = as_tree(sketches[which], bins, teacher_scores.features, data)
        return with_figures(tree, data, params, teacher_scores), origin

    def tree_of(size: int) -> Tree:
        at = sizes.index(size)
        which = max(range(len(sketches)), key=lambda which: cuts[which][at].fit)
        tree, origin = whole_tree(which)
        return tidy(tree.collapse(cuts[which][at].leaves[origin]), data)

    return Distilled(tree_of, teacher_scores)


def train_teachers(
    binned: Binned,
    data: TrainingData,
    targets: Floats,
    count: int,
    seed: int,
    rng: np.random.Generator,
    progress: Progress,
) -> list[Teacher]:
    """Boost `count` teachers, each stopped by another part of the rows.

    They keep no direction: what they say must agree with the rows, for a student to know what it may state. Under
    safeguards and on few rows, every other one is shallow: the student may not follow much of what deep ones find.
    """
    free = binned.unconstrained()
    weight = unit_weight(data)
    teachers = []
    for at, watched in enumerate(folds(data.y, len(data.classes), _WATCHED_PARTS, seed)[:count]):
        own_progress = part_of(progress, at / count, (at + 1) / count)
        shallow = data.safeguards is not None and data.n_rows <= _SOME_ROWS and at % 2 == 1
        teachers.append(boost(free, targets, weight, bool(data.classes), watched, rng, own_progress, shallow=shallow))
    return teachers


def narrow(data: TrainingData, params: Params) -> tuple[TrainingData, Ints]:
    """Keep, of wide data, the columns that a large plain tree finds most useful, and give their positions too."""
    kept = np.arange(len(data.columns))
    if len(kept) <= _MOST_FEATURES:
        return data, kept
    plain = grow(data, Params(params.criterion, max_leaf_nodes=8 * _MOST_FEATURES, min_samples_leaf=5), threads=1)
    names = {data.columns[at].name for at in np.argsort(-plain.importances(len(kept)), kind="stable")[:_MOST_FEATURES]}
    kept = np.flatnonzero([column.name in names for column in data.columns])  # amounts and their codes stay together
    return data.only(kept), kept


def unit_weight(data: TrainingData) -> Floats:
    """The rows' weights, scaled to a mean of 1, with none so small that it is lost in a sum of the others."""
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
