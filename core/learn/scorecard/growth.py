"""Growing a scorecard's trees together: one split at a time, wherever it gains most, with a refit after each."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from whytree.core.kit import portable
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.kit.feedback import Progress, no_progress
from whytree.core.learn.binned.sketch import (
    BINS,
    SQUARE,
    TARGET,
    WEIGHT,
    Binned,
    Limits,
    Sketch,
    first,
    is_compiled,
    survey,
)
from whytree.core.learn.scorecard.newton import Fitting, Term

_NO_CODE_BIN = 1
_EVERY_BIN = (1 << BINS) - 1
_LEAST_GAIN = 0.25
_SLIGHT = 0.05  # in log odds: under 1.5 points on the default scale
_GROWING_RIDGE = 1.0
_REFITTING_ROUNDS = 3
# The best of many splits gains about this much from the teachers' noise alone. A feature with no direction must beat
# that, or its points would zigzag.
_NOISE_PRICE = 1.0
_TURN_PRICE = 10.0  # points may rise and then fall, or the reverse. Each further turn must gain this much more
_FEW_BINS = 4  # too few to offer many splits
_SPLITS_BETWEEN_SURVEYS = 12
_MOST_FEATURES_A_TREE = 4  # more make a table that nobody can read
_CATEGORY_PRIOR, _CATEGORY_PRICE = 10.0, 2.0  # see `Limits`
INTERACTIONS = 0.6  # over a half, or two features that matter only together would get a tree each


class Setting(NamedTuple):
    max_splits: int
    interactions: float  # the share of its gain that a split keeps if it brings another feature into a tree
    ridge: float  # of the fit that sets the points, once the splits are chosen
    min_samples_leaf: int
    slope: float = 1.0  # multiplies the fitted log odds, so that they hold on other rows


class Draft(NamedTuple):
    """A scorecard over binned rows, in log odds. What it has by training row holds until the card next grows."""

    start: float
    sketches: list[Sketch]
    terms: list[Term]
    fitted: Floats  # by training row

    def log_odds(self, leaves: list[Ints], n_rows: int) -> Floats:
        """`leaves` has, for each sketch, the leaf of each row."""
        return sum(map(np.take, (term.value for term in self.terms), leaves), np.full(n_rows, self.start))

    def refitted(self, target: Floats, weight: Floats, ridge: float) -> "Draft":
        """The same splits, with the values that fit `target`."""
        terms = [term._replace(value=term.value.copy()) for term in self.terms]
        fitting = Fitting(target, weight, ridge, self.fitted)
        fitting.improve(terms, _REFITTING_ROUNDS)
        return self._replace(terms=terms, fitted=fitting.log_odds)

    def without_slight_splits(self) -> list[Sketch]:
        """The sketches, less the splits under which all leaves have nearly the same value."""
        kept = []
        for sketch, term in zip(self.sketches, self.terms, strict=True):
            child, side = sketch.child.copy(), sketch.side.copy()
            least, most = term.value.copy(), term.value.copy()
            for node in np.flatnonzero(child != first(len(child)))[::-1]:
                children = slice(child[node], child[node] + 2)
                least[node], most[node] = least[children].min(), most[children].max()
                if most[node] - least[node] < _SLIGHT:
                    child[node], side[node] = node, 0
            if child[0]:
                kept.append(sketch._replace(child=child, side=side))
        return kept


@dataclass(eq=False)
class _Leaf:
    tree: "_Tree"
    node: int
    rows: Ints
    region: dict[int, int]  # by feature, its bins as bits
    # Its best split, as it was when the card had `surveyed` splits.
    surveyed: int = -1
    gain: float = np.inf
    feature: int = 0
    side: Ints = field(default_factory=lambda: np.zeros(BINS, np.uint8))


class _Tree:
    def __init__(self, n_rows: int) -> None:
        none = np.empty(0, np.int64)
        self.term = Term(np.zeros(n_rows, np.uint16), np.array([-1]), np.zeros(1), none, none)
        self.leaves = [_Leaf(self, 0, first(n_rows), {})]
        self.splits: list[_Leaf] = []  # the leaves that were split, in order

    def split(self, leaf: _Leaf, binned: Binned) -> None:
        reached, parent, value, _, _ = self.term
        goes_right = leaf.side.view(np.bool_)[binned.codes[:, leaf.feature].take(leaf.rows)]
        right = int.from_bytes(
            np.packbits(leaf.side[: binned.n_bins[leaf.feature]], bitorder="little").tobytes(), "little"
        )
        left = (1 << int(binned.n_bins[leaf.feature])) - 1 - right
        self.leaves.remove(leaf)
        self.splits.append(leaf)
        for node, (taken, bins) in enumerate([(~goes_right, left), (goes_right, right)], len(value)):
            region = leaf.region | {leaf.feature: leaf.region.get(leaf.feature, _EVERY_BIN) & bins}
            self.leaves.append(_Leaf(self, node, leaf.rows[taken], region))
            reached[self.leaves[-1].rows] = node
        leaf.rows = first(0)
        pairs = [(a.node, b.node) for a in self.leaves for b in self.leaves if _is_below(a, b, binned.sign)]
        lower, higher = np.array(pairs, np.int64).reshape(-1, 2).T.copy()
        grown = np.append(parent, [leaf.node] * 2), np.append(value, [value[leaf.node]] * 2)
        self.term = Term(reached, *grown, lower, higher)

    def sketch(self) -> Sketch:
        size = len(self.term.value)
        sketch = Sketch(np.zeros(size, np.uint32), first(size), np.zeros((size, BINS), np.uint8), np.zeros((size, 0)))
        for at, split in enumerate(self.splits):
            sketch.feature[split.node], sketch.child[split.node] = split.feature, 1 + 2 * at
            sketch.side[split.node] = split.side
        return sketch


def _is_below(one: _Leaf, other: _Leaf, sign: Ints) -> bool:
    """Whether a row gets from `one` to `other` by moving a single feature in its good direction."""
    apart = [feature for feature, bins in one.region.items() if not bins & other.region.get(feature, _EVERY_BIN)]
    if len(apart) != 1 or not sign[apart[0]]:
        return False
    own, theirs = one.region[apart[0]] >> 1, other.region[apart[0]] >> 1  # missing values stand outside the order
    return bool(own and theirs) and (own < theirs) == (sign[apart[0]] > 0)


def _lost_to_order(leaf: _Leaf, steps: Floats, curvature: Floats) -> Floats:
    """By feature, the part of a split's gain that would take a child past one of the leaf's neighbours."""
    _, _, value, lower, higher = leaf.tree.term
    least = value[lower[higher == leaf.node]].max(initial=-np.inf) - value[leaf.node]
    most = value[higher[lower == leaf.node]].min(initial=np.inf) - value[leaf.node]
    return (curvature * (steps - steps.clip(least, most)) ** 2).sum(axis=0)


def _adds_a_turn(leaf: _Leaf, feature: int, side: Ints, steps: Floats) -> bool:
    """Whether a split would make the points turn a second time, or yet again, as a row moves along a number."""
    own, value = leaf.region.get(feature, _EVERY_BIN) >> 1, leaf.tree.term.value
    if not own or side[(own & -own).bit_length()] or not side[min(own.bit_length(), BINS - 1)]:
        return False  # it only sets missing values apart
    line = {}  # by their bins of the feature, the leaves that such a row passes: the largest, where there is a choice
    for other in sorted(leaf.tree.leaves, key=lambda other: len(other.rows)):
        if all(bins & other.region.get(at, _EVERY_BIN) for at, bins in leaf.region.items() if at != feature):
            line[other.region.get(feature, _EVERY_BIN) >> 1] = value[other.node]
    below, above = (
        [line[bins] for bins in sorted(line) if bins and not bins & own and (bins > own) == up] for up in (False, True)
    )
    before, after = (_turns([*below, *(value[leaf.node] + each), *above]) for each in (np.zeros(1), steps))
    return after > max(before, 1)


def _turns(values: list[float]) -> int:
    rises = [second > first for first, second in pairwise(values)]
    return sum(one != other for one, other in pairwise(rises))


class _Growth:
    def __init__(self, binned: Binned, target: Floats, weight: Floats, setting: Setting) -> None:
        self.binned, self.setting, self.fitting = binned, setting, Fitting(target, weight, _GROWING_RIDGE)
        self.limits = Limits(
            1, float(setting.min_samples_leaf), np.inf, _GROWING_RIDGE, _CATEGORY_PRIOR, SQUARE, _CATEGORY_PRICE
        )
        self.trees, self.n_splits = [_Tree(len(target))], 0  # the last tree is always one with no split yet
        self.owner = np.full(len(binned.n_bins), -1)
        choice = np.where(binned.ordered, portable.log(np.maximum(binned.n_bins, 1)) / portable.log(BINS), 1.0)
        self.price = _NOISE_PRICE * choice * ((binned.sign == 0) & (binned.n_bins > _FEW_BINS))
        # A feature's amounts and its codes count as one feature.
        self.whole = np.arange(len(binned.n_bins))
        self.whole[binned.codes_in[binned.codes_in >= 0]] = np.flatnonzero(binned.codes_in >= 0)

    def add_split(self) -> bool:
        """Gains mostly fall as the card grows, so a leaf is surveyed again only when its old gain leads."""
        leaves = [leaf for tree in self.trees for leaf in tree.leaves]
        if self.n_splits % _SPLITS_BETWEEN_SURVEYS == 0:
            for leaf in leaves:
                self._survey(leaf)
        while (best := max(leaves, key=lambda leaf: leaf.gain)).surveyed < self.n_splits:
            self._survey(best)
        if best.gain < _LEAST_GAIN:
            return False
        self._set_codes_apart(best)
        self.owner[self.whole == self.whole[best.feature]] = self.trees.index(best.tree)
        best.tree.split(best, self.binned)
        if best.tree is self.trees[-1]:
            self.trees.append(_Tree(len(self.binned.codes)))
        self.n_splits += 1
        self.fitting.improve([best.tree.term, *(tree.term for tree in self.trees[:-1] if tree is not best.tree)], 1)
        return True

    def _set_codes_apart(self, leaf: _Leaf) -> None:
        """A code may not meet a threshold, so the split of the amounts waits until the codes have their own leaf."""
        codes = self.binned.codes_in[leaf.feature]
        if codes >= 0 and (self.binned.codes[leaf.rows, codes] != _NO_CODE_BIN).any():
            leaf.feature, leaf.side = int(codes), (np.arange(BINS) != _NO_CODE_BIN).astype(np.uint8)

    def _survey(self, leaf: _Leaf) -> None:
        own = self.owner == self.trees.index(leaf.tree)
        welcome = self.setting.interactions * (len(set(self.whole[own])) < _MOST_FEATURES_A_TREE) if own.any() else 1.0
        worth = np.where(own, 1.0, welcome * (self.owner < 0))
        features = np.flatnonzero(worth).astype(np.uint32)
        leaf.surveyed, leaf.gain = self.n_splits, -np.inf
        if not len(features) or len(leaf.rows) < 2 * self.limits.min_count:
            return
        histogram, gains, sides = survey(self.binned, self.fitting.stats, leaf.rows, features, self.limits)
        steps, curvature = self._steps(histogram, sides)
        gains = (gains - _lost_to_order(leaf, steps, curvature)) * worth[features] - self.price[features]
        for at in np.flatnonzero((own & self.binned.ordered & (self.price > 0))[features] & (gains > 0)):
            gains[at] -= _TURN_PRICE * _adds_a_turn(leaf, int(features[at]), sides[at], steps[:, at])
        slot = int(gains.argmax())
        leaf.gain, leaf.feature, leaf.side = float(gains[slot]), int(features[slot]), sides[slot].copy()

    def _steps(self, histogram: Floats, sides: Ints) -> tuple[Floats, Floats]:
        """(2, features): how far each split's children would move from their leaf's value, and their curvature."""
        right = np.einsum("fb,fbs->fs", sides[:, : histogram.shape[1]], histogram)
        children = np.stack([histogram[0].sum(axis=0) - right, right])
        curvature = children[..., WEIGHT] + self.limits.ridge
        return children[..., TARGET] / curvature, curvature

    def draft(self) -> Draft:
        trees = self.trees[:-1]
        sketches, terms = [tree.sketch() for tree in trees], [tree.term for tree in trees]
        return Draft(self.fitting.start, sketches, terms, self.fitting.log_odds)


def grow_card(
    binned: Binned, target: Floats, weight: Floats, setting: Setting, sizes: list[int], progress: Progress = no_progress
) -> Iterator[Draft]:
    """The card at each of `sizes` splits, which ascend. `binned.sign` is for the chance of a `target` of 1."""
    growth, is_growing = _Growth(binned, target, weight, setting), True
    for size in sizes:
        while is_growing and growth.n_splits < size:
            progress(growth.n_splits / sizes[-1], "growing" if is_compiled() else "compiling")
            is_growing = growth.add_split()
        yield growth.draft()
