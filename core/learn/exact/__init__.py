"""Growing a tree by exact search. docs/contributing/learner.md describes the method."""

from whytree.core.learn.exact.monotonic import keep_monotonic
from whytree.core.learn.exact.presorted import Presorted, grow, presort
from whytree.core.learn.exact.restate import restate
from whytree.core.learn.exact.splits import FeatureSplit, node_splits, quoted, split_made, threshold_gains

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
