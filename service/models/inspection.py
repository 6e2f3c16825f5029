"""Looking into a version's tree: its formats, and the splits that competed at a node."""

from collections.abc import Callable

from whytree.core.export.dot import to_dot
from whytree.core.export.sql import to_sql
from whytree.core.export.svg import to_svg
from whytree.core.export.text import to_text
from whytree.core.grow import node_splits, quoted, threshold_gains
from whytree.core.model import Model
from whytree.service.context import Context
from whytree.service.errors import Invalid, NotFound, suggestion
from whytree.service.heavy import hand_over
from whytree.service.models.schemas import NodeSplits
from whytree.service.models.version import Version
from whytree.service.training.rows import version_rows

TEXT_FORMATS: dict[str, tuple[Callable[[Model], str], str]] = {
    "text": (to_text, "text/plain"),
    "dot": (to_dot, "text/vnd.graphviz"),
    "svg": (to_svg, "image/svg+xml"),
    "sql": (to_sql, "text/plain"),
}
"""For each format, what writes it and its media type."""


def check_node(version: Version, node: int) -> None:
    n_nodes = version.model.tree.n_nodes
    if not 0 <= node < n_nodes:
        raise NotFound("unknown_node", f"This tree has no node {node}. Its nodes run from 0 to {n_nodes - 1}.", "node")


def splits_at(ctx: Context, version: Version, node: int, feature: str | None = None) -> NodeSplits:
    """Each feature's best split of the node's training rows, or one feature's gain at every threshold."""
    check_node(version, node)
    names = [column.name for column in version.model.columns]
    if feature is not None and feature not in names:
        raise Invalid("unknown_feature", f"{feature!r} is not a feature. {suggestion(feature, names)}", "feature")
    hand_over("page")  # it reads all the training rows
    data, params, tree = version_rows(ctx, version).train, version.content.report.params, version.model.tree
    if feature is None:
        splits = node_splits(data, params, tree, node)
    else:
        splits = threshold_gains(data, params, tree, node, names.index(feature))
    return NodeSplits(node=node, items=quoted(splits, version.model.columns))
