"""Growing a scorecard's trees together: one split at a time, wherever it gains most, with a refit after each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from whytree.core.kit import portable
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.kit.feedback import Progress, no_progress
from whytree.core.learn.binned.constraints import NOT_ABOVE, NOT_BELOW, Part, relation_of_parts
from whytree.core.learn.binned.sketch import BINS, COUNT, NO_BIN, SQUARE, TARGET, WEIGHT, Binned, Limits, Sketch, first
from whytree.core.learn.binned.sketch_growth import is_compiled, survey
from whytree.core.learn.scorecard.newton import Fitting, TreeTerm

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
_CATEGORY_PRIOR = 10.0  # for this and the next, see `Limits`
_CATEGORY_PRICE = 2.0
INTERACTIONS = 0.6  # over a half, or two features that matter only together would get a tree each

_Region: TypeAlias = dict[int, int]  # by feature, its bins as bits


class Setting(NamedTuple):
    """The size and the other choices with which one scorecard is made."""

    max_splits: int
    interactions: float  # the share of its gain that a split keeps if it brings another feature into a tree
    ridge: float  # of the fit that sets the points, once the splits are chosen
    min_samples_leaf: int
    slope: float = 1.0  # multiplies the fitted log odds, so that they hold on other rows


class CardDraft(NamedTuple):
    """A scorecard over binned rows, in log odds. What it has by training row holds until the card next grows."""

    start: float
    sketches: list[Sketch]
    terms: list[TreeTerm]
    fitted: Floats  # by training row

    def log_odds(self, leaves: list[Ints], n_rows: int) -> Floats:
        """Each row's log odds. `leaves` has, for each sketch, the leaf of each row."""
        return sum(map(np.take, (term.value for term in self.terms), leaves), np.full(n_rows, self.start))

    def refitted(self, target: Floats, weight: Floats, ridge: float) -> "CardDraft":
        """The same splits, with the values that fit `target`."""
        terms = [term._replace(value=term.value.copy()) for term in self.terms]
        fitting = Fitting(target, weight, ridge, self.fitted)
        fitting.improve(terms, _REFITTING_ROUNDS)
        return self._replace(terms=terms, fitted=fitting.log_odds)

    def without_slight_splits(self) -> list[Sketch]:
        """The sketches, less the splits under which all leaves have nearly the same value."""
        kept = []
        for sketch, term in zip(self.sketches, self.terms, strict=True):
            child = sketch.child.copy()
            side = sketch.side.copy()
            least = term.value.copy()
            most = term.value.copy()
            for node in np.flatnonzero(child != first(len(child)))[::-1]:
                children = slice(child[node], child[node] + 2)
                least[node] = least[children].min()
                most[node] = most[children].max()
                if most[node] - least[node] < _SLIGHT:
                    child[node] = node
                    side[node] = 0
            if child[0]:
                kept.append(sketch._replace(child=child, side=side))
        return kept


@dataclass(eq=False)
class _Leaf:
    """A leaf of a growing tree, with its best split."""

    tree: "_Tree"
    node: int
    rows: Ints
    region: _Region
    # Its best split, as it was when the card had `surveyed` splits.
    surveyed: int = -1
    gain: float = np.inf
    feature: int = 0
    side: Ints = field(default_factory=lambda: np.zeros(BINS, np.uint8))


class _Tree:
    """One tree of a growing card."""

    def __init__(self, n_rows: int) -> None:
        none = np.empty(0, np.int64)
        self.term = TreeTerm(np.zeros(n_rows, np.uint16), np.array([-1]), np.zeros(1), none, none)
        self.leaves = [_Leaf(self, 0, first(n_rows), {})]
        self.splits: list[_Leaf] = []  # the leaves that were split, in order

    def split(self, leaf: _Leaf, binned: Binned) -> None:
        """Make a leaf's best split, and list again the pairs of leaves that must keep their order."""
        reached, parent, value, _, _ = self.term
        goes_right = leaf.side.view(np.bool_)[binned.bin_of[:, leaf.feature].take(leaf.rows)]
        left, right = _sides_of(leaf, leaf.feature, leaf.side, binned)
        self.leaves.remove(leaf)
        self.splits.append(leaf)
        for node, (taken, region) in enumerate([(~goes_right, left), (goes_right, right)], len(value)):
            self.leaves.append(_Leaf(self, node, leaf.rows[taken], region))
            reached[self.leaves[-1].rows] = node
        leaf.rows = first(0)
        pairs = [
            (a.node, b.node)
            for a in self.leaves
            for b in self.leaves
            if _relation(a.region, b.region, binned) & NOT_ABOVE
        ]
        lower, higher = np.array(pairs, np.int64).reshape(-1, 2).T.copy()
        parent = np.append(parent, [leaf.node] * 2)
        value = np.append(value, [value[leaf.node]] * 2)
        self.term = TreeTerm(reached, parent, value, lower, higher)

    def sketch(self) -> Sketch:
        size = len(self.term.value)
        sketch = Sketch(np.zeros(size, np.uint32), first(size), np.zeros((size, BINS), np.uint8), np.zeros((size, 0)))
        for at, split in enumerate(self.splits):
            sketch.feature[split.node] = split.feature
            sketch.child[split.node] = 1 + 2 * at
            sketch.side[split.node] = split.side
        return sketch


def _sides_of(leaf: _Leaf, feature: int, side: Ints, binned: Binned) -> tuple[_Region, _Region]:
    """The regions of the two children that a split would give a leaf."""
    n_bins = int(binned.n_bins[feature])
    right = int.from_bytes(np.packbits(side[:n_bins], bitorder="little").tobytes(), "little")
    left = (1 << n_bins) - 1 - right
    own = leaf.region.get(feature, _EVERY_BIN)
    return leaf.region | {feature: own & left}, leaf.region | {feature: own & right}


def _relation(one: _Region, other: _Region, binned: Binned) -> int:
    """How a leaf's points must stand to another's, because a row gets from one to the other by a single feature."""
    apart = [feature for feature, bins in one.items() if not bins & other.get(feature, _EVERY_BIN)]
    if len(apart) != 1:
        return 0
    (feature,) = apart
    typical = binned.typical.item(feature)
    return relation_of_parts(binned, feature, _part(one[feature], typical), _part(other[feature], typical))


def _part(bins: int, typical: int) -> Part:
    present = bins >> 1
    has_typical = typical != NO_BIN and bool(bins >> typical & 1)
    return (present & -present).bit_length(), present.bit_length(), bool(bins & 1), has_typical


def _lost_to_order(leaf: _Leaf, steps: Floats, curvature: Floats) -> Floats:
    """By feature, the part of a split's gain that would take a child past one of the leaf's neighbours."""
    _, _, value, lower, higher = leaf.tree.term
    least = value[lower[higher == leaf.node]].max(initial=-np.inf) - value[leaf.node]
    most = value[higher[lower == leaf.node]].min(initial=np.inf) - value[leaf.node]
    return (curvature * (steps - steps.clip(least, most)) ** 2).sum(axis=0)


def _lost_by_children(
    leaf: _Leaf, children: Sequence[_Region], steps: Floats, curvature: Floats, binned: Binned
) -> float:
    """As `_lost_to_order`, for one split, but each child is bound only by those that are its own neighbours."""
    value = leaf.tree.term.value
    lost = 0.0
    for region, step, own_curvature in zip(children, steps.tolist(), curvature.tolist(), strict=True):
        wanted = value.item(leaf.node) + step
        excess = 0.0
        for other in leaf.tree.leaves:
            lead = wanted - value.item(other.node)
            if other is not leaf and _relation(region, other.region, binned) & (NOT_ABOVE if lead > 0 else NOT_BELOW):
                excess = max(excess, abs(lead))
        lost += own_curvature * excess * excess
    return lost


def _adds_a_turn(leaf: _Leaf, feature: int, side: Ints, steps: Floats) -> bool:
    """Whether a split would make the points turn a second time, or yet again, as a row moves along a number."""
    own = leaf.region.get(feature, _EVERY_BIN) >> 1
    value = leaf.tree.term.value
    if not own or side[(own & -own).bit_length()] or not side[min(own.bit_length(), BINS - 1)]:
        return False  # it only sets missing values apart
    line = {}  # by their bins of the feature, the leaves that such a row passes: the largest, where there is a choice
    for other in sorted(leaf.tree.leaves, key=lambda other: len(other.rows)):
        if all(bins & other.region.get(at, _EVERY_BIN) for at, bins in leaf.region.items() if at != feature):
            line[other.region.get(feature, _EVERY_BIN) >> 1] = value[other.node]
    others = [bins for bins in sorted(line) if bins and not bins & own]
    below = [line[bins] for bins in others if bins < own]
    above = [line[bins] for bins in others if bins > own]
    before = _turns([*below, value[leaf.node], *above])
    after = _turns([*below, *(value[leaf.node] + steps), *above])
    return after > max(before, 1)


def _turns(values: list[float]) -> int:
    rises = [second > first for first, second in pairwise(values)]
    return sum(one != other for one, other in pairwise(rises))


class _Growth:
    """A card as it grows, with the fit of its rows."""

    def __init__(self, binned: Binned, target: Floats, weight: Floats, setting: Setting) -> None:
        self.binned = binned
        self.setting = setting
        self.fitting = Fitting(target, weight, _GROWING_RIDGE)
        self.limits = Limits(
            1, float(setting.min_samples_leaf), np.inf, _GROWING_RIDGE, _CATEGORY_PRIOR, SQUARE, _CATEGORY_PRICE
        )
        self.trees = [_Tree(len(target))]  # the last tree is always one with no split yet
        self.n_splits = 0
        self.owner = np.full(len(binned.n_bins), -1)  # by feature, the tree that splits on it
        choice = np.where(binned.ordered, portable.log(np.maximum(binned.n_bins, 1)) / portable.log(BINS), 1.0)
        self.price = _NOISE_PRICE * choice * ((binned.sign == 0) & (binned.n_bins > _FEW_BINS))
        # A feature's amounts and its special codes count as one feature.
        self.whole = np.arange(len(binned.n_bins))
        self.whole[binned.codes_in[binned.codes_in >= 0]] = np.flatnonzero(binned.codes_in >= 0)

    def add_split(self) -> bool:
        """Make the split that gains most, and return whether there was one.

        Gains mostly fall as the card grows, so a leaf is surveyed again only when its old gain leads.
        """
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
            self.trees.append(_Tree(len(self.binned.bin_of)))
        self.n_splits += 1
        self.fitting.improve([best.tree.term, *(tree.term for tree in self.trees[:-1] if tree is not best.tree)], 1)
        return True

    def _set_codes_apart(self, leaf: _Leaf) -> None:
        """Have a leaf split off its special codes first, since none may meet a threshold."""
        codes = self.binned.codes_in[leaf.feature]
        if codes >= 0 and (self.binned.bin_of[leaf.rows, codes] != _NO_CODE_BIN).any():
            leaf.feature = int(codes)
            leaf.side = (np.arange(BINS) != _NO_CODE_BIN).astype(np.uint8)

    def _survey(self, leaf: _Leaf) -> None:
        """Find a leaf's best split, with each gain reduced for what would make the card harder to believe."""
        own = self.owner == self.trees.index(leaf.tree)
        if not own.any():
            new_feature_share = 1.0
        elif len(set(self.whole[own])) < _MOST_FEATURES_A_TREE:
            new_feature_share = self.setting.interactions
        else:
            new_feature_share = 0.0
        worth = np.where(own, 1.0, new_feature_share * (self.owner < 0))
        features = np.flatnonzero(worth).astype(np.uint32)
        leaf.surveyed = self.n_splits
        leaf.gain = -np.inf
        if not len(features) or len(leaf.rows) < 2 * self.limits.min_count:
            return
        histogram, gains, sides = survey(self.binned, self.fitting.stats, leaf.rows, features, self.limits)
        steps, curvature = self._steps(histogram, sides)
        lost = _lost_to_order(leaf, steps, curvature)
        # Under safeguards, a child on the far side of a turn, or of missing values alone, has fewer neighbours.
        for at in np.flatnonzero(
            (own & (self.binned.typical != NO_BIN))[features] & (lost > 0) & (gains > _LEAST_GAIN)
        ):
            children = _sides_of(leaf, int(features[at]), sides[at], self.binned)
            lost[at] = _lost_by_children(leaf, children, steps[:, at], curvature[:, at], self.binned)
        gains = (gains - lost) * worth[features] - self.price[features]
        for at in np.flatnonzero(self.binned.least_coded[features]):
            codes = np.searchsorted(features, self.binned.codes_in[features[at]])
            if 0 < len(leaf.rows) - histogram[codes, _NO_CODE_BIN, COUNT] < self.binned.least_coded[features[at]]:
                gains[at] = -np.inf
        for at in np.flatnonzero((own & self.binned.ordered & (self.price > 0))[features] & (gains > 0)):
            if _adds_a_turn(leaf, int(features[at]), sides[at], steps[:, at]):
                gains[at] -= _TURN_PRICE
        slot = int(gains.argmax())
        leaf.gain = float(gains[slot])
        leaf.feature = int(features[slot])
        leaf.side = sides[slot].copy()

    def _steps(self, histogram: Floats, sides: Ints) -> tuple[Floats, Floats]:
        """(2, features): how far each split's children would move from their leaf's value, and their curvature."""
        right = np.einsum("fb,fbs->fs", sides[:, : histogram.shape[1]], histogram)
        children = np.stack([histogram[0].sum(axis=0) - right, right])
        curvature = children[..., WEIGHT] + self.limits.ridge
        return children[..., TARGET] / curvature, curvature

    def draft(self) -> CardDraft:
        trees = self.trees[:-1]
        sketches = [tree.sketch() for tree in trees]
        terms = [tree.term for tree in trees]
        return CardDraft(self.fitting.start, sketches, terms, self.fitting.log_odds)


def grow_card(
    binned: Binned, target: Floats, weight: Floats, setting: Setting, sizes: list[int], progress: Progress = no_progress
) -> Iterator[CardDraft]:
    """Grow a card, and yield it at each of `sizes` splits, which ascend. `binned.sign` is for a `target` of 1."""
    growth = _Growth(binned, target, weight, setting)
    is_growing = True
    for size in sizes:
        while is_growing and growth.n_splits < size:
            progress(growth.n_splits / sizes[-1], "growing" if is_compiled() else "compiling")
            is_growing = growth.add_split()
        yield growth.draft()
