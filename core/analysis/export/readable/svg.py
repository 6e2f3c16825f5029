"""The tree as a picture, from left to right, so that 64 leaves make a page to scroll down.

It has no style sheet, script or `id`, so any number can be inlined in a page with a strict content security policy.
"""

from collections.abc import Callable, Mapping, Sequence
from html import escape

from whytree.core.analysis.export.readable.captions import Captions, printable
from whytree.core.analysis.export.readable.card_svg import card_svg
from whytree.core.analysis.export.readable.layout import TreeLayout, lay_out
from whytree.core.analysis.export.readable.lettering import (
    branch_lines,
    clipped,
    leading_terms,
    told_apart,
    width_of,
    wrapped_to,
)
from whytree.core.analysis.export.readable.palette import ALERT, INK, LINE, MUTED, PAPER, Palette, tint
from whytree.core.analysis.export.readable.policy_text import tree_notes
from whytree.core.analysis.export.readable.shapes import FONT, svg_rect, svg_text
from whytree.core.kit.numbers import counted
from whytree.core.policy.policy import Decider
from whytree.core.schema.reading import Reading

# In pixels. A node is drawn as a card, and its branches leave an upright line, the trunk.
_TITLE_SIZE = 13
_DETAIL_SIZE = 11
_LABEL_SIZE = 11.5
_ID_SIZE = 9.5
_LABEL_LINE = 13  # from one line of an edge's label to the next
_MARGIN = 16
_PADDING = 9
_GAP = 18
_ROW = 62  # the heights of a row of the drawing, a card, and a card's bar
_CARD = 46
_BAR = 4
_TRUNK = 18  # from a card's side to its trunk
_BEND = 7  # the radius of a branch's corner
_LEGEND_ROW = 20
_LEGEND_WIDTH = 720
# In characters.
_LONGEST_NAME = 36
_LONGEST_EQUATION = 80
_LONGEST_TOOLTIP = 600

_CLASSES_IN_LEGEND = 10


def to_svg(
    decider: Decider,
    *,
    root: int = 0,
    max_nodes: int = 1023,
    path: Sequence[int] = (),
    marks: Mapping[int, str] | None = None,
    link: Callable[[int], str] | None = None,
    legend: bool = True,
    readings: Mapping[str, Reading] | None = None,
) -> str:
    """A picture of the subtree under `root`, with what passes `max_nodes` folded away.

    The nodes of `path` are lit, and those of `marks` get a note; both are always drawn. `link` gives a node's address.
    Each node, with the edge that leads to it, is a <g> with `data-node` and, but for the root, `data-parent`. A note of
    what is folded away has only `data-parent`. `data-y`, `data-trunk` and `data-left` let a script move them.

    The `legend` also states the policy, and `readings` say which columns are declared inputs.
    A scorecard is drawn whole, as its tables.
    """
    if decider.model.card:
        return card_svg(decider, readings or {})
    marks = marks or {}
    layout = lay_out(decider.model.trees[0], root, max_nodes, [*path, *marks])
    notes = tree_notes(decider, readings or {}) if legend else None
    return _Drawing(decider, layout, set(path), marks, link, notes).svg()


def legend_entries(decider: Decider) -> list[tuple[str, str]]:
    """What each colour means."""
    palette = Palette(decider)
    names = _class_names(Captions(decider))
    if decider.favorable is not None:
        names[decider.favorable] += " (favorable)"
    entries = [(names[position], colour) for position, colour in palette.of_class.items()]
    if not entries:
        return [("Predicted value: a longer bar is higher", palette.colour(0))]
    if (rest := len(entries) - _CLASSES_IN_LEGEND) > 0:
        entries[_CLASSES_IN_LEGEND:] = [(f"and {rest:,} more, in the same colours", LINE)]
    return entries


def _class_names(captions: Captions) -> list[str]:
    return told_apart([captions.named_class(position) for position in range(len(captions.classes))], _LONGEST_NAME)


class _Drawing:
    """One picture of a tree: where each card stands, and its markup."""

    def __init__(
        self,
        decider: Decider,
        layout: TreeLayout,
        lit: set[int],
        marks: Mapping[int, str],
        link: Callable[[int], str] | None,
        notes: Sequence[str] | None,  # those of the legend, or None for no legend
    ) -> None:
        self.decider = decider
        self.tree = decider.model.trees[0]
        self.layout = layout
        self.root = layout.order[0]
        self.lit = lit
        self.link = link
        self.marks = {node: clipped(printable(text), 2 * _LONGEST_NAME) for node, text in marks.items()}
        self.captions = Captions(decider)
        self.palette = Palette(decider)
        self.features = told_apart([printable(column.name) for column in decider.columns], _LONGEST_NAME)
        self.classes = _class_names(self.captions)
        self.leaves_under = self.tree.leaves_under
        self.legend, self.right, self.top = ("", 0.0, _MARGIN / 2) if notes is None else self._legend(notes)
        self.widths = {node: self._card_width(node) for node in self.layout.order}
        self.labels = {node: self._label_lines(node) for node in self.layout.order[1:]}
        self.left: dict[int, float] = {self.root: _MARGIN}
        for node in self.layout.order:
            children = self.layout.children[node]
            lines = [(line, child in self.lit) for child in children for line in self.labels[child]]
            label = max((width_of(line, _LABEL_SIZE, bold=bold) for line, bold in lines), default=0)
            left = max(self._trunk(node) + _BEND + max(label, 12) + 10, self._end(node) + _GAP)
            self.left |= dict.fromkeys(children, round(left))

    def svg(self) -> str:
        # The lit path comes last, over the uprights that it shares with its siblings.
        groups = [self._node(node) for node in sorted(self.layout.order, key=self.lit.__contains__)]
        self.right = max(self.right, *(self._end(node) for node in self.layout.order))
        width = round(self.right + _MARGIN)
        height = round(self.top + self.layout.n_rows * _ROW + _MARGIN / 2)
        title = f"Decision tree with {counted(int(self.leaves_under[self.root]), 'leaf', 'leaves')}"
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
                f'height="{height}" font-family="{FONT}" role="{"group" if self.link else "img"}" '
                f'aria-label="{title}" data-row="{_ROW}">',
                f'<rect width="{width}" height="{height}" fill="{PAPER}"/>',
                self.legend,
                *groups,
                "</svg>\n",
            ]
        )

    def _middle(self, row: float) -> float:
        return round(self.top + (row + 0.5) * _ROW, 1)

    def _forks(self, node: int) -> bool:
        """Whether two branches leave the card by its top and bottom, which makes the drawing a third narrower."""
        return len(self.layout.children[node]) == len(self.tree[node].children) == 2

    def _end(self, node: int) -> float:
        """The right edge of the card, or of the mark beside it."""
        mark = _GAP + width_of(self.marks[node], _DETAIL_SIZE, bold=True) + 14 if self.marks.get(node) else 0
        return round(self.left[node] + self.widths[node] + mark)

    def _trunk(self, node: int) -> float:
        return _TRUNK + (self.left[node] if self._forks(node) else self._end(node))

    def _label_lines(self, node: int) -> list[str]:
        return branch_lines(*self.captions.branch(node), most_characters=30, most_lines=2)

    def _texts(self, node: int) -> tuple[str, str]:
        """A card's title and the line under it."""
        captions = self.captions
        is_leaf = self.tree[node].is_leaf
        title = captions.prediction(node) if is_leaf else self.features[self.tree[node].feature]
        if not captions.has_answer(node):
            return title, ""
        details = [captions.rows(node)] if captions.has_rows else []
        if self.decider.classes:
            # With two classes every card gives the same one's share, so that figures can be compared along a path.
            shown = self.palette.order[0] if len(self.decider.classes) == 2 else int(self.decider.decisions[node])
            title = self.classes[self.decider.decisions[node]] if is_leaf else title
            share = f"{captions.share(node, shown)} {self.classes[shown]}"
            details.append(f"est. {share}" if captions.estimated else share)
        elif not is_leaf:
            details.append(captions.prediction(node))
        elif equation := captions.equation(node):
            title = leading_terms(equation.partition(" = ")[2], _LONGEST_EQUATION)
            details.append(f"{captions.prediction(node)} on average")
        details += captions.marks(node)
        return title, " · ".join(details)

    def _card_width(self, node: int) -> int:
        title, details = self._texts(node)
        first = width_of(title, _TITLE_SIZE, bold=True) + 10 + width_of(f"#{node}", _ID_SIZE)
        return round(max(first, width_of(details, _DETAIL_SIZE), 84) + 2 * _PADDING)

    def _node(self, node: int) -> str:
        row = self.layout.row[node]
        attributes = f'data-node="{node}" data-y="{self._middle(row)}"'
        parts = []
        if node != self.root:
            parent = self.tree[node].parent
            attributes += self._joint(parent, self.left[node])
            parts += [self._edge(parent, row, self.left[node], node in self.lit), self._label(node, parent)]
        if node in self.lit:
            attributes += ' data-on-path="true"'
        if node in self.marks:
            attributes += ' data-marked="true"'
        attributes += f' data-rows="{self.tree[node].samples}" data-leaves="{self.leaves_under[node]}"'
        card = f"<title>{escape(self._tooltip(node))}</title>{self._card(node)}"
        parts.append(self._linked(node, card))
        if len(self.layout.children[node]) < len(self.tree[node].children):
            return f'<g {attributes} data-folded="true">{"".join(parts)}</g>{self._fold_note(node)}'
        return f"<g {attributes}>{''.join(parts)}</g>"

    def _linked(self, node: int, markup: str) -> str:
        return f'<a href="{escape(self.link(node))}">{markup}</a>' if self.link else f"<g>{markup}</g>"

    def _joint(self, parent: int, left: float) -> str:
        return f' data-parent="{parent}" data-trunk="{self._trunk(parent)}" data-left="{left}"'

    def _edge(self, parent: int, row: float, end: float, lit: bool) -> str:
        trunk = self._trunk(parent)
        start = self._middle(self.layout.row[parent])
        level = self._middle(row)
        down = 1 if level > start else -1
        course = f"M{trunk} {start + down * _CARD / 2}" if self._forks(parent) else f"M{trunk - _TRUNK} {start}H{trunk}"
        bend = min(_BEND, abs(level - start))
        course += f"V{level - down * bend:.1f}Q{trunk} {level} {trunk + bend} {level}H{end}"
        stroke = f'stroke="{INK}" stroke-width="2.5"' if lit else f'stroke="{LINE}" stroke-width="1.25"'
        return f'<path d="{course}" fill="none" stroke-linejoin="round" {stroke}/>'

    def _label(self, node: int, parent: int) -> str:
        """An edge's label: over the edge, or under a fork's lower one, to keep clear of the card between them."""
        lines = self.labels[node]
        level = self._middle(self.layout.row[node])
        below = self._forks(parent) and node != self.tree[parent].children[0]
        first = level + (_LABEL_LINE + 0.5 if below else -5 - _LABEL_LINE * (len(lines) - 1))
        return "".join(
            svg_text(
                self._trunk(parent) + _BEND, first + _LABEL_LINE * at, line, _LABEL_SIZE, INK, bold=node in self.lit
            )
            for at, line in enumerate(lines)
        )

    def _card(self, node: int) -> str:
        x = self.left[node]
        y = self._middle(self.layout.row[node]) - _CARD / 2
        width = self.widths[node]
        title, details = self._texts(node)
        colour = tint(self.palette.colour(node), 0.75) if self.tree[node].is_leaf else LINE
        weight = 1.0
        if node in self.lit or node in self.marks:
            colour = INK if node in self.lit else ALERT
            weight = 2.25
        parts = [
            svg_rect(x, y, width, _CARD, self.palette.fill(node), f' rx="6" stroke="{colour}" stroke-width="{weight}"'),
            svg_text(x + _PADDING, y + 18, title, _TITLE_SIZE, INK, bold=True),
            svg_text(x + width - _PADDING + 2, y + 17, f"#{node}", _ID_SIZE, MUTED, ' text-anchor="end"'),
            svg_text(x + _PADDING, y + 32, details, _DETAIL_SIZE, INK if self.tree[node].is_leaf else MUTED),
            self._bar(node, x + _PADDING, y + _CARD - _BAR - 5, width - 2 * _PADDING),
        ]
        if mark := self.marks.get(node):
            start = x + width + _GAP
            middle = y + _CARD / 2
            parts.append(svg_rect(x + width, middle - 1, _GAP, 2, ALERT))
            parts.append(svg_rect(start, middle - 10, self._end(node) - start, 20, ALERT, ' rx="10"'))
            middle_x = (start + self._end(node)) / 2
            parts.append(svg_text(middle_x, middle + 4, mark, _DETAIL_SIZE, PAPER, ' text-anchor="middle"', bold=True))
        return "".join(parts)

    def _bar(self, node: int, x: float, y: float, width: float) -> str:
        """The classes' shares, or where the node's number lies among the tree's."""
        if not self.captions.has_answer(node):
            return ""
        parts = [svg_rect(x, y, width, _BAR, tint(LINE, 0.45))]
        shares = [(self.palette.level(node), self.palette.colour(node))]
        if self.decider.classes:
            shares = [(float(self.decider.model.values[node, c]), self.palette.of_class[c]) for c in self.palette.order]
        for share, colour in shares:
            if share * width >= 0.25:
                parts.append(svg_rect(x, y, share * width, _BAR, colour))
            x += share * width
        return "".join(parts)

    def _fold_note(self, node: int) -> str:
        row = self.layout.rest_row.get(node, self.layout.row[node])
        x = self._trunk(node) + _BEND + 6
        if drawn := len(self.layout.children[node]):
            note = counted(len(self.tree[node].children) - drawn, "more branch", "more branches")
        else:
            note = f"{self.leaves_under[node]:,} leaves folded"
        self.right = max(self.right, x + 4 + width_of(note, _DETAIL_SIZE))
        text = svg_text(x + 4, self._middle(row) + 4, note, _DETAIL_SIZE, MUTED, ' font-style="italic"')
        edge = self._edge(node, row, x, lit=False)
        return f'<g data-y="{self._middle(row)}"{self._joint(node, x)}>{edge}{self._linked(node, text)}</g>'

    def _tooltip(self, node: int) -> str:
        captions = self.captions
        lines = [f"Node {node}: {captions.condition(node) if node else 'all rows'}"]
        if captions.has_rows:
            lines.append(captions.rows_by_class(node, _CLASSES_IN_LEGEND))
        if self.decider.classes and captions.has_answer(node):
            lines.append(captions.shares(node, _CLASSES_IN_LEGEND))
        if self.tree[node].is_leaf:
            lines.append(captions.equation(node) or f"Predicts {captions.prediction(node)}")
        else:
            lines.append(f"Splits on {captions.feature(node)}")
        return "\n".join(clipped(line, _LONGEST_TOOLTIP) for line in lines)

    def _legend(self, notes: Sequence[str]) -> tuple[str, float, float]:
        """The legend's markup, and its right and lower edges."""
        parts = []
        x = float(_MARGIN)
        y = _MARGIN
        right = 0.0
        for name, colour in legend_entries(self.decider):
            if x > _LEGEND_WIDTH:
                x = _MARGIN
                y += _LEGEND_ROW
            parts += [svg_rect(x, y, 12, 12, colour, ' rx="3"'), svg_text(x + 17, y + 10.5, name, _LABEL_SIZE, INK)]
            x += 17 + width_of(name, _LABEL_SIZE) + 16
            right = max(right, x)
        for line in (line for note in notes for line in wrapped_to(note, _LEGEND_WIDTH, _LABEL_SIZE)):
            y += _LEGEND_ROW
            parts.append(svg_text(_MARGIN, y + 10.5, line, _LABEL_SIZE, INK))
            right = max(right, _MARGIN + width_of(line, _LABEL_SIZE))
        return f'<g data-legend="true">{"".join(parts)}</g>', right, y + 24
