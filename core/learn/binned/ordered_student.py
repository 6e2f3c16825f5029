"""The student where features have directions or special codes: a sketch that keeps them, improved from the root down.

At each node in turn, a few other splits are tried. Each is judged by the whole subtree that then grows under it, among
the leaves of the rest of the tree, less a price for every leaf.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from whytree.core.kit.arrays import Floats, Ints
from whytree.core.kit.feedback import Progress
from whytree.core.learn.binned.ordered_growth import WORDS, BoundsMemory, LeafBoxes, grow_in_order
from whytree.core.learn.binned.sketch import BINS, Binned, Limits, Sketch, first, new_sketch
from whytree.core.learn.binned.sketch_growth import grow_sketch, survey
from whytree.core.learn.binned.student import GREEDY, Breadth, limits_for, split_gains, splits_to_try, worth_lifting

_PRICE_SHARE = 0.3  # of what the last split of a free tree of this size gains
_FREE_DEPTH = 6
_MAX_DEPTH = 16  # deeper than a free tree, since rare bad cases must be set apart one by one near the root


@dataclass(eq=False)
class _Subtree:
    """A sketch of the part of the tree under one node, with what its leaves state."""

    sketch: Sketch
    nodes: Ints  # its leaves; the next three are in their order
    box: Ints
    value: Floats
    worth: Floats

    def under(self, node: int) -> "_Subtree":
        """The part of this subtree that has `node` as its root."""
        kept = [node]
        children = self.sketch.child.tolist()
        for each in kept:  # the list grows as it is read
            if children[each] != each:
                kept += [children[each], children[each] + 1]
        renumbered = np.full(len(children), -1)
        renumbered[kept] = np.arange(len(kept))
        sketch = Sketch._make(array[kept] for array in self.sketch)
        own = renumbered[self.nodes] >= 0
        sketch = sketch._replace(child=renumbered[sketch.child].astype(np.uint32))
        return _Subtree(sketch, renumbered[self.nodes[own]], self.box[own], self.value[own], self.worth[own])


class _Grower:
    """Grows subtrees that keep every direction, in memory that is allocated once."""

    def __init__(self, binned: Binned, stats: Floats, most_leaves: int) -> None:
        self._binned = binned
        self._stats = stats
        self._most_leaves = most_leaves
        width = len(binned.n_bins)
        room = most_leaves
        self._leaves = LeafBoxes(
            box=np.empty((room, width, WORDS), np.int64),
            value=np.empty(room),
            node=np.empty(room, np.int64),
            start=np.empty(room, np.int64),
            end=np.empty(room, np.int64),
            depth=np.empty(room, np.int64),
            worth=np.empty(room),
            gain=np.empty(room),
            stale=np.empty(room, np.bool_),
            feature=np.empty(room, np.int64),
            side=np.empty((room, BINS), np.uint8),
            free_gain=np.full((room, width), -np.inf),
            histogram=np.empty((room, width, int(binned.n_bins.max()), stats.shape[1])),
        )
        self._scratch = BoundsMemory(
            np.empty((width, BINS + 1)),
            np.empty((width, BINS + 1)),
            np.empty((2, BINS + 1)),
            np.empty(BINS, np.int64),
            np.empty(BINS),
            np.empty(len(stats) + 1, np.uint32),
            first(width),
        )
        self._n_fixed = 0

    def fix(self, others: list[_Subtree]) -> None:
        """Have later subtrees grow among the leaves of these."""
        self._n_fixed = sum(len(other.nodes) for other in others)
        if others:
            self._leaves.box[: self._n_fixed] = np.concatenate([other.box for other in others])
            self._leaves.value[: self._n_fixed] = np.concatenate([other.value for other in others])

    def grow(
        self, rows: Ints, box: Ints, depth: int, limits: Limits, split: tuple[int, Ints] | None = None
    ) -> _Subtree:
        """Grow the subtree for the rows in `box`, with `split` as its first if one is given."""
        leaves = self._leaves
        root = self._n_fixed
        leaves.box[root] = box
        leaves.depth[root] = depth
        leaves.feature[root], leaves.side[root] = split or (-1, 0)
        sketch = new_sketch(2 * (self._most_leaves - root) - 1, self._stats.shape[1])
        end = grow_in_order(self._binned, self._stats, rows.copy(), limits, leaves, root, self._scratch, sketch)
        sketch = Sketch._make(array[: 2 * (end - root) - 1] for array in sketch)
        own = np.arange(root, end)
        return _Subtree(sketch, leaves.node[own], leaves.box[own], leaves.value[own], leaves.worth[own])


def needs_order(binned: Binned) -> bool:
    """Whether any feature has a constraint or special codes, so that the student must be `study_in_order`."""
    return bool(binned.sign.any() or binned.cap.any() or (binned.codes_in >= 0).any())


def study_in_order(
    binned: Binned, stats: Floats, curve: Floats, max_leaves: int, min_count: int, breadth: Breadth, progress: Progress
) -> Sketch:
    """Fit a sketch of at most `max_leaves` leaves that keeps every direction, for one output between 0 and 1."""
    everyone = first(len(stats))
    features = first(len(binned.n_bins))
    limits = limits_for(stats, curve, max_leaves, min_count)
    grower = _Grower(binned, stats, max_leaves)
    _, gains = split_gains(grow_sketch(binned, stats, everyone, features, limits), curve)
    gains = np.sort(gains)[::-1]
    last_gain = gains[max_leaves] if len(gains) > max_leaves else 0.0
    price = float(max(limits.min_gain, _PRICE_SHARE * last_gain))
    limits = limits._replace(min_gain=price, max_depth=_MAX_DEPTH)

    def worth(subtree: _Subtree) -> float:
        return float(subtree.worth.sum()) - price * len(subtree.nodes)

    def improved(best: _Subtree, rows: Ints, depth: int) -> _Subtree:
        grow = partial(grower.grow, rows, np.bitwise_or.reduce(best.box), depth, limits)
        histogram, free_gains, sides = survey(binned, stats, rows, features, limits)
        tried = splits_to_try(free_gains, sides, price, breadth.own) if depth < _MAX_DEPTH else []
        if not tried:
            return best
        best = max([best, *map(grow, [None, *tried])], key=worth)
        # A free tree shows the splits that the directions now forbid. Made further up, they may be allowed.
        free = grow_sketch(binned, stats, rows, features, limits._replace(max_depth=_FREE_DEPTH))
        for sketch in [free, best.sketch, free, free][: breadth.subtrees]:
            lifted = worth_lifting([sketch], curve, histogram, tried)[: breadth.lifted]
            best = max([best, *map(grow, lifted)], key=worth)
            tried = tried + lifted
        return best

    nodes: list[tuple[int, int, Ints, Floats]] = []
    queue = [(everyone, 0)]
    # Under each node that waits, and each finished leaf.
    subtrees = {0: grower.grow(everyone, np.full((len(features), WORDS), -1, np.int64), 0, limits)}
    if breadth == GREEDY:
        return subtrees[0].sketch
    for node, (rows, depth) in enumerate(queue):  # the queue grows as it is read
        progress(depth / _MAX_DEPTH, "looking ahead")
        best = subtrees.pop(node)
        grower.fix(list(subtrees.values()))
        best = improved(best, rows, depth)
        sketch = best.sketch
        if len(best.nodes) == 1:
            nodes.append((0, node, sketch.side[0], sketch.sums[0]))
            subtrees[node] = best
            continue
        nodes.append((int(sketch.feature[0]), len(queue), sketch.side[0], sketch.sums[0]))
        right = sketch.side[0].take(binned.bin_of[rows, sketch.feature[0]]).view(np.bool_)
        subtrees |= {len(queue) + branch: best.under(int(sketch.child[0]) + branch) for branch in range(2)}
        queue += [(rows[~right], depth + 1), (rows[right], depth + 1)]
    feature, child, side, sums = map(np.array, zip(*nodes, strict=True))
    return Sketch(feature.astype(np.uint32), child.astype(np.uint32), side, sums)
