from dataclasses import asdict

import orjson
import pytest

from tests.core.random_models import applicants, encode, random_model
from tests.core.statements import passes
from whytree.core.analysis.export.nodes import tree_nodes


@pytest.mark.parametrize("seed", range(12))
def test_the_json_alone_routes_any_row(seed):
    decider = random_model(seed)
    nodes, rows = tree_nodes(decider), applicants(decider, seed, 150)
    names = [column.name for column in decider.columns]
    for values, leaf in zip(rows, decider.model.tree.apply(encode(decider, rows)), strict=True):
        node = nodes[0]
        while node.children:
            value = values[names.index(node.feature)]
            taken = [
                child for child in node.children if (child.includes_missing if value is None else passes(child, value))
            ]
            (child,) = taken or [child for child in node.children if child.includes_unseen]
            node = nodes[child.node]
        assert node.id == leaf


@pytest.mark.parametrize("kind", [{}, {"classes": (False, True)}, {"classes": (), "linear": True}])
def test_nodes_are_plain_values_whose_figures_add_up(kind):
    nodes = tree_nodes(random_model(1, **kind))
    assert orjson.loads(orjson.dumps(nodes)) == [asdict(node) for node in nodes]
    for node in nodes:
        assert node.counts is None or sum(node.counts.values()) == node.samples
        assert (node.equation is not None) == ("linear" in kind and not node.children)
        if children := [nodes[child.node] for child in node.children]:
            remaining = sum(child.samples * child.impurity for child in children) / node.samples
            assert node.gain == pytest.approx(node.impurity - remaining)
