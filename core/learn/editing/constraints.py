"""Which directions and safeguards still hold after an edit. A version must claim none that its model breaks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from whytree.core.learn.editing.bands import Bands
from whytree.core.learn.editing.tables import Table, follows, read_bands
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.directions import SIGNS
from whytree.core.learn.inputs.params import rows_for
from whytree.core.learn.inputs.safeguards import Safeguards
from whytree.core.learn.selection.fit import Fit
from whytree.core.models.model import Model
from whytree.core.schema.columns import Column


def least_rows_of(fit: Fit, data: TrainingData) -> int:
    """The rows that training gave each leaf at the least."""
    return rows_for(fit.params.min_samples_leaf, data.n_rows, 1)


def constrained_by(data: TrainingData, tables: Mapping[int, Table | None]) -> TrainingData:
    """Give `data` the constraints under these tables. A feature keeps its own unless its table overrules them."""
    for feature, table in tables.items():
        if table is None:
            continue
        column = data.columns[feature]
        bands = read_bands(table, column, data.X[:, feature])
        sign = data.monotonic[feature] if data.monotonic else 0
        if not runs_in_order(column, bands.groups):
            data = with_direction(data, feature, 0)
        elif table.direction is not None:
            data = with_direction(data, feature, SIGNS[table.direction])
        elif table.points is not None and not (sign and _keeps(table.points, column, bands, sign)):
            data = with_direction(data, feature, 0)
        if data.safeguards and table.missing in ("own", "neutral"):
            capped = [name for name in data.safeguards.capped if name != column.name]
            data = replace(data, safeguards=replace(data.safeguards, capped=capped))
    return data


def with_direction(data: TrainingData, feature: int, sign: int) -> TrainingData:
    """Give one feature this direction, or none, in place of any direction or turn that it had."""
    signs = list(data.monotonic or [0] * len(data.columns))
    signs[feature] = sign
    safeguards = data.safeguards
    if safeguards:
        turns = {name: turn for name, turn in safeguards.turns.items() if name != data.columns[feature].name}
        safeguards = replace(safeguards, turns=turns)
    return replace(data, monotonic=tuple(signs), safeguards=safeguards)


def runs_in_order(column: Column, groups: Sequence[Sequence[int]]) -> bool:
    """Whether bands follow a column's own order. Groups must list every ranked category, from low to high."""
    if column.type != "categorical":
        return True
    ranks = [rank for group in groups for rank in sorted(each for each in column.ranks[list(group)] if each >= 0)]
    return bool(column.order) and ranks == list(range(len(column.order)))


def with_thinnest_leaf(safeguards: Safeguards | None, model: Model) -> Safeguards | None:
    """The safeguards of an edited model: its leaves may have fewer rows, and the cost of the rest is not known."""
    thinnest = min(tree[leaf].samples for tree in model.trees for leaf in tree.leaves.tolist())
    return safeguards and replace(safeguards, least_rows=min(safeguards.least_rows, thinnest), auc_cost=None)


def _keeps(points: Sequence[int], column: Column, bands: Bands, sign: int) -> bool:
    """Whether hand points keep a direction. A group that stands outside the order may have any."""
    ranked = [at for at in range(bands.count) if not bands.groups or np.any(column.ranks[list(bands.groups[at])] >= 0)]
    return follows([points[at] for at in ranked], "increasing" if sign > 0 else "decreasing")
