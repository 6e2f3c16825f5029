"""The fields and buttons that change one feature's table.

The form is read against the table that it was drawn from, so a field that was not touched changes nothing.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from whytree.core.learn.editing.tables import Table
from whytree.core.schema.columns import Column
from whytree.service.web.console.editor.edges import Edge, edge_text, place_of, read_edge, read_several_edges
from whytree.service.web.console.forms import Form
from whytree.service.web.console.typed import read_count

NEW_BAND = "new"
OWN_BANDS = "apart"


@dataclass
class Band:
    """One band while it is being changed. The last band of a number has no `edge`."""

    edge: Edge | None
    categories: list[str]
    points: int | None
    rows: int = 0

    def absorb(self, other: "Band") -> None:
        """Take in the band before this one. The larger of the two gives its hand points to both."""
        if other.rows > self.rows:
            self.points = other.points
        self.rows += other.rows
        self.categories[:0] = other.categories
        other.categories = []


def fields_of(table: Table, column: Column) -> dict[str, str]:
    """The text of each field that shows this table."""
    fields = {f"edge.{at}": edge_text(column, edge) for at, edge in enumerate(table.edges or [])}
    n_bands = len(_bands_of(table))
    for at, points in enumerate(table.points or []):
        fields[f"points.{at if at < n_bands else 'missing'}"] = str(points)
    return fields | {"direction": table.direction or "", "missing": table.missing or ""}


def touched_fields(form: Form, table: Table, column: Column) -> list[str]:
    """The fields whose text is no longer what `fields_of` gave them."""
    drawn = fields_of(table, column)
    own = ("edge.", "points.", "new_edges", "move", "direction", "missing")
    return [name for name, text in form.pairs if name.startswith(own) and text.strip() != drawn.get(name, "")]


def table_in(
    form: Form, drawn: Table, column: Column, sizes: Sequence[int], merge: int | None = None, cut: Edge | None = None
) -> Table:
    """The table that the form asks for. `sizes` has the rows in each band that was drawn.

    A button may also `merge` a band with the next, or `cut` one at an edge.
    """
    bands = [replace(band, rows=rows) for band, rows in zip(_bands_of(drawn), sizes, strict=True)]
    missing_points = _read_points(form, bands)
    if column.type == "categorical":
        bands = _regrouped(form, bands, column, merge)
    else:
        bands = _with_edges(form, bands, column, merge, cut)
    options: dict[str, Any] = form.filled("direction", "missing")
    points = [band.points for band in bands if band.points is not None]
    if missing_points is not None and options.setdefault("missing", "own") == "own":
        points.append(missing_points)
    table = Table(points=points or None, **options)
    if column.type == "categorical":
        return replace(table, groups=[band.categories for band in bands])
    return replace(table, edges=[band.edge for band in bands if band.edge is not None])


def _bands_of(table: Table) -> list[Band]:
    if table.groups:
        return [Band(None, list(group), None) for group in table.groups]
    return [Band(edge, [], None) for edge in [*(table.edges or []), None]]


def _read_points(form: Form, bands: list[Band]) -> int | None:
    """Give the bands their hand points, and return those of missing values.

    A table is pointed wholly by hand or not at all. So once any are typed, a blank band keeps those that it showed.
    """
    places = [str(at) for at in range(len(bands))]
    typed = form.read(*places, "missing", under="points.", reader=read_count)
    if typed:
        shown = form.read(*places, under="fitted.", reader=read_count)
        for place, band in zip(places, bands, strict=True):
            band.points = typed.get(place, shown.get(place, 0))
    return typed.get("missing")


def _with_edges(form: Form, bands: list[Band], column: Column, merge: int | None, cut: Edge | None) -> list[Band]:
    """The bands with their edges moved, cleared and added. Both parts of a band that is cut keep its hand points."""
    kept: list[Band] = []
    edges: list[Edge] = []
    for at, band in enumerate(bands[:-1]):
        field = f"edge.{at}"
        edge = band.edge
        if edge is not None and form.get(field) != edge_text(column, edge):
            edge = form.read(field, reader=partial(read_edge, column)).get(field)
        if edge is None or at == merge:
            bands[at + 1].absorb(band)
            continue
        if edges and place_of(column, edge) <= place_of(column, edges[-1]):
            is_moved = edge != band.edge
            wrong = field if is_moved else f"edge.{at - 1}"
            side, other = ("over the one before", edges[-1]) if is_moved else ("under the next", edge)
            form.refuse(wrong, f"Edges must ascend, so this must be {side}, {edge_text(column, other)}.")
        edges.append(edge)
        kept.append(replace(band, edge=edge))
    kept.append(bands[-1])

    added = form.read("new_edges", reader=partial(read_several_edges, column)).get("new_edges", [])
    for edge in added if cut is None else [*added, cut]:
        places = [place_of(column, band.edge) for band in kept if band.edge is not None]
        if place_of(column, edge) not in places:
            at = bisect_left(places, place_of(column, edge))
            kept.insert(at, replace(kept[at], edge=edge))
    return kept


def _regrouped(form: Form, bands: list[Band], column: Column, merge: int | None) -> list[Band]:
    """The bands once the ticked categories have moved. A band that is left empty goes."""
    ticked = [category for category in dict.fromkeys(form.all("move")) if category in column.positions]
    target = form.get("move_to")
    numbered = {str(at): band for at, band in enumerate(bands)}
    if ticked and target not in (NEW_BAND, OWN_BANDS, *numbered):
        form.refuse("move_to", "Choose where the ticked categories go, or untick them.")
    elif target and not ticked:
        form.refuse("move_to", "Tick the categories to move, in the table.")

    new_bands: list[Band] = []
    for category in ticked:
        source = next((band for band in bands if category in band.categories), None)
        if source:
            source.categories.remove(category)
        if target in numbered:
            numbered[target].categories.append(category)
        elif target == NEW_BAND and new_bands:
            new_bands[0].categories.append(category)
        else:
            new_bands.append(Band(None, [category], (source or bands[-1]).points))
    if merge is not None and merge + 1 < len(bands):
        bands[merge + 1].absorb(bands[merge])
    bands = [band for band in [*bands, *new_bands] if band.categories]
    if new_bands and column.order:
        ranks = {category: rank for rank, category in enumerate(column.order)}
        bands.sort(key=lambda band: min(ranks.get(category, len(ranks)) for category in band.categories))
    return bands
