"""Giving categories the order that the lender states, or else the one that they spell."""

from dataclasses import replace

from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.schema.columns import Column
from whytree.core.schema.order import spelled_order


def order_of(column: Column, info: FeatureInfo | None, *, recognise: bool) -> tuple[str, ...]:
    """A column's order: the one that `info` gives, or else with `recognise` the one that its categories spell."""
    if info is not None and info.order is not None:
        return tuple(category for category in info.order if category in column.positions)
    return spelled_order(column.name, column.categories) if recognise and column.type == "categorical" else ()


def with_orders(data: TrainingData, *, only_directed: bool = False) -> TrainingData:
    """Give each feature that has no order the one that its categories spell; or do so only where it has a direction."""
    directed = {at for at, sign in enumerate(data.monotonic or ()) if sign}
    columns = (
        replace(column, order=column.order or order_of(column, None, recognise=at in directed or not only_directed))
        for at, column in enumerate(data.columns)
    )
    return replace(data, columns=tuple(columns))
