"""Reading the tables that a training or an edit gives a scorecard."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from whytree.core.learn.editing.tables import Table
from whytree.core.schema.columns import Label
from whytree.core.schema.reading import Reading


def read_tables(tables: Mapping[str, Table | None], readings: Mapping[str, Reading]) -> dict[str, Table | None]:
    """The same tables, with each category read as an applicant's value would be."""
    read = dict(tables)
    for name, table in tables.items():
        if table and table.groups and name in readings and readings[name].type == "categorical":
            read[name] = replace(table, groups=[read_categories(group, readings[name]) for group in table.groups])
    return read


def read_categories(given: Iterable[Label], reading: Reading) -> list[str]:
    """Categories as a column spells them. One that cannot be read is left as it is, to be refused as unknown."""
    categories = []
    for category in given:
        with suppress(ValueError):
            category = reading.read(category) or category
        categories.append(str(category))
    return categories
