"""The places in which outcomes may have left what a model states: its nodes, and ranges of each feature's values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from whytree.core.analysis.monitoring.drift import BinnedFeature, DriftBaseline
from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.models.model import Model
from whytree.core.models.nodes import Nodes
from whytree.core.policy.rules import contained

_MOST_NODES = 1024  # of each tree, from the top


@dataclass(frozen=True)
class Place:
    """A `node` of a `tree`, or some `values` of a `feature`. With neither, everyone."""

    tree: int | None = None
    node: int | None = None
    feature: str | None = None
    values: str | None = None
    unseen: list[str] = field(default_factory=list)  # features by which rows reached the node with values new to it


class Division(NamedTuple):
    """Places that are made of the same cells."""

    cells: Ints  # by row
    places: list[Place]
    holds: Floats  # (places, cells): 1 where the place has the cell
    trained: Floats  # (2, places): the training rows, and the sum of their errors


def divisions_of(
    observed: Observed, X: Floats, baseline: DriftBaseline, binned: Sequence[BinnedFeature], scale: float
) -> list[Division]:
    """Every place, with everyone first. Errors are in units of `scale`."""
    by_values = [_by_values(each, scale, observed.outcomes_selected) for each in binned]
    return [*_by_nodes(observed, X, baseline), *by_values]


def rows_in(
    place: Place, observed: Observed, X: Floats, baseline: DriftBaseline, binned: Sequence[BinnedFeature]
) -> Bools:
    """The rows of a place that another population's search named. If this baseline has no such place, all of them."""
    wanted = replace(place, unseen=[])
    for division in divisions_of(observed, X, baseline, binned, 1.0):
        if wanted in division.places:
            return (division.holds[division.places.index(wanted)] > 0)[division.cells]
    return np.ones(len(X), np.bool_)


def with_unseen(place: Place, model: Model, X: Floats) -> Place:
    """The same place, noting the features whose conditions some of its rows `X` meet only by default."""
    if place.tree is None or place.node is None:
        return place
    region = model.trees[place.tree].region(place.node, trained=True)
    unseen = [feature for feature, allowed in region.items() if not contained(allowed, X[:, feature]).all()]
    return replace(place, unseen=[model.columns[feature].name for feature in unseen])


def _by_nodes(observed: Observed, X: Floats, baseline: DriftBaseline) -> Iterator[Division]:
    """A division for each tree, whose places are its nodes."""
    model = observed.decider.model
    for at, tree in enumerate(model.trees):
        first = 0 if at == 0 else 1  # every root is everyone, who are one place
        nodes = range(first, min(len(tree), _MOST_NODES))
        holds = np.zeros((nodes.stop, nodes.stop))
        for node in range(nodes.stop):
            holds[tree.path_to(node), node] = 1
        places = [Place(at, node) if node else Place() for node in nodes]
        trained = np.array([[tree[node].samples for node in nodes], np.zeros(len(nodes))])
        if baseline.bands is not None:  # uneven weights are worth fewer rows
            trained *= sum(baseline.bands) / max(tree[0].samples, 1)
        if model.card and observed.outcomes_selected:  # a card fits each node's rows, and not its approved alone
            trained[:, [place.node is not None for place in places]] = 0
        leaves = tree.apply(X) if model.card else observed.segments
        yield Division(_highest(tree, leaves), places, holds[nodes.start :], trained)


def _highest(tree: Nodes, leaves: Ints) -> Ints:
    """Each row's last node among those that are tried."""
    last = np.arange(len(tree))
    for leaf in tree.leaves[tree.leaves >= _MOST_NODES].tolist():
        last[leaf] = max(node for node in tree.path_to(leaf) if node < _MOST_NODES)
    return last.astype(np.min_scalar_type(min(len(tree), _MOST_NODES))).take(leaves)


def _by_values(feature: BinnedFeature, scale: float, only_approved: bool) -> Division:
    """A feature's division. Its places are each bin, and of a number also all below each mark and all above it."""
    n_bins = len(feature.expected)
    baseline = feature.baseline
    runs = [(at, at) for at in range(n_bins)]
    if feature.column.type != "categorical":
        top = n_bins - 2
        runs = [(0, at) for at in range(1, top)] + [(at, top) for at in range(top - 1, 0, -1)] + runs
    holds = np.array([[first <= at <= last for at in range(n_bins)] for first, last in runs], np.float64)
    rows = baseline.approved if only_approved else baseline.counts
    means = baseline.approved_errors if only_approved else baseline.errors
    counts = np.array(rows, np.float64) if rows and means else np.zeros(n_bins)
    errors = counts * (np.array(means or 0.0) / scale)
    places = [Place(feature=feature.column.name, values=feature.label(*run)) for run in runs]
    return Division(feature.bins, places, holds, np.array([holds @ counts, holds @ errors]))
