"""The analyst's tables in a training request."""

from collections.abc import Mapping, Sequence

from whytree.core.kit.feedback import InputError
from whytree.core.learn.editing.training import check_names, check_table_for_training
from whytree.core.schema.columns import Column
from whytree.core.schema.reading import Reading
from whytree.service.building.tables import read_tables
from whytree.service.datasets.matrix import load_as
from whytree.service.datasets.schemas import Dataset
from whytree.service.kit.context import Context
from whytree.service.populations.rows import load_column
from whytree.service.training.schemas import TrainRequest


def without_removed_features(request: TrainRequest, dataset: Dataset) -> TrainRequest:
    """The request in which a column whose table is null is no feature at all."""
    removed = [
        name
        for name, table in request.tables.items()
        if table is None and name in {*dataset.positions, *request.derived}
    ]
    features = request.features and [name for name in request.features if name not in removed]
    exclude = list(dict.fromkeys([*request.exclude, *removed]))
    return request.model_copy(update={"features": features, "exclude": exclude})


def check_tables(
    ctx: Context, request: TrainRequest, dataset: Dataset, readings: Mapping[str, Reading], features: Sequence[str]
) -> None:
    """Refuse tables that do not fit the request or its data set. The job checks them again on the training rows."""
    if not request.tables:
        return
    if request.family != "scorecard":
        raise InputError(
            "tables is for a scorecard, and this is a tree. Remove it, or give family scorecard.", "tables"
        )
    if request.instability:
        message = "instability refits the search alone, and would ignore the tables. Give one of the two."
        raise InputError(message, "instability")
    tables = {name: table for name, table in read_tables(request.tables, readings).items() if table}
    check_names(list(tables), features, "tables")
    for name, table in tables.items():
        if name in request.derived:
            check_table_for_training(table, Column(name), load_as(ctx, dataset.id, [Column(name)], readings)[:, 0])
        else:
            check_table_for_training(table, *load_column(ctx, dataset.id, name))
