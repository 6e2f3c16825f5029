"""An edge or a threshold, as the editor prints it and as a person types it."""

import re
from typing import TypeAlias

from whytree.core.learn.editing.tables import read_threshold
from whytree.core.schema.columns import Column
from whytree.core.schema.reading import shown
from whytree.service.web.console.filters import value
from whytree.service.web.console.typed import read_number

Edge: TypeAlias = int | float | str


def edge_text(column: Column, edge: Edge) -> str:
    """An edge as its field shows it."""
    return edge if isinstance(edge, str) else value(edge, column)


def read_edge(column: Column, typed: str) -> Edge:
    """A number such as 5,000, or for a column of dates a date. Percentages are stored as they are written."""
    if column.type != "date":
        return read_number(typed.removesuffix("%"))
    if read_threshold(column, typed) is None:
        raise ValueError(f"{shown(typed)} is not a date. Write it as 2026-03-31.")
    return typed


def read_several_edges(column: Column, typed: str) -> list[Edge]:
    """Edges that are parted by spaces or semicolons. A comma with no space after it is the one in 5,000."""
    return [read_edge(column, each) for each in re.split(r",?[;\s]+", typed) if each]


def place_of(column: Column, edge: Edge) -> float:
    """Where an edge lies among the column's encoded values."""
    return read_threshold(column, edge) or 0.0
