"""A model as one SQL CASE expression that gives the prediction."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from whytree.core.analysis.export.sql_terms import as_number, chained, identifier, literal, membership, number
from whytree.core.models.nodes import Nodes
from whytree.core.models.regions import Region
from whytree.core.policy.policy import Decider

# SQLite's parser runs out of stack near 16 nested CASEs, and the query around ours needs some. Below this depth a
# subtree is one flat CASE, with each leaf's whole rule.
_DEEPEST_NESTING = 8


def to_sql(decider: Decider) -> str:
    first = decider.model.trees[0]
    if decider.model.card and decider.favorable is not None:
        good, bad = (literal(decider.classes[at]) for at in (decider.favorable, 1 - decider.favorable))
        arms = f"  WHEN {score_sql(decider)} >= {decider.cutoff_score} THEN {good}\n  ELSE {bad}\nEND"
    elif first[0].is_leaf:
        arms = f"  WHEN 1 = 1 THEN {_result(decider, 0)}\nEND"
    else:
        arms = _subtree(decider, first, partial(_result, decider), 0, 0).removeprefix("CASE\n")
    return f"CASE\n{''.join(_absent_columns(decider))}{''.join(_declining_rules(decider))}{arms}\n"


def score_sql(decider: Decider) -> str:
    """A scorecard's base points, plus one CASE for each tree."""
    model = decider.model
    assert model.card is not None
    terms = [str(model.card.base_points)]
    for tree, points in zip(model.trees, model.card.points, strict=True):
        terms.append(_subtree(decider, tree, list(map(str, points)).__getitem__, 0, 1))
    return f"({chained(terms, '+')})"


def _absent_columns(decider: Decider) -> Iterator[str]:
    """SQLite reads a quoted name that is no column as text, and would decide on that. These arms give NULL instead."""
    for column in (decider.columns[feature] for feature in decider.used_features):
        # A column may really hold its own name, as a category or as a number.
        if column.name not in column.categories and not re.fullmatch(r"[-+\d.e :]+", column.name):
            yield f"  WHEN CAST({identifier(column.name)} AS TEXT) = {literal(column.name)} THEN NULL\n"


def _declining_rules(decider: Decider) -> Iterator[str]:
    for bound in decider.rules:
        if bound.declines:
            yield f"  WHEN {_within(decider, bound.region)} THEN {literal(decider.classes[decider.unfavorable])}\n"


def _within(decider: Decider, region: Region) -> str:
    return chained([membership(decider.columns[feature], allowed) for feature, allowed in region.items()], "AND")


def _subtree(decider: Decider, tree: Nodes, result_of: Callable[[int], str], node: int, nesting: int) -> str:
    if tree[node].is_leaf:
        return result_of(node)
    if nesting < _DEEPEST_NESTING:
        # ELSE is the largest branch, which takes whatever the split never saw.
        column, children = decider.columns[tree[node].feature], list(tree[node].children)
        children.sort(key=lambda child: child == tree[node].largest_child)
        arms = [
            (membership(column, tree.edge(child)), _subtree(decider, tree, result_of, child, nesting + 1))
            for child in children
        ]
    else:
        arms = [(_within(decider, region), result_of(leaf)) for leaf, region in tree.leaf_regions(node)]
    indent = "  " * nesting
    whens = [f"{indent}  WHEN {test} THEN {result}" for test, result in arms[:-1]]
    return "\n".join(["CASE", *whens, f"{indent}  ELSE {arms[-1][1]}", f"{indent}END"])


def _result(decider: Decider, leaf: int) -> str:
    terms = [literal(decider.prediction_at(leaf))]
    for feature, slope, center in decider.model.slopes(leaf):
        terms.append(f"COALESCE({number(slope)} * ({as_number(decider.columns[feature])} - {number(center)}), 0)")
    return chained(terms, "+")
