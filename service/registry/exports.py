"""The forms in which a version's model is written out, and its nodes."""

from collections.abc import Callable
from typing import NamedTuple

from whytree.core.analysis.export.nodes import tree_nodes
from whytree.core.analysis.export.readable.dot import to_dot
from whytree.core.analysis.export.readable.svg import to_svg
from whytree.core.analysis.export.readable.text import to_text
from whytree.core.analysis.export.runnable.onnx import to_onnx
from whytree.core.analysis.export.runnable.pmml import to_pmml
from whytree.core.analysis.export.runnable.sql import SqlOutput, to_sql
from whytree.service.kit.errors import Invalid, NotFound
from whytree.service.registry.schemas import JsonScorecard, JsonTree, TreeFormat
from whytree.service.registry.version import Version


class ExportFormat(NamedTuple):
    """One form in which a model can be written. To add one, list it in `FORMATS` and in `schemas.TreeFormat`."""

    write: Callable[[Version], str | bytes]
    media_type: str
    extension: str


def _pmml(version: Version) -> str:
    return to_pmml(version.decider, version.content.target, version.content.feature_info)


FORMATS = {
    "text": ExportFormat(lambda version: to_text(version.decider), "text/plain", "txt"),
    "dot": ExportFormat(lambda version: to_dot(version.decider), "text/vnd.graphviz", "dot"),
    "svg": ExportFormat(lambda version: to_svg(version.decider), "image/svg+xml", "svg"),
    "sql": ExportFormat(lambda version: to_sql(version.decider), "text/plain", "sql"),
    "pmml": ExportFormat(_pmml, "application/xml", "pmml"),
    "onnx": ExportFormat(lambda version: to_onnx(version.decider), "application/octet-stream", "onnx"),
}


def check_output(format: TreeFormat, output: SqlOutput | None) -> None:
    """Refuse an `output` for any format but SQL."""
    if output is not None and format != "sql":
        raise Invalid("output_not_sql", "output chooses what SQL gives. Add format=sql, or remove it.", "output")


def written(version: Version, format: TreeFormat, output: SqlOutput | None) -> str | bytes:
    """A version's model in any format but JSON."""
    return FORMATS[format].write(version) if output is None else to_sql(version.decider, output)


def as_json(version: Version) -> JsonTree | JsonScorecard:
    """A version's model as the nodes of its trees."""
    decider = version.decider
    model = version.model
    method = version.content.wording.method
    trees = [JsonTree(nodes=tree_nodes(decider, tree, method)) for tree in range(len(model.trees))]
    if model.card is None:
        return trees[0]
    return JsonScorecard(
        base_points=model.card.base_points, trees=trees, points=model.card.scale, cutoff_score=decider.cutoff_score
    )


def check_node(version: Version, node: int) -> None:
    """Refuse a node that the version lacks. Only a single tree's nodes can be named by a number alone."""
    if version.model.family != "tree":
        detail = f"This version is a {version.model.family}, whose splits were chosen together. Read it at .../tree."
        raise Invalid("not_a_tree", detail, "node")
    n_nodes = len(version.model.trees[0])
    if not 0 <= node < n_nodes:
        raise NotFound("unknown_node", f"This tree has no node {node}. Its nodes run from 0 to {n_nodes - 1}.", "node")
