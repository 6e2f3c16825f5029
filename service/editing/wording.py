"""An edit's changes in words, as the version and its validation report list them."""

from collections.abc import Mapping

from whytree.core.kit.numbers import counted
from whytree.core.learn.editing.tables import Table
from whytree.core.learn.editing.trees import Nodes, NodeSplit
from whytree.core.models.model import Model
from whytree.service.reports.findings import listed

_MISSING = {
    "own": "missing values in a row of their own",
    "neutral": "neutral points for missing values",
    "worst": "the worst points for missing values",
}


def table_changes(before: Model, after: Model, tables: Mapping[str, Table | None]) -> list[str]:
    """A sentence for each table that was given, and for what followed from those."""
    used = {before.columns[feature].name for feature in before.used_features}
    changes = [_table_change(name, table, was_used=name in used) for name, table in tables.items()]
    sharing = [[before.columns[feature].name for feature in tree.features] for tree in before.trees]
    parted = [name for names in sharing if not tables.keys().isdisjoint(names) for name in names if name not in tables]
    if parted := [name for name in parted if name in {after.columns[feature].name for feature in after.used_features}]:
        changes.append(f"Left with a table of their own, having shared one: {listed(list(map(repr, parted)))}.")
    apart = sorted((_with_missing_row(after) - _with_missing_row(before)) & used)
    if unasked := [repr(name) for name in apart if not (tables.get(name) or Table()).missing]:
        changes.append(f"Missing values now have a row of their own in {listed(unasked)}.")
    return changes


def _with_missing_row(model: Model) -> set[str]:
    """The features for which a scorecard has a row of missing values alone."""
    regions = (tree.region(leaf, trained=True) for tree in model.trees for leaf in tree.leaves.tolist())
    tests = (test for region in regions for test in region.items())
    return {model.columns[feature].name for feature, allowed in tests if allowed.missing and not allowed.has_values}


def _table_change(name: str, table: Table | None, *, was_used: bool) -> str:
    if table is None:
        return f"Removed the table of {name!r}." if was_used else f"Left {name!r} with no table."
    if table.groups:
        parts = [f"the groups {'; '.join(', '.join(group) for group in table.groups)}"]
    elif table.edges:
        parts = [f"edges at {'; '.join(map(_value, table.edges))}"]
    else:
        parts = ["one band"]
    if table.direction:
        parts.append("no direction" if table.direction == "none" else f"{table.direction} points")
    if table.points is not None:
        parts.append(f"the points {', '.join(f'{each:+d}' for each in table.points)} set by hand")
    if table.missing:
        parts.append(_MISSING[table.missing])
    return f"{'Changed the' if was_used else 'Added a'} table of {name!r}, with {', and '.join(parts)}."


def node_changes(before: Model, nodes: Nodes) -> list[str]:
    """A sentence for each node that was changed."""
    (tree,) = before.trees
    changes = []
    for node, split in nodes.items():
        place = f"node {node}, of {counted(tree[node].samples, 'training row')},"
        was = "was a leaf" if tree[node].is_leaf else f"had split on {before.columns[tree[node].feature].name!r}"
        changes.append(
            f"Made {place} a leaf. It {was}." if split is None else f"Split {place} {_split(split)}. It {was}."
        )
    return changes


def _split(split: NodeSplit) -> str:
    if split.threshold is not None:
        return f"on {split.feature!r} at {_value(split.threshold)}"
    if split.categories is not None:
        return f"on {split.feature!r}, setting apart {listed(list(map(str, split.categories)))}"
    return f"on whether {split.feature!r} is missing"


def _value(threshold: int | float | str) -> str:
    return threshold if isinstance(threshold, str) else f"{threshold:,}"
