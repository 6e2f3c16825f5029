"""The forms in which a version's model is written out, and its nodes."""

from collections.abc import Callable
from typing import NamedTuple

from whytree.core.analysis.export.nodes import tree_nodes
from whytree.core.analysis.export.readable.dot import to_dot
from whytree.core.analysis.export.readable.svg import to_svg
from whytree.core.analysis.export.readable.text import to_text
from whytree.core.analysis.export.runnable.onnx import to_onnx
from whytree.core.analysis.export.runnable.pmml import to_pmml
from whytree.core.analysis.export.runnable.sql import to_sql
from whytree.service.kit.errors import Invalid, NotFound
from whytree.service.registry.schemas import JsonNodes, JsonPolicy, JsonScorecard, JsonTree, TreeFormat
from whytree.service.registry.version import Version


class ExportFormat(NamedTuple):
    """One form in which a model can be written. To add one, list it in `FORMATS` and in `schemas.TreeFormat`."""

    write: Callable[[Version], str | bytes]
    media_type: str
    extension: str


def _pmml(version: Version) -> str:
    content = version.content
    return to_pmml(version.decider, content.target, content.feature_info, content.readings)


def _by(export: Callable[..., str | bytes]) -> Callable[[Version], str | bytes]:
    """What writes a version with an export that takes a decider and its readings."""
    return lambda version: export(version.decider, readings=version.content.readings)


FORMATS = {
    "text": ExportFormat(_by(to_text), "text/plain", "txt"),
    "dot": ExportFormat(_by(to_dot), "text/vnd.graphviz", "dot"),
    "svg": ExportFormat(_by(to_svg), "image/svg+xml", "svg"),
    "sql": ExportFormat(_by(to_sql), "text/plain", "sql"),
    "pmml": ExportFormat(_pmml, "application/xml", "pmml"),
    "onnx": ExportFormat(_by(to_onnx), "application/octet-stream", "onnx"),
}


def check_output(format: TreeFormat, output: str | None) -> None:
    """Refuse an `output` for any format but SQL."""
    if output is not None and format != "sql":
        raise Invalid("output_not_sql", "output chooses what SQL gives. Add format=sql, or remove it.", "output")


def written(version: Version, format: TreeFormat, output: str | None) -> str | bytes:
    """A version's model in any format but JSON."""
    return (
        FORMATS[format].write(version) if output is None else to_sql(version.decider, output, version.content.readings)
    )


def as_json(version: Version) -> JsonTree | JsonScorecard:
    """A version's model as the nodes of its trees, with its policy."""
    decider = version.decider
    model = version.model
    method = version.content.wording.method
    trees = [JsonNodes(nodes=tree_nodes(decider, tree, method)) for tree in range(len(model.trees))]
    policy = JsonPolicy(
        inputs=version.content.inputs,
        derived={decider.columns[at].name: formula for at, formula in decider.derivation.formulas.items()},
        cutoff=decider.cutoff,
        refer_from=decider.policy.refer_from,
        refer_score=decider.refer_score,
        rules=list(decider.policy.rules),
        grades=list(decider.grades),
    )
    if model.card is None:
        return JsonTree(nodes=trees[0].nodes, policy=policy)
    return JsonScorecard(
        base_points=model.card.base_points,
        trees=trees,
        points=model.card.scale,
        cutoff_score=decider.cutoff_score,
        policy=policy,
    )


def check_node(version: Version, node: int) -> None:
    """Refuse a node that the version lacks. Only a single tree's nodes can be named by a number alone."""
    if version.model.family != "tree":
        detail = f"This version is a {version.model.family}, whose splits were chosen together. Read it at .../tree."
        raise Invalid("not_a_tree", detail, "node")
    n_nodes = len(version.model.trees[0])
    if not 0 <= node < n_nodes:
        raise NotFound("unknown_node", f"This tree has no node {node}. Its nodes run from 0 to {n_nodes - 1}.", "node")
