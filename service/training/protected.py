"""Columns that a request does not name as protected, but that look so. Each comes with why, in words.

Such a column is withheld, and added to the version's `protected`. A number with over 20 values gets its quartiles as
bands. A column with one value, or over 100 categories, is only withheld.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from whytree.core.analysis.fairness.groups import MOST_CATEGORIES, MOST_NUMBERS, Edge, group_anyhow
from whytree.core.analysis.statistics.bins import sample_rows
from whytree.core.kit.arrays import Bools
from whytree.core.kit.feedback import Notice
from whytree.core.learn.inputs.protected import ALL_BUT_DETERMINES, attribute_in_categories, determination
from whytree.core.schema.formulas import Formula
from whytree.core.schema.names import protected_attribute_in
from whytree.service.datasets.matrix import load_matrix
from whytree.service.datasets.schemas import Dataset, DatasetColumn
from whytree.service.kit.context import Context
from whytree.service.training.data_warnings import identifies_rows
from whytree.service.training.schemas import TrainRequest


def _open_columns(request: TrainRequest, dataset: Dataset) -> Iterator[DatasetColumn]:
    """The columns that might be protected unawares. With no favorable label nobody is judged, so there are none."""
    taken = {request.target, request.weight, *request.protected}
    for column in dataset.columns if request.favorable is not None else ():
        if column.name not in taken and not identifies_rows(column, dataset.rows):
            yield column


def _ruled(request: TrainRequest) -> set[str]:
    """The columns that the request's rules test, and those that its formulas use."""
    parts = {part for text in request.derived.values() for part in Formula(text).parts}
    return parts | {condition.feature for rule in request.rules for condition in rule.when}


def _found_by_description(request: TrainRequest, dataset: Dataset) -> dict[str, str]:
    found = {}
    for column in _open_columns(request, dataset):
        categories = [str(each.value) for each in column.commonest if column.type == "categorical"]
        if attribute := protected_attribute_in(column.name):
            found[column.name] = f"has a name that says {attribute}"
        elif column.distinct <= MOST_NUMBERS and (attribute := attribute_in_categories(column.name, categories)):
            found[column.name] = f"has categories that say {attribute}"
    return found


def found_by_values(ctx: Context, request: TrainRequest, dataset: Dataset, chosen: Bools) -> dict[str, str]:
    """The inputs of the model or its rules that all but determine a protected column, even an excluded one.

    It goes by the `chosen` rows, which are those that meet the request's `where`.
    """
    described = _found_by_description(request, dataset)
    attributes = [*request.protected, *(name for name in described if _can_be_audited(dataset.column(name)))]
    ruled = _ruled(request)
    names = [
        name
        for name in (column.name for column in _open_columns(request, dataset) if column.name not in described)
        if name in ruled or (name not in request.exclude if request.features is None else name in request.features)
    ]
    if not attributes or not names:
        return {}
    columns, X = load_matrix(ctx, dataset.id, [*attributes, *names])
    rows = np.flatnonzero(chosen)
    loaded = list(zip(columns, X[rows[sample_rows(len(rows))]].T, strict=True))
    # An attribute's own bands are not used: a large band or two is much easier to guess than the attribute is.
    groupings = [group_anyhow(*each) for each in loaded[: len(attributes)]]
    found = {}
    for column, values in loaded[len(attributes) :]:
        strength, attribute = max((determination(column, values, each), each.name) for each in groupings)
        if strength >= ALL_BUT_DETERMINES:
            found[column.name] = f"all but determines {attribute!r}"
    return found


def with_protected(
    request: TrainRequest, dataset: Dataset, revealing: Mapping[str, str]
) -> tuple[TrainRequest, list[Notice]]:
    """The request that would have withheld those columns itself. `revealing` is from `found_by_values`."""
    protected = list(request.protected)
    exclude = list(request.exclude)
    bands = dict(request.bands)
    warnings = []
    for name, why in {**_found_by_description(request, dataset), **revealing}.items():
        column = dataset.column(name)
        if name in (request.features or ()):
            warnings.append(Notice("protected_feature", f"{name!r} {why}, and the tree may split on it.", name))
        elif name not in request.exclude or name in _ruled(request):
            audited = _can_be_audited(column)
            if audited:
                protected.append(name)
            elif name not in exclude:
                exclude.append(name)
            if audited and column.type != "categorical" and column.distinct > MOST_NUMBERS:
                bands.setdefault(name, _quartiles(column))
            fate = "is withheld, and kept for audits" if audited else "is withheld"
            message = f"{name!r} {why}, so it {fate}. Name it in features to use it."
            warnings.append(Notice("looks_protected", message, name))
    return request.model_copy(update={"protected": protected, "exclude": exclude, "bands": bands}), warnings


def _can_be_audited(column: DatasetColumn) -> bool:
    """Whether an audit could group by a column. One must not fail on a protected column that nobody asked for."""
    return column.distinct > 1 and (column.type != "categorical" or column.distinct <= MOST_CATEGORIES)


def _quartiles(column: DatasetColumn) -> list[Edge]:
    assert column.quantiles is not None
    edges = column.quantiles.p25, column.quantiles.p50, column.quantiles.p75
    return [edge for edge in dict.fromkeys(edges) if edge is not None]
