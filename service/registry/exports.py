"""The forms in which a version's model is written out, and its nodes."""

from collections.abc import Callable

from whytree.core.analysis.export.dot import to_dot
from whytree.core.analysis.export.nodes import tree_nodes
from whytree.core.analysis.export.sql import to_sql
from whytree.core.analysis.export.svg import to_svg
from whytree.core.analysis.export.text import to_text
from whytree.core.policy.policy import Decider
from whytree.service.kit.errors import Invalid, NotFound
from whytree.service.registry.schemas import JsonScorecard, JsonTree
from whytree.service.registry.version import Version

TEXT_FORMATS: dict[str, tuple[Callable[[Decider], str], str]] = {
    "text": (to_text, "text/plain"),
    "dot": (to_dot, "text/vnd.graphviz"),
    "svg": (to_svg, "image/svg+xml"),
    "sql": (to_sql, "text/plain"),
}
"""For each format, what writes it and its media type."""


def as_json(decider: Decider) -> JsonTree | JsonScorecard:
    model = decider.model
    trees = [JsonTree(nodes=tree_nodes(decider, tree)) for tree in range(len(model.trees))]
    if model.card is None:
        return trees[0]
    return JsonScorecard(
        base_points=model.card.base_points, trees=trees, points=model.card.scale, cutoff_score=decider.cutoff_score
    )


def check_node(version: Version, node: int) -> None:
    """Only a single tree's nodes can be named by a number alone."""
    if version.model.family != "tree":
        detail = f"This version is a {version.model.family}, whose splits were chosen together. Read it at .../tree."
        raise Invalid("not_a_tree", detail, "node")
    n_nodes = len(version.model.trees[0])
    if not 0 <= node < n_nodes:
        raise NotFound("unknown_node", f"This tree has no node {node}. Its nodes run from 0 to {n_nodes - 1}.", "node")
