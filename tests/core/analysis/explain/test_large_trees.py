import pytest

from tests.core.random_models import chain, fan, method_1
from whytree.core.analysis.explain.advice import Guidance, Latitude
from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.export.nodes import tree_nodes
from whytree.core.analysis.export.readable.dot import to_dot
from whytree.core.analysis.export.readable.svg import to_svg
from whytree.core.analysis.export.readable.text import to_text


@pytest.fixture(scope="module")
def deep():
    return chain(3000)


@pytest.fixture(scope="module")
def wide():
    return fan(3000)


def test_a_path_thousands_of_steps_long_has_one_reason(deep):
    explained = Explainer(deep, guidance=Guidance(latitudes={"x": Latitude(-1, 0, 3000)})).explain([2998])
    assert [factor.feature for factor in explained.adverse_factors] == ["x"]
    assert explained.counterfactuals[0].text == method_1(deep).explain([2998]).counterfactuals[0].text
    assert len(explained.path) == 2999
    assert [condition.text for condition in explained.rule] == ["x is more than 2,997.5 and at most 2,998.5"]
    assert [reason.fact for reason in explained.reasons] == ["x is 2,998"]
    assert [each.changes for each in explained.counterfactuals] == [{"x": 2997}]


def test_a_split_on_thousands_of_categories_is_explained(wide):
    (factor,) = Explainer(wide).explain(["z02998"]).adverse_factors
    assert factor.text == "zip is “z02998”, which we link to a higher risk"
    explained = method_1(wide).explain(["z02998"])
    assert [step.text for step in explained.path] == ["zip is z02998"]
    assert [each.changes for each in explained.counterfactuals] == [{"zip": "z00001"}]


@pytest.mark.parametrize("shape", ["deep", "wide"])
def test_exports_grow_in_step_with_the_tree(shape, request):
    decider = request.getfixturevalue(shape)
    n_nodes, text = decider.model.tree.n_nodes, to_text(decider)
    assert len(tree_nodes(decider)) == n_nodes
    assert text.count("→") == len(decider.model.tree.leaves)
    assert len(text) < 200 * n_nodes
    assert to_dot(decider).count(" -> ") == n_nodes - 1
    assert f'data-node="{n_nodes - 1}"' in to_svg(decider, path=decider.model.tree.path_to(n_nodes - 1))
