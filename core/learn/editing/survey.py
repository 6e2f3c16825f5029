"""The evidence on every feature of a model, in the compact form that a version stores."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.export.readable.card import CardTable, printed_card
from whytree.core.analysis.statistics.correlations import Pair, ranks_of, strongest_pairs
from whytree.core.learn.editing.bands import bands_in
from whytree.core.learn.editing.evidence import Kind, Placed, Tally, placed_in, tallies, weighed
from whytree.core.learn.editing.plain_bands import plain_bands, sampled_rows
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.models.model import Model
from whytree.core.models.regions import Constraint, Interval
from whytree.core.models.scorecard import Scorecard
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import EXACT


@dataclass(frozen=True)
class Survey:
    """The tallies of each feature, and the pairs that are most correlated."""

    tallies: dict[str, list[Tally]]
    pairs: list[Pair]

    def __post_init__(self) -> None:
        for feature, lines in self.tallies.items():
            if not lines or not all(0 <= part <= line.rows < EXACT for line in lines for part in (line.good, line.bad)):
                raise ValueError(f"The evidence on {feature!r} does not add up.")


def has_good_and_bad(decider: Decider) -> bool:
    """Whether there are two classes, of which one is favorable, as weights of evidence need."""
    return len(decider.classes) == 2 and decider.favorable is not None


def survey(decider: Decider, data: TrainingData, feature_info: Mapping[str, FeatureInfo]) -> Survey:
    """Tally every feature of a model that `has_good_and_bad`. `data` has its training rows, in its columns."""
    model = decider.model
    sampled = sampled_rows(data)
    tables = printed_card(decider, feature_info).tables if model.card else []
    own_tables = {model.trees[table.tree].features[0]: table for table in tables if len(table.features) == 1}
    by_feature = {}
    ranks = np.empty((len(data.columns), len(sampled)))
    for feature, column in enumerate(data.columns):
        if feature in own_tables:
            placed = _placed_as_printed(model, own_tables[feature], data)
        elif model.card and feature in model.used_features:
            placed = placed_in(data, feature, bands_in(model, feature), feature_info)
        else:
            placed = placed_in(data, feature, plain_bands(data.only([feature]), sampled), feature_info)
        lines = tallies(data, placed)
        by_line = np.array([band.weight_of_evidence for band in weighed(column.name, lines).bands])
        ranks[feature] = ranks_of(column, data.X[sampled, feature], by_line[placed.places[sampled]])
        by_feature[column.name] = [line for line in lines if line.rows or feature in own_tables]
    weight = np.ones(len(sampled)) if data.weight is None else data.weight[sampled] / data.weight.max()
    return Survey(by_feature, list(strongest_pairs(list(by_feature), ranks, weight)))


def _placed_as_printed(model: Model, table: CardTable, data: TrainingData) -> Placed:
    """The rows of a scorecard's table of one feature, as the lines of its characteristic."""
    assert isinstance(model, Scorecard)
    nodes = model.trees[table.tree]
    tree = model.arrays[table.tree]
    (feature,) = nodes.features
    lines = [(row.cells[0], _kind_of(nodes.region(row.leaf, trained=True)[feature])) for row in table.rows]
    line_of_leaf = np.zeros(tree.n_nodes, np.intp)
    line_of_leaf[[row.leaf for row in table.rows]] = np.arange(len(lines))
    return Placed(lines, line_of_leaf[tree.apply(data.X, threads=1)])


def _kind_of(allowed: Constraint) -> Kind:
    if isinstance(allowed, Interval):
        return "band" if allowed.has_amounts else "code" if allowed.only else "missing"
    return "band" if allowed.bits else "missing" if allowed.missing else "other"
