"""Training a scorecard that keeps the analyst's tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches

import numpy as np

from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import InputError, Notice
from whytree.core.learn.editing.cards import EditedCard, Tables, edit_card
from whytree.core.learn.editing.tables import Table, check_table
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.selection.fit import Fit
from whytree.core.schema.columns import Column


def fit_with_tables(data: TrainingData, tables: Tables, search: Callable[[TrainingData], Fit]) -> EditedCard:
    """Have `search` find a card without the features whose table is None, and then give it the other tables."""
    check_names(list(tables), [column.name for column in data.columns], "tables")
    warnings: list[Notice] = []
    kept: dict[str, Table | None] = {}
    searched = data.X.copy(order="F") if None in tables.values() else data.X
    for feature, column in enumerate(data.columns):
        if table := tables.get(column.name):
            kept[column.name] = check_table_for_training(table, column, data.X[:, feature])
            warnings += _absent_categories(table, column)
        elif column.name in tables:
            kept[column.name] = None
            searched[:, feature] = np.nan
    fit = search(replace(data, X=searched))
    if not any(kept.values()):
        return EditedCard(fit, kept)
    edited, filled_in = edit_card(fit, data, kept)
    return EditedCard(replace(edited, warnings=[*fit.warnings, *warnings, *edited.warnings]), filled_in)


def check_table_for_training(table: Table, column: Column, values: Floats) -> Table:
    """Check a table against new rows, and give it without the categories that they no longer have."""
    if table.groups and column.type == "categorical" and not any(isinstance(group, str) for group in table.groups):
        table = _without_absent_categories(table, table.groups, column)
    check_table(table, column, values)
    if table.points is not None and not table.has_bands:
        message = f"The points of {column.name!r} need their bands. Give its edges or groups too."
        raise InputError(message, f"tables.{column.name}.points")
    return table


def _without_absent_categories(table: Table, groups: list[list[str]], column: Column) -> Table:
    """A group that is left with no category goes, with its points. If all would, the table stays, to be refused."""
    present = [[category for category in group if category in column.positions] for group in groups]
    gone = {at for at, group in enumerate(groups) if group and not present[at]}
    if len(gone) == len(groups):
        return table
    points = table.points and [each for at, each in enumerate(table.points) if at not in gone]
    return replace(table, groups=[group for at, group in enumerate(present) if at not in gone], points=points)


def check_names(names: Sequence[str], features: Sequence[str], field: str) -> None:
    """Refuse a name that is not that of a feature."""
    for name in names:
        if name not in features:
            near = get_close_matches(str(name), features, n=1)
            advice = (
                f"Did you mean {near[0]!r}?" if near else "To use another column, train with it among the features."
            )
            raise InputError(f"{name!r} is not a feature of the model. {advice}", field)


def _absent_categories(table: Table, column: Column) -> Iterator[Notice]:
    if absent := [category for group in table.groups or () for category in group if category not in column.positions]:
        message = (
            f"The table of {column.name!r} names categories that no row has: {', '.join(map(repr, absent[:10]))}."
            " They were left out of it."
        )
        yield Notice("category_absent", message, column.name)
