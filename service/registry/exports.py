"""The forms in which a version's model is written out, and its nodes."""

from collections.abc import Callable

from whytree.core.analysis.export.dot import to_dot
from whytree.core.analysis.export.sql import to_sql
from whytree.core.analysis.export.svg import to_svg
from whytree.core.analysis.export.text import to_text
from whytree.core.policy.policy import Decider
from whytree.service.kit.errors import NotFound
from whytree.service.registry.version import Version

TEXT_FORMATS: dict[str, tuple[Callable[[Decider], str], str]] = {
    "text": (to_text, "text/plain"),
    "dot": (to_dot, "text/vnd.graphviz"),
    "svg": (to_svg, "image/svg+xml"),
    "sql": (to_sql, "text/plain"),
}
"""For each format, what writes it and its media type."""


def check_node(version: Version, node: int) -> None:
    n_nodes = len(version.model.trees[0])
    if not 0 <= node < n_nodes:
        raise NotFound("unknown_node", f"This tree has no node {node}. Its nodes run from 0 to {n_nodes - 1}.", "node")
