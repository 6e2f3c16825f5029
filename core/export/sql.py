"""The tree as one SQL CASE expression that gives the prediction."""

import re
from collections.abc import Iterator

import numpy as np

from whytree.core.explain.equation import slopes_of
from whytree.core.explain.paths import prediction_at
from whytree.core.explain.regions import Regions
from whytree.core.export.sql_terms import as_number, chained, identifier, literal, membership, number
from whytree.core.model import Model

# SQLite's parser runs out of stack near 16 nested CASEs, and the query around ours needs some. Below this depth a
# subtree is one flat CASE, with each leaf's whole rule.
_DEEPEST_NESTING = 8


def to_sql(model: Model) -> str:
    if model.tree.is_leaf[0]:
        arms = f"  WHEN 1 = 1 THEN {_result(model, 0)}\nEND"
    else:
        arms = _subtree(model, Regions(model), 0, 0).removeprefix("CASE\n")
    return f"CASE\n{''.join(_absent_columns(model))}{arms}\n"


def _absent_columns(model: Model) -> Iterator[str]:
    """SQLite reads a quoted name that is no column as text, and would decide on that. These arms give NULL instead."""
    tree = model.tree
    used = set(tree.feature[~tree.is_leaf].tolist())
    if tree.slope is not None:
        used.update(np.flatnonzero(tree.slope[tree.leaves].any(axis=0)).tolist())
    for column in (model.columns[feature] for feature in sorted(used)):
        # A column may really hold its own name, as a category or as a number.
        if column.name not in column.categories and not re.fullmatch(r"[-+\d.e :]+", column.name):
            yield f"  WHEN CAST({identifier(column.name)} AS TEXT) = {literal(column.name)} THEN NULL\n"


def _subtree(model: Model, regions: Regions, node: int, nesting: int) -> str:
    tree = model.tree
    if tree.is_leaf[node]:
        return _result(model, node)
    if nesting < _DEEPEST_NESTING:
        # ELSE is the largest branch, which takes whatever the split never saw.
        column, children = model.columns[tree.feature[node]], list(tree.children(node))
        children.append(children.pop(tree.largest_branch[node]))
        arms = [
            (membership(column, regions.edge(child)), _subtree(model, regions, child, nesting + 1))
            for child in children
        ]
    else:
        arms = [
            (
                chained([membership(model.columns[f], allowed) for f, allowed in region.items()], "AND"),
                _result(model, leaf),
            )
            for leaf, region in regions.leaves(node)
        ]
    indent = "  " * nesting
    whens = [f"{indent}  WHEN {test} THEN {result}" for test, result in arms[:-1]]
    return "\n".join(["CASE", *whens, f"{indent}  ELSE {arms[-1][1]}", f"{indent}END"])


def _result(model: Model, leaf: int) -> str:
    terms = [literal(prediction_at(model, leaf))]
    for feature, slope, center in slopes_of(model, leaf):
        terms.append(f"COALESCE({number(slope)} * ({as_number(model.columns[feature])} - {number(center)}), 0)")
    return chained(terms, "+")
