"""A model in Graphviz's DOT language."""

from collections.abc import Iterable, Iterator, Mapping
from textwrap import wrap

from whytree.core.analysis.export.readable.captions import Captions
from whytree.core.analysis.export.readable.card import printed_card
from whytree.core.analysis.export.readable.lettering import branch_lines, clipped, leading_terms
from whytree.core.analysis.export.readable.palette import BLUE, INK, LINE, ORANGE, PAPER, Palette, tint
from whytree.core.analysis.export.readable.policy_text import tree_notes
from whytree.core.kit.numbers import card_points
from whytree.core.policy.policy import Decider
from whytree.core.schema.reading import Reading

_LONGEST_LINE = 120
_CLASSES_SHOWN = 3


def to_dot(decider: Decider, readings: Mapping[str, Reading] | None = None) -> str:
    """A tree, or each tree of a scorecard, as a graph that runs from left to right under its policy."""
    look = f'color="{LINE}", fontcolor="{INK}", fontname=Helvetica'
    lines = [
        "digraph tree {",
        "  graph [rankdir=LR, ordering=out, nodesep=0.15, ranksep=0.25];",
        f'  node [shape=box, style="rounded,filled", {look}, fontsize=11];',
        f"  edge [arrowsize=0.6, {look}, fontsize=10];",
    ]
    notes = (
        printed_card(decider, readings=readings).instructions
        if decider.model.card
        else tree_notes(decider, readings or {})
    )
    if wrapped := [line for note in notes for line in wrap(note, _LONGEST_LINE, break_on_hyphens=False)]:
        lines.append(f"  graph [label={_label(wrapped)}, labelloc=t, fontname=Helvetica];")
    lines += _card(decider) if decider.model.card else _tree(decider)
    return "\n".join([*lines, "}", ""])


def _tree(decider: Decider) -> Iterator[str]:
    (tree,) = decider.model.trees
    captions = Captions(decider)
    palette = Palette(decider)
    for node in range(len(tree)):
        if tree[node].is_leaf:
            title = leading_terms(captions.equation(node) or captions.prediction(node), _LONGEST_LINE - 1)
        else:
            title = captions.feature(node)
        figures = captions.figures(node, _CLASSES_SHOWN)
        texts = [title, " · ".join([f"#{node}", *figures[:1]]), *figures[1:], *captions.marks(node)]
        yield f'  {node} [label={_label(texts)}, fillcolor="{palette.fill(node)}"];'
        yield from _edges(captions, node, tree[node].children)


def _card(decider: Decider) -> Iterator[str]:
    assert decider.model.card is not None
    for at, (tree, points) in enumerate(zip(decider.model.trees, decider.model.card.points, strict=True)):
        captions = Captions(decider, at)
        for node in range(len(tree)):
            if tree[node].is_leaf:
                title = f"{card_points(points[node])} points"
                fill = tint(ORANGE if points[node] < 0 else BLUE, 0.2)
            else:
                title = captions.feature(node)
                fill = PAPER
            label = _label([title, f"tree {at}, #{node} · {captions.rows(node)}"])
            yield f'  t{at}_{node} [label={label}, fillcolor="{fill}"];'
            yield from _edges(captions, node, tree[node].children, f"t{at}_")


def _edges(captions: Captions, node: int, children: range, prefix: str = "") -> Iterator[str]:
    for child in children:
        yield f"  {prefix}{node} -> {prefix}{child} [label={_label(branch_lines(*captions.branch(child)))}];"


def _label(lines: Iterable[str]) -> str:
    """Some lines as one quoted label. Graphviz reads backslashes and HTML entities even in a quoted string."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(clipped(line, _LONGEST_LINE).translate(escapes) for line in lines) + '"'
