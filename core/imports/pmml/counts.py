"""What a file's record counts mean. Tools disagree, and some write counts that are of no rows."""

import math
from collections.abc import Sequence

from whytree.core.imports.pmml.nodes import ROUNDING, FileNode, shares_of


def counts_real_rows(file_nodes: Sequence[FileNode]) -> bool:
    """Whether every leaf is counted in rows. Some tools write each leaf's shares, or percentages, in their place."""
    leaves = [file_node for file_node in file_nodes if not file_node.children]
    if not all(leaf.states_rows for leaf in leaves):
        return False
    rows = [leaf.rows for leaf in leaves if leaf.rows]
    are_shares = sum(rows) <= len(rows) * (1 + ROUNDING)
    has_fractions = any(count % 1 for leaf in leaves for count in leaf.counts.values())
    are_percentages = has_fractions and all(math.isclose(each, 100, rel_tol=ROUNDING) for each in rows)
    return not (are_shares or are_percentages)


def add_leaves_for_the_rest(file_nodes: Sequence[FileNode], *, is_compacted: bool) -> None:
    """Give a leaf of their own to the rows that stop at a split, in a file that answers them with that split's score.

    Usually a split counts all the rows that pass through it. In a compacted tree, as sklearn2pmml writes, a split has
    swallowed a leaf, and has that leaf's figures. A split with fewer rows than its children gives this away.
    """
    splits = [
        file_node for file_node in file_nodes if file_node.children and file_node.rows and file_node.score is not None
    ]
    is_compacted |= any(split.rows < (1 - ROUNDING) * _rows_below(split) for split in splits)
    for split in splits:
        rest = FileNode(
            score=split.score,
            rows=split.rows,
            counts=split.counts,
            probabilities=split.probabilities,
            confidences=split.confidences,
        )
        if is_compacted:
            split.rows = 0.0
            split.counts = {}
        elif all(child.rows or not child.children for child in split.children):
            rest.rows -= _rows_below(split)
            rest.counts = {
                label: max(count - sum(child.counts.get(label, 0.0) for child in split.children), 0.0)
                for label, count in split.counts.items()
            }
        else:
            continue
        if rest.rows >= 0.5:
            split.children.append(rest)


def _rows_below(split: FileNode) -> float:
    return sum(child.rows for child in split.children)


def prefer_confidences(file_nodes: Sequence[FileNode]) -> bool:
    """Make confidences the probabilities if they are a distribution that the counts do not give, and say if they were.

    R writes a tree with priors so: its counts are of the rows, and its confidences are what it predicts.
    """
    distributions = [
        file_node
        for file_node in file_nodes
        if not file_node.states_probabilities and math.isclose(sum(file_node.confidences.values()), 1, abs_tol=ROUNDING)
    ]
    differences = (
        abs(confidence - file_node.probabilities.get(label, 0.0))
        for file_node in distributions
        for label, confidence in file_node.confidences.items()
    )
    if max(differences, default=0.0) <= ROUNDING:
        return False
    for file_node in distributions:
        file_node.probabilities = shares_of(file_node.confidences)
    return True
