"""Making alternatives from one set of rows and features."""

import numpy as np

from whytree.core.analysis.statistics.bins import sample_rows
from whytree.core.analysis.statistics.metrics import class_table
from whytree.core.kit import portable
from whytree.core.kit.arrays import Bools, Floats
from whytree.core.kit.feedback import Progress, part_of
from whytree.core.learn.alternatives.inputs import GroupedData, Recipe, SearchLimits
from whytree.core.learn.alternatives.labelling import LeafFigures, best_labels, nearest_cutoff
from whytree.core.learn.alternatives.prices import worth_of_approving
from whytree.core.learn.binned.bins import bin_rows
from whytree.core.learn.binned.finish import TeacherScores, as_tree, finish
from whytree.core.learn.binned.ordered_student import needs_order, study_in_order
from whytree.core.learn.binned.pipeline import narrow, unit_weight
from whytree.core.learn.binned.student import NARROW, WIDE, best_cuts, study
from whytree.core.learn.binned.teacher import boost
from whytree.core.learn.inputs.codes import spread_codes
from whytree.core.learn.inputs.holdout import folds
from whytree.core.learn.inputs.params import Params
from whytree.core.learn.shaping.order import ordered_pairs
from whytree.core.models.tree import Tree
from whytree.core.models.tree_model import TreeModel
from whytree.core.policy.policy import Decider, Policy

_WATCHED_PARTS = 8
_CURVE_POINTS = 2050
_SOFTNESS = 0.06


def params_of(limits: SearchLimits) -> Params:
    """The parameters that an alternative tree is recorded as having."""
    return Params("entropy", max_leaf_nodes=limits.max_leaves, min_samples_leaf=limits.min_samples_leaf)


class AlternativeLearner:
    """Makes alternative trees.

    Boosted teachers, of the outcome and of the group, guide every tree, and are part of none.
    """

    def __init__(self, population: GroupedData, limits: SearchLimits, n_teachers: int, progress: Progress) -> None:
        self._n_teachers = n_teachers
        self._data = population.data
        self._limits = limits
        self._params = params_of(limits)
        self._groups = population.positions_in(limits.groups)
        self._rows = np.arange(self._data.n_rows)[sample_rows(self._data.n_rows, limits.seed)]
        self._spread = spread_codes(self._data)
        seen, self._features = narrow(self._spread.take(self._rows), self._params)
        self._binned, self._bins = bin_rows(seen)
        self._weight = unit_weight(seen)
        good = (seen.y == seen.favorable).astype(np.intp)
        self._chance = self._learn(good, 2, self._weight, part_of(progress, 0.0, 0.5))[:, 1]
        groups = self._groups[self._rows]
        n_groups = max(len(limits.groups), groups.max() + 1)
        membership = self._learn(groups, n_groups, np.ones(len(groups)), part_of(progress, 0.5, 1.0))
        self._membership = membership[:, : len(limits.groups)]
        self._grown: dict[float | None, tuple[Tree, LeafFigures]] = {}

    def make(self, recipe: Recipe, progress: Progress, earlier: Decider | None = None) -> Decider | None:
        """Make a recipe's model. None if its leaves allow no decisions that reach the target at the baseline's rate.

        New splits may suit the target far worse than those of an `earlier` model from fewer rows, so both are tried.
        """
        penalty = recipe.target if recipe.method == "penalized" else None
        data = self._data
        if penalty not in self._grown:
            self._grown[penalty] = self._finish(self._grow(penalty, progress))
        trees = [self._grown[penalty]]
        if earlier and isinstance(earlier.model, TreeModel) and self._spread is data:
            trees.append(self._finish(earlier.model.tree))
        deciders = [decider for tree, leaves in trees if (decider := self._decide(tree, leaves, recipe))]

        def accuracy(decider: Decider) -> float:
            return float(np.average(decider.predict(data.X) == data.y, weights=data.weight))

        return max(deciders, key=accuracy, default=None)

    def _decide(self, tree: Tree, leaves: LeafFigures, recipe: Recipe) -> Decider | None:
        """Choose each leaf's decision: by a cutoff if that keeps the limits, and otherwise leaf by leaf."""
        limits = self._limits
        data = self._data
        cutoff = nearest_cutoff(leaves, limits.favorable_rate)
        approved: Bools | None = leaves.chance >= cutoff
        missed_rate = abs(leaves.share[approved].sum() - limits.favorable_rate) > limits.rate_tolerance
        if recipe.target is not None or missed_rate:
            approved = best_labels(leaves, limits.favorable_rate, limits.rate_tolerance, recipe.target or 0.0)
        if approved is None:
            return None
        policy = Policy(data.favorable, cutoff)
        decision = policy.by_probability(tree.value)
        decision[tree.leaves] = approved == data.favorable
        return Decider(data.model_of(tree), policy.giving(decision, tree.value))

    def _learn(self, labels: np.ndarray, n_labels: int, weight: Floats, progress: Progress) -> Floats:
        """Train teachers, and give each row's chance of each label, as (rows, labels)."""
        targets = np.eye(n_labels)[labels, 1:] if n_labels == 2 else np.eye(n_labels)[labels]
        binned = self._binned.unconstrained()
        rng = np.random.default_rng(self._limits.seed)
        chance = np.zeros_like(targets)
        step = 1 / self._n_teachers
        for at, watched in enumerate(folds(labels, n_labels, _WATCHED_PARTS, self._limits.seed)[: self._n_teachers]):
            teacher = boost(binned, targets, weight, True, watched, rng, part_of(progress, at * step, (at + 1) * step))
            chance += step * teacher.score(binned.bin_of)
        return np.column_stack([1 - chance, chance]) if n_labels == 2 else chance

    def _grow(self, target: float | None, progress: Progress) -> Tree:
        """Grow the splits that best separate the rows worth approving."""
        limits = self._limits
        weight = self._weight
        worth = worth_of_approving(self._chance, self._membership, weight, limits.favorable_rate, target)
        low = worth.min()
        span = np.ptp(worth) or 1.0
        stats = np.column_stack([weight, np.ones(len(weight)), weight * (worth - low) / span])
        # A leaf earns its worth if that is positive, and nothing if it is refused. Rounding off that corner rewards
        # the splits that only prepare a later one, and those that rank applicants.
        curve = portable.softplus((low + span * np.arange(_CURVE_POINTS) / (_CURVE_POINTS - 2)) / _SOFTNESS)
        student, breadth = (study_in_order, NARROW) if needs_order(self._binned) else (study, WIDE)
        sketch = student(self._binned, stats, curve, limits.max_leaves, limits.min_samples_leaf, breadth, progress)
        tree, origin = as_tree(sketch, self._bins, self._features, self._spread)
        (cut,) = best_cuts(sketch, curve, [limits.max_leaves])
        return tree.collapse(cut.leaves[origin])

    def _finish(self, tree: Tree) -> tuple[Tree, LeafFigures]:
        """Give a tree its figures. Whatever chose the splits, the probabilities are those of the outcome."""
        chances = np.column_stack([1 - self._chance, self._chance])
        if self._data.favorable != 1:
            chances = chances[:, ::-1]
        sources = np.broadcast_to(self._rows[:, None], self._binned.bin_of.shape)
        teacher_scores = TeacherScores(self._features, sources, self._weight, chances)
        tree = finish(tree, self._spread, self._data, self._params, teacher_scores)
        return tree, self._describe(tree)

    def _describe(self, tree: Tree) -> LeafFigures:
        data = self._data
        n_groups = len(self._limits.groups)
        reached = np.searchsorted(tree.leaves, tree.apply(data.X))
        counts = class_table(self._groups, reached, None, n_groups + 1, len(tree.leaves))[:n_groups]
        pairs = ordered_pairs(tree, data)
        return LeafFigures(
            chance=tree.value[tree.leaves, data.favorable],
            share=tree.weight[tree.leaves] / tree.weight[0],
            reach=counts / counts.sum(axis=1, keepdims=True),
            ordered=(np.searchsorted(tree.leaves, pairs[0]), np.searchsorted(tree.leaves, pairs[1])),
        )
