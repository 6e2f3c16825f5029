"""A tree as an indented outline, and a scorecard as its tables."""

from collections import deque
from collections.abc import Mapping

from whytree.core.analysis.export.readable.captions import (
    ESTIMATE_NOTE,
    TYPICAL_NOTE,
    UNCOUNTED_NOTE,
    UNSEEN_NOTE,
    Captions,
)
from whytree.core.analysis.export.readable.card import ANY, printed_card
from whytree.core.analysis.export.readable.policy_text import field_lines, grade_lines, tree_policy_lines
from whytree.core.kit.numbers import card_points, counted
from whytree.core.policy.policy import Decider
from whytree.core.schema.reading import Reading

# Deeper subtrees get sections of their own, or the indentation would grow with the square of the depth.
_LEVELS_A_SECTION = 24
_CLASSES_SHOWN = 8


def to_text(decider: Decider, readings: Mapping[str, Reading] | None = None) -> str:
    """A model and its policy as plain text. `readings` say which columns are declared inputs."""
    if decider.model.card:
        return _card(decider, readings or {})
    sections = {
        "Inputs and derived fields:": field_lines(decider, readings or {}),
        "Policy, whatever the model says:": tree_policy_lines(decider),
        "Grades:": grade_lines(decider),
    }
    parts = [_outline(decider)]
    for heading, lines in sections.items():
        if lines:
            parts.append("\n  ".join([heading, *lines]) + "\n")
    return "\n".join(parts)


def _card(decider: Decider, readings: Mapping[str, Reading]) -> str:
    card = printed_card(decider, readings=readings)
    lines = [*card.instructions, ""]
    for table in card.tables:
        lines.append(f"Table {table.tree + 1}: {', '.join(table.features)}")
        for row in table.rows:
            tests = [f"{name} is {cell}" for name, cell in zip(table.features, row.cells, strict=True) if cell != ANY]
            size = counted(row.samples, "training row")
            lines.append(f"{card_points(row.points):>7}  {'; '.join(tests)}  [{size}]")
        lines.append("")
    return "\n".join(lines)


def _outline(decider: Decider) -> str:
    (tree,) = decider.model.trees
    captions = Captions(decider)
    lines: list[str] = []
    sections = deque([0])
    while sections:
        root = sections.popleft()
        stack = [(root, 0, "", "")]
        while stack:
            node, level, lead, indent = stack.pop()
            if node == root:
                heading = "all rows" if root == 0 else f"node {root}, continued"
            else:
                heading = captions.condition(node)
            lines.append(f"{lead}{heading}{_figures(decider, captions, node)}")
            children = tree[node].children
            if children and level == _LEVELS_A_SECTION:
                lines[-1] += " continued below"
                sections.append(node)
                continue
            for child in reversed(children):
                branch, below = ("└── ", "    ") if child == children[-1] else ("├── ", "│   ")
                stack.append((child, level + 1, indent + branch, indent + below))
        lines.append("")
    notes = [UNSEEN_NOTE if captions.has_rows else UNCOUNTED_NOTE]
    if any(column.typical is not None for column in decider.model.columns):
        notes = [TYPICAL_NOTE]
    if captions.has_rows and captions.estimated:
        notes.insert(0, ESTIMATE_NOTE)
    return "\n".join([*lines, *notes, ""])


def _figures(decider: Decider, captions: Captions, node: int) -> str:
    is_leaf = decider.model.trees[0][node].is_leaf
    figures = [f"node {node}", *captions.figures(node, _CLASSES_SHOWN), *captions.marks(node)]
    outcome = f" → {captions.equation(node) or captions.prediction(node)}" if is_leaf else ""
    return f"{outcome}  [{'; '.join(figures)}]"
