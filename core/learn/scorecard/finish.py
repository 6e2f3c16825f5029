"""Turning a draft over binned rows into a scorecard: ordinary trees, with whole points fitted to all the rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whytree.core.analysis.statistics.metrics import class_table
from whytree.core.kit import portable
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.kit.feedback import Progress, part_of
from whytree.core.learn.binned.bins import Bins, bin_rows
from whytree.core.learn.binned.finish import as_tree
from whytree.core.learn.binned.pipeline import narrow, train_teachers, unit_weight
from whytree.core.learn.binned.sketch import Binned, Sketch
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.params import Params
from whytree.core.learn.scorecard.growth import Setting, grow_card
from whytree.core.learn.scorecard.newton import Fitting, TreeTerm
from whytree.core.learn.shaping.codes import fold_codes
from whytree.core.learn.shaping.order import idle_splits, ordered_pairs
from whytree.core.learn.shaping.rebuild import build_tree, with_enough_rows
from whytree.core.learn.shaping.thresholds import round_thresholds
from whytree.core.models.model import Card
from whytree.core.models.points import Points
from whytree.core.models.scorecard import Scorecard
from whytree.core.models.tree import Tree

_ROUNDS = 12
_NEWTON_STEPS = 25
_LEVEL_PRIOR = 1.0  # the information with which a calibration line is drawn toward no change
_SLOPE_PRIOR = 10.0


class BinnedRows(NamedTuple):
    """Rows as the learner takes them. Signs and targets are for the favorable class."""

    binned: Binned
    target: Floats  # that chooses the splits
    outcome: Floats  # that sets the points
    weight: Floats
    bins: list[Bins]
    features: Ints  # the position of each among the data's columns


def bin_for_card(spread: TrainingData, n_teachers: int, seed: int, progress: Progress) -> BinnedRows:
    """Bin the rows, and give each a target.

    That is the teachers' mean chance, which has less noise than its outcome; with no teachers, that outcome.
    """
    seen, features = narrow(spread, Params("entropy"))
    binned, bins = bin_rows(seen)
    target = outcomes(seen)
    if n_teachers:
        rng = np.random.default_rng(seed)
        teachers = train_teachers(binned, seen, target[:, None], n_teachers, seed, rng, progress)
        target = np.mean([teacher.score(binned.bin_of)[:, 0] for teacher in teachers], axis=0)
    return BinnedRows(binned, target, outcomes(seen), unit_weight(seen), bins, features)


def outcomes(data: TrainingData) -> Floats:
    """Each row's outcome: 1 if it is the favorable class, and otherwise 0."""
    return (data.y == data.favorable).astype(np.float64)


class CardLayout(NamedTuple):
    """A card's trees before they have points, each with the figures of its rows and the leaf that each row reaches."""

    trees: list[Tree]
    reached: list[Ints]


def grow_layout(
    rows: BinnedRows, spread: TrainingData, data: TrainingData, setting: Setting, progress: Progress
) -> CardLayout:
    """Choose a card's splits. `spread` is `spread_codes(data)`, and `rows` are some or all of its rows."""
    size = setting.max_splits
    while True:
        (draft,) = grow_card(rows.binned, rows.target, rows.weight, setting, [size], part_of(progress, 0.0, 0.4))
        sketches = draft.refitted(rows.outcome, rows.weight, setting.ridge).without_slight_splits()
        layout = _lay_out(sketches, rows, spread, data, part_of(progress, 0.4, 1.0))
        # A special code that `rows` lacked has to be set apart too, which takes a split.
        if (excess := sum(tree.n_nodes // 2 for tree in layout.trees) - setting.max_splits) <= 0:
            return layout
        size = max(size - excess, 0)


def _lay_out(
    sketches: list[Sketch], rows: BinnedRows, spread: TrainingData, data: TrainingData, progress: Progress
) -> CardLayout:
    """Turn the sketches into trees on `data`. With no sketch, the card has one tree of one leaf."""
    layout = CardLayout([], [])
    for at, sketch in enumerate([*sketches] or [None]):
        progress(at / max(len(sketches), 1), "fitting points")
        if sketch is None:
            tree = build_tree(data, 0, lambda source, rows: None)[0]
        else:
            tree = round_thresholds(as_tree(sketch, rows.bins, rows.features, spread)[0], spread)
            tested = tree.feature[~tree.is_leaf]
            if any(feature >= len(data.columns) or data.columns[feature].codes for feature in tested):
                tree = with_enough_rows(fold_codes(tree, spread, data, 1), data)
        layout.reached.append(tree.apply(data.X, threads=1).astype(np.uint16))
        layout.trees.append(with_figures(tree, layout.reached[-1], data))
    return layout


def with_figures(tree: Tree, reached: Ints, data: TrainingData) -> Tree:
    """Give a table's tree the figures of the rows, each of which has `reached` a leaf."""
    mass = counts = tree.sum_upward(class_table(reached, data.y, None, tree.n_nodes, 2))
    if data.weight is not None:
        mass = tree.sum_upward(class_table(reached, data.y, data.weight, tree.n_nodes, 2)) * data.weight.max()
    weight = mass.sum(axis=1).astype(np.float64)
    shares = mass / weight[:, None]
    return replace(
        tree.on(data.columns),
        weight=weight,
        value=shares,
        counts=counts.astype(np.int64),
        impurity=np.abs(portable.x_log_x(shares)).sum(axis=1) / portable.LN2,
    )


def fit_leaves(
    layout: CardLayout, data: TrainingData, target: Floats, ridge: float, progress: Progress
) -> tuple[list[Floats], Floats]:
    """Fit to `target` the log odds that keep every direction and safeguard exactly.

    Returns them by tree and node, and each row's sum.
    """
    terms = [term_of(tree, reached, data) for tree, reached in zip(*layout, strict=True)]
    fitting = Fitting(target, unit_weight(data), ridge)
    fit_terms(terms, fitting, progress)
    return [term.value for term in terms], fitting.log_odds


def term_of(tree: Tree, reached: Ints, data: TrainingData) -> TreeTerm:
    """A tree's part in a fit that has not begun, with the pairs of its leaves that must keep their order."""
    lower, higher = (np.array(each, np.int64) for each in ordered_pairs(tree, data))
    return TreeTerm(reached, tree.parent.astype(np.int64), np.zeros(tree.n_nodes), lower, higher)


def fit_terms(terms: list[TreeTerm], fitting: Fitting, progress: Progress) -> None:
    """Fit the terms' values in place, so that every ordered pair is in order exactly."""
    for done in range(_ROUNDS):
        progress(done / _ROUNDS, "fitting points")
        fitting.improve(terms, 1)
    for _, _, value, low, high in terms:
        while (value[low] > value[high]).any():  # the solver's rounding must not break the promise
            np.maximum.at(value, high, value[low])


def calibration_slope(log_odds: Floats, target: Floats, weight: Floats) -> float:
    """The factor by which `log_odds` must be multiplied to fit `target`. Where the rows say little, it stays near 1."""
    mean = float(np.average(log_odds, weights=weight))
    centred = log_odds - mean
    level = mean
    slope = 1.0
    for _ in range(_NEWTON_STEPS):
        chance = portable.expit(level + slope * centred)
        error = weight * (target - chance)
        level_pull = error.sum() - _LEVEL_PRIOR * (level - mean)
        slope_pull = portable.dot(error, centred) - _SLOPE_PRIOR * (slope - 1)
        information = weight * chance * (1 - chance)
        level_curvature = information.sum() + _LEVEL_PRIOR
        slope_curvature = portable.dot(information, centred**2) + _SLOPE_PRIOR
        shared_curvature = portable.dot(information, centred)
        # Newton's step solves two equations, here by Cramer's rule.
        determinant = level_curvature * slope_curvature - shared_curvature * shared_curvature
        level_step = (slope_curvature * level_pull - shared_curvature * slope_pull) / determinant
        slope_step = (level_curvature * slope_pull - shared_curvature * level_pull) / determinant
        level += min(max(level_step, -0.5), 0.5)
        slope += min(max(slope_step, -0.5), 0.5)
        if max(abs(level_step), abs(slope_step)) < 1e-4:
            break
    return round(float(slope), 3)


def to_scorecard(layout: CardLayout, values: list[Floats], data: TrainingData, scale: Points) -> Scorecard:
    """Round the leaves' log odds to points, and make the scorecard.

    Each tree's points average about 0, and the base points make the card's mean probability that of the rows.
    """
    kept: list[tuple[float, Tree, list[int]]] = []
    totals = np.zeros(data.n_rows, np.int64)
    for tree, reached, value in zip(*layout, values, strict=True):
        points = centred_points(tree, value, scale.per_log_odds)
        totals += points.astype(np.int64)[reached]
        variance = portable.dot(_leaf_shares(tree), points**2)
        shorter, own_points = _without_idle_splits(tree, points)
        kept.append((variance, shorter, own_points))
    kept.sort(key=lambda each: -each[0])  # the tree whose points vary most comes first
    kept = [each for each in kept if each[1].n_nodes > 1] or kept[:1]
    return _assembled([tree for _, tree, _ in kept], [points for _, _, points in kept], totals, data, scale)


def card_of(
    trees: list[Tree], reached: list[Ints], points: list[Floats], data: TrainingData, scale: Points
) -> Scorecard:
    """Make the scorecard of exactly these trees and whole points, with base points as `to_scorecard` sets them."""
    by_tree = [own.astype(np.int64) for own in points]
    totals = np.sum([own[leaves] for own, leaves in zip(by_tree, reached, strict=True)], axis=0)
    return _assembled(trees, [own.tolist() for own in by_tree], totals, data, scale)


def centred_points(tree: Tree, log_odds: Floats, per_log_odds: float) -> Floats:
    """Each leaf's log odds as whole points that average about 0 over the training rows; 0 at a split."""
    mean = portable.dot(_leaf_shares(tree), log_odds)
    return np.where(tree.is_leaf, np.rint((log_odds - mean) * per_log_odds), 0.0)


def _leaf_shares(tree: Tree) -> Floats:
    return np.where(tree.is_leaf, tree.weight / tree.weight[0], 0.0)


def _assembled(
    trees: list[Tree], points: list[list[int]], totals: Ints, data: TrainingData, scale: Points
) -> Scorecard:
    """Make a scorecard. `totals` has the sum of each training row's points."""
    assert data.favorable is not None
    lowest = sum(min(own[leaf] for leaf in tree.leaves) for tree, own in zip(trees, points, strict=True))
    card = Card(_base_points(totals, data, scale), points, scale)
    model = Scorecard(data.columns, data.classes, data.favorable, tuple(trees), card, np.empty(0, np.int64))
    return replace(model, training_rows=np.bincount(totals - lowest, minlength=model.n_scores))


def _without_idle_splits(tree: Tree, points: Floats) -> tuple[Tree, list[int]]:
    """The tree and its points, with a leaf in place of each split whose leaves all give the same points."""
    under = tree.sum_upward(points) / tree.sum_upward(tree.is_leaf.astype(np.float64))
    pointed = replace(tree, value=under[:, None])
    idle = idle_splits(pointed, 0.0)
    pointed = pointed.collapse(idle)
    return tree.collapse(idle), np.where(pointed.is_leaf, pointed.value[:, 0], 0).astype(int).tolist()


def _base_points(totals: Ints, data: TrainingData, scale: Points) -> int:
    """The base points that make the card's mean probability that of the rows."""
    from scipy.optimize import brentq  # slow to import, and not needed to decide

    weight = unit_weight(data)
    mass = np.bincount(totals - totals.min(), weight)
    log_odds = (totals.min() + np.arange(len(mass))) / scale.per_log_odds
    favorable = float(np.clip(portable.dot(weight, outcomes(data)), 0.5, mass.sum() - 0.5))
    reach = 40 + np.abs(log_odds).max()
    shift = brentq(lambda shift: portable.dot(mass, portable.expit(log_odds + shift)) - favorable, -reach, reach)
    return round(scale.score_of(shift))
