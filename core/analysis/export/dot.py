"""The tree in Graphviz's DOT language."""

from collections.abc import Iterable

from whytree.core.analysis.export.captions import Captions
from whytree.core.analysis.export.lettering import branch_lines, clipped, leading_terms
from whytree.core.analysis.export.palette import INK, LINE, Palette
from whytree.core.policy.policy import Decider

_LONGEST_LINE = 120
_CLASSES_SHOWN = 3


def to_dot(decider: Decider) -> str:
    tree, captions, palette = decider.model.trees[0], Captions(decider), Palette(decider)
    look = f'color="{LINE}", fontcolor="{INK}", fontname=Helvetica'
    lines = [
        "digraph tree {",
        "  graph [rankdir=LR, ordering=out, nodesep=0.15, ranksep=0.25];",
        f'  node [shape=box, style="rounded,filled", {look}, fontsize=11];',
        f"  edge [arrowsize=0.6, {look}, fontsize=10];",
    ]
    for node in range(len(tree)):
        is_leaf = tree[node].is_leaf
        title = (
            leading_terms(captions.equation(node) or captions.prediction(node), _LONGEST_LINE - 1)
            if is_leaf
            else captions.feature(node)
        )
        texts = [title, f"#{node} · {captions.rows_by_class(node, _CLASSES_SHOWN)}"]
        if decider.classes:
            texts.append(captions.shares(node, _CLASSES_SHOWN))
        elif not is_leaf:
            texts.append(f"value {captions.prediction(node)}")
        if node in decider.relabelled:
            texts.append("relabelled")
        lines.append(f'  {node} [label={_label(texts)}, fillcolor="{palette.fill(node)}"];')
        for child in tree[node].children:
            lines.append(f"  {node} -> {child} [label={_label(branch_lines(*captions.branch(child)))}];")
    return "\n".join([*lines, "}", ""])


def _label(lines: Iterable[str]) -> str:
    """Graphviz reads backslashes and HTML entities even in a quoted string."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(clipped(line, _LONGEST_LINE).translate(escapes) for line in lines) + '"'
