"""The student: the sketch of a given size that best fits the soft labels, found by looking ahead.

Greedy growth takes the split that gains most at once, and then pays for a rare but decisive condition again in
every branch. Here each candidate split is judged by the whole greedy subtree that would follow it, less a price for
every leaf.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.kit.feedback import Progress
from whytree.core.learn.binned.sketch import BINS, WEIGHT, Binned, Limits, Sketch, first, fits, worth
from whytree.core.learn.binned.sketch_growth import grow_sketch, survey

MAX_DEPTH = 12
_PRICE_DISCOUNT = 0.8  # looking ahead needs fewer leaves at one price, and should end a little above the limit


class Breadth(NamedTuple):
    """How many splits are tried at each node. With none, growth is greedy."""

    own: int  # of the features' best splits there
    lifted: int  # of those that gain most further down, from each subtree that is looked at
    subtrees: int = 1


GREEDY = Breadth(0, 0)
NARROW = Breadth(2, 4)
WIDE = Breadth(10, 4)


class _Lookahead(NamedTuple):
    """A split, with the rows and the greedy subtree of each side."""

    worth: float
    feature: int
    side: Ints
    rows: tuple[Ints, Ints]
    subtrees: list[Sketch]


def study(
    binned: Binned, stats: Floats, curve: Floats, max_leaves: int, min_count: int, breadth: Breadth, progress: Progress
) -> Sketch:
    """Fit a sketch of about `max_leaves` leaves, and usually more, to the rows' stats. `best_cuts` trims it."""
    rows = first(len(stats))
    features = first(len(binned.n_bins))
    limits = limits_for(stats, curve, max_leaves, min_count)
    greedy = grow_sketch(binned, stats, rows, features, limits)
    if breadth == GREEDY:
        return greedy
    gains = np.sort(split_gains(greedy, curve)[1])[::-1]
    price = float(_PRICE_DISCOUNT * gains[max_leaves] if len(gains) > max_leaves else limits.min_gain)
    search = _Search(binned, stats, features, limits._replace(min_gain=price), price, breadth)

    nodes: list[tuple[int, int, Ints, Floats]] = []
    queue = [(rows, 0)]
    for node, (rows, depth) in enumerate(queue):  # the queue grows as it is read
        progress(depth / MAX_DEPTH, "looking ahead")
        sums, plan = search.best_plan(rows, depth)
        if plan is None:
            nodes.append((0, node, np.zeros(BINS, np.uint8), sums))
        else:
            nodes.append((plan.feature, len(queue), plan.side, sums))
            queue += [(part, depth + 1) for part in plan.rows]
    feature, child, side, sums = map(np.array, zip(*nodes, strict=True))
    return Sketch(feature.astype(np.uint32), child.astype(np.uint32), side, sums)


@dataclass(frozen=True, eq=False)
class _Search:
    """The search for one node's best split, by looking ahead."""

    binned: Binned
    stats: Floats
    features: Ints
    limits: Limits
    price: float
    breadth: Breadth

    def best_plan(self, rows: Ints, depth: int) -> tuple[Floats, _Lookahead | None]:
        """The sums of `rows`, and the best plan for them unless a leaf is better."""
        histogram, gains, sides = survey(self.binned, self.stats, rows, self.features, self.limits)
        sums = histogram[0].sum(axis=0)
        if depth == MAX_DEPTH:
            return sums, None
        own = splits_to_try(gains, sides, self.price, self.breadth.own)
        if not own:
            return sums, None
        best = max((self._plan(rows, depth, *split) for split in own), key=lambda plan: plan.worth)
        for feature, side in worth_lifting(best.subtrees, self.limits.curve, histogram, own)[: self.breadth.lifted]:
            best = max(best, self._plan(rows, depth, feature, side), key=lambda plan: plan.worth)
        as_leaf = fits(sums[None], self.limits.curve)[0] - self.price
        return sums, best if best.worth > as_leaf else None

    def _plan(self, rows: Ints, depth: int, feature: int, side: Ints) -> _Lookahead:
        right = side.take(self.binned.bin_of[rows, feature]).view(np.bool_)
        parts = (rows[~right], rows[right])
        limits = self.limits._replace(max_depth=MAX_DEPTH - depth - 1)
        subtrees = [grow_sketch(self.binned, self.stats, part, self.features, limits) for part in parts]
        return _Lookahead(
            sum(worth(each, limits.curve, self.price) for each in subtrees), feature, side, parts, subtrees
        )


def limits_for(stats: Floats, curve: Floats, max_leaves: int, min_count: int) -> Limits:
    """The limits for a student of `max_leaves` leaves. Its least gain is a small share of all that there is to gain."""
    total = stats.sum(axis=0)
    to_gain = fits(stats, curve).sum() - fits(total[None], curve)[0]
    least_gain = max(0.005 * to_gain / max_leaves, 1e-10 * total[WEIGHT])
    return Limits(MAX_DEPTH, float(min_count), float(least_gain), ridge=0.0, category_prior=1e-9, curve=curve)


def splits_to_try(gains: Floats, sides: Ints, price: float, most: int) -> list[tuple[int, Ints]]:
    """Pick the best few of a survey's splits. The first is always tried: two features may matter only together."""
    ranked = np.argsort(-gains, kind="stable")[:most].tolist()
    return [(at, sides[at]) for at in ranked if gains[at] > (-np.inf if at == ranked[0] else price / 4)]


def worth_lifting(
    subtrees: list[Sketch], curve: Floats, histogram: Floats, tried: list[tuple[int, Ints]]
) -> list[tuple[int, Ints]]:
    """List the splits of `subtrees`, those that gain most first. Made once at the top, one may replace several."""

    def effect(feature: int, side: Ints) -> tuple[int, bytes]:
        return feature, side[np.flatnonzero(histogram[feature, :, WEIGHT])].tobytes()

    gained: dict[tuple[int, bytes], float] = defaultdict(float)
    sides = {}
    for subtree in subtrees:
        for node, gain in zip(*split_gains(subtree, curve), strict=True):
            key = effect(int(subtree.feature[node]), subtree.side[node])
            gained[key] += gain
            sides[key] = subtree.side[node]
    for split in tried:
        gained.pop(effect(*split), None)
    # Each kept its sides' counts on some of these rows, and so keeps them on all.
    return [(key[0], sides[key]) for key in sorted(gained, key=gained.__getitem__, reverse=True)]


def split_gains(sketch: Sketch, curve: Floats) -> tuple[Ints, Floats]:
    """The nodes of a sketch that are splits, and the gain of each."""
    fit = fits(sketch.sums, curve)
    splits = np.flatnonzero(sketch.child != first(len(sketch.child)))
    return splits, fit[sketch.child[splits]] + fit[sketch.child[splits] + 1] - fit[splits]


class Cut(NamedTuple):
    """One way to trim a sketch, with the fit of what is left."""

    leaves: Bools  # by node, whether to make it one
    fit: float


def best_cuts(sketch: Sketch, curve: Floats, sizes: list[int]) -> list[Cut]:
    """Find, for each size, the trimming that fits best with that many leaves, or with all that there are."""
    fit = fits(sketch.sums, curve)
    children = sketch.child.tolist()
    best = [fit[node : node + 1] for node in range(len(fit))]  # by the number of splits spent under the node
    spent_left: dict[int, Ints] = {}
    for node in reversed(split_gains(sketch, curve)[0].tolist()):
        left = best[children[node]]
        right = best[children[node] + 1]
        options = np.full((len(left), len(left) + len(right)), -np.inf)
        options[0, 0] = fit[node]
        for spent, value in enumerate(left):
            options[spent, spent + 1 : spent + 1 + len(right)] = value + right
        best[node] = options.max(axis=0)
        spent_left[node] = options.argmax(axis=0)
    cuts = [np.ones(len(fit), np.bool_) for _ in sizes]
    for cut, size in zip(cuts, sizes, strict=True):
        budgets = [(0, min(size, len(best[0])) - 1)]
        for node, splits in budgets:
            if splits:
                cut[node] = False
                to_left = int(spent_left[node][splits])
                budgets += [(children[node], to_left), (children[node] + 1, splits - 1 - to_left)]
    return [Cut(cut, best[0][min(size, len(best[0])) - 1]) for cut, size in zip(cuts, sizes, strict=True)]
