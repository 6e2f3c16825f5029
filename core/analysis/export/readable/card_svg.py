"""A scorecard as a picture: its tables, in columns. Like a tree's, it has no style sheet, script or `id`."""

from collections.abc import Mapping
from html import escape

from whytree.core.analysis.export.readable.card import CardTable, printed_card
from whytree.core.analysis.export.readable.lettering import wrapped_to
from whytree.core.analysis.export.readable.palette import BLUE, INK, LINE, MUTED, ORANGE, PAPER, tint
from whytree.core.analysis.export.readable.shapes import FONT, svg_rect, svg_text
from whytree.core.kit.numbers import card_points, counted
from whytree.core.policy.policy import Decider
from whytree.core.schema.reading import Reading

# In pixels.
_SIZE = 11.5  # of the type
_LEADING = 15  # from one line of it to the next
_PADDING = 5
_MARGIN = 16
_GAP = 18  # between tables
_TABLE = 560  # a table's width, and those of its last two columns
_POINTS = 40
_BAR = 70


def card_svg(decider: Decider, readings: Mapping[str, Reading]) -> str:
    """A scorecard as SVG: its instructions, and under them its tables in two columns."""
    card = printed_card(decider, readings=readings)
    drawn = [_table(table, card.most_points) for table in card.tables]
    widest = 2 * _TABLE + _GAP if len(drawn) > 1 else _TABLE
    lines = [line for each in card.instructions for line in wrapped_to(each, widest, _SIZE)]
    top = _MARGIN + _LEADING * len(lines) + _GAP
    parts = [svg_text(_MARGIN, _MARGIN + 11 + _LEADING * at, line, _SIZE, INK) for at, line in enumerate(lines)]
    ends = [top, top]
    for markup, height in drawn:
        column = ends.index(min(ends))
        parts.append(f'<g transform="translate({_MARGIN + column * (_TABLE + _GAP)} {ends[column]})">{markup}</g>')
        ends[column] += height + _GAP
    width = widest + 2 * _MARGIN
    height = max(ends)
    title = escape(f"Scorecard with {counted(len(drawn), 'table')}")
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}" '
        f'font-family="{FONT}" role="img" aria-label="{title}">'
    )
    return "\n".join([opening, svg_rect(0, 0, width, height, PAPER), *parts, "</svg>\n"])


def _table(table: CardTable, most: int) -> tuple[str, int]:
    """A table's markup and its height. `most` points fill half of a bar's width."""
    width = (_TABLE - _POINTS - _BAR) / len(table.features)
    right = _TABLE - _BAR - _PADDING
    heading, y = _cells(table.features, width, 0, bold=True)
    parts = [svg_rect(0, 0, _TABLE, y, tint(LINE, 0.3)), heading]
    parts.append(svg_text(right, _LEADING + 2, "Points", _SIZE, INK, ' text-anchor="end"', bold=True))
    parts.append(svg_text(_TABLE - _PADDING, _LEADING + 2, f"table {table.tree + 1}", 9.5, MUTED, ' text-anchor="end"'))
    for row in table.rows:
        cells, height = _cells(row.cells, width, y, bold=False)
        length = abs(row.points) / most * (_BAR / 2 - 2)
        middle = _TABLE - _BAR / 2
        start = middle - length if row.points < 0 else middle
        parts += [
            cells,
            svg_text(right, y + _LEADING + 2, card_points(row.points), _SIZE, INK, ' text-anchor="end"', bold=True),
            svg_rect(start, y + 9, length, 8, ORANGE if row.points < 0 else BLUE),
            svg_rect(0, y + height, _TABLE, 0.5, LINE),
        ]
        y += height
    return "".join(parts), y


def _cells(cells: list[str], width: float, y: int, *, bold: bool) -> tuple[str, int]:
    """The markup of one row's cells, and the row's height."""
    wrapped = [wrapped_to(cell, width - 2 * _PADDING, _SIZE, bold=bold) for cell in cells]
    markup = "".join(
        svg_text(column * width + _PADDING, y + 2 + _LEADING * at, line, _SIZE, INK, bold=bold)
        for column, lines in enumerate(wrapped)
        for at, line in enumerate(lines, 1)
    )
    return markup, _LEADING * max(map(len, wrapped)) + 2 * _PADDING
