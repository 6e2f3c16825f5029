import numpy as np
import pytest

from tests import engines
from tests.core.bureau import any_rows, grown, typed
from tests.core.statements import passes
from whytree.core.analysis.export.nodes import tree_nodes
from whytree.core.analysis.export.runnable.sql import to_sql

engine = engines.engine
TREES = pytest.mark.parametrize(("seed", "leaves"), [(0, None), (1, 150)])


@TREES
def test_the_routing_rule_picks_exactly_one_child_of_a_tree_with_codes(seed, leaves):
    decider = grown(seed, leaves).decider
    nodes, X, names = tree_nodes(decider), any_rows(decider.model, 1500), [each.name for each in decider.columns]
    for row, leaf in zip(X, decider.model.apply(X), strict=True):
        node, values = nodes[0], dict(zip(names, typed(decider.model, row), strict=True))
        while node.children:
            value = values[node.feature]
            taken = [
                each for each in node.children if (each.includes_missing if value is None else passes(each, value))
            ]
            if isinstance(value, str):  # only a category can be one that no child lists
                taken = taken or [child for child in node.children if child.includes_unseen]
            (child,) = taken
            node = nodes[child.node]
        assert node.id == leaf


@TREES
def test_a_leafs_region_holds_exactly_the_rows_that_reach_it(seed, leaves):
    model = grown(seed, leaves).decider.model
    X = any_rows(model, 300)
    for leaf in model.segments.tolist():
        region = model.trees[0].region(leaf)
        inside = [all(allowed.contains(row[feature]) for feature, allowed in region.items()) for row in X.tolist()]
        assert np.array_equal(inside, model.apply(X) == leaf)


@TREES
def test_sql_decides_rows_with_codes_alike(engine, seed, leaves):
    decider = grown(seed, leaves).decider
    X, types = any_rows(decider.model, 400), {column.name: column.type for column in decider.columns}
    found = engines.answers(engine, to_sql(decider), types, [typed(decider.model, row) for row in X], engines.TYPES)
    assert found == [decider.classes[position] for position in decider.predict(X)]
