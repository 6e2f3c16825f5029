"""The leaves that rest on too few training rows."""

from typing import NamedTuple

from whytree.core.models.model import Model

_ENOUGH_ROWS = 30
_ENOUGH_SHARE = 0.01  # in a file too small to give each leaf that many
_HANDFUL = 5


class ThinLeaf(NamedTuple):
    """A leaf with too few rows, and the feature whose split made it."""

    rows: int
    feature: int


def enough_rows(model: Model) -> int:
    """The fewest training rows on which a leaf should rest. It is 0 for an imported model that counts none."""
    rows = model.trees[0][0].samples
    return min(_ENOUGH_ROWS, max(_HANDFUL, int(_ENOUGH_SHARE * rows))) if rows else 0


def thin_leaves(model: Model, least_rows: int) -> list[ThinLeaf]:
    """The leaves with fewer than `least_rows`, the thinnest first. Those that give no prediction are left out."""
    unanswered = set(model.gaps.leaves if model.gaps else ())
    return sorted(
        ThinLeaf(leaf.samples, tree.tested[leaf.parent])
        for tree in model.trees
        for at, leaf in enumerate(tree)
        if leaf.is_leaf and leaf.parent >= 0 and leaf.samples < least_rows and at not in unanswered
    )
