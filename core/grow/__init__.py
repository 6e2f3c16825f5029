"""Growing a tree by exact search. docs/learner.md describes the method."""

from whytree.core.grow.monotonic import keep_monotonic
from whytree.core.grow.presorted import Presorted, grow, presort
from whytree.core.grow.restate import restate
from whytree.core.grow.splits import FeatureSplit, node_splits, quoted, split_made, threshold_gains

__all__ = [
    "FeatureSplit",
    "Presorted",
    "grow",
    "keep_monotonic",
    "node_splits",
    "presort",
    "quoted",
    "restate",
    "split_made",
    "threshold_gains",
]
