"""The splits that competed at a node, worked out again from the training rows."""

from whytree.core.learn.exact import node_splits, quoted, threshold_gains
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid, suggestion
from whytree.service.populations.rows import version_rows
from whytree.service.registry.exports import check_node
from whytree.service.registry.schemas import NodeSplits
from whytree.service.registry.version import Version


def splits_at(ctx: Context, version: Version, node: int, feature: str | None = None) -> NodeSplits:
    """Each feature's best split of the node's training rows, or one feature's gain at every threshold."""
    check_node(version, node)
    names = [column.name for column in version.model.columns]
    if feature is not None and feature not in names:
        raise Invalid("unknown_feature", f"{feature!r} is not a feature. {suggestion(feature, names)}", "feature")
    data = version_rows(ctx, version).train
    params = version.content.report.params
    model = version.model
    if feature is None:
        splits = node_splits(data, params, model, node)
    else:
        splits = threshold_gains(data, params, model, node, names.index(feature))
    return NodeSplits(node=node, items=quoted(splits, version.model.columns))
