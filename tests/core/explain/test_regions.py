import pytest

from tests.core.explain.random_models import applicants, encode, random_model
from whytree.core.explain.regions import Regions


def holds(region, row):
    return all(allowed.contains(row[feature]) for feature, allowed in region.items())


@pytest.mark.parametrize("seed", range(15))
def test_a_row_lies_in_the_region_of_its_leaf_and_no_other(seed):
    model = random_model(seed)
    regions, X = Regions(model), encode(model, applicants(model, seed, 200))
    by_leaf = dict(regions.leaves())
    assert by_leaf == {leaf: regions.of(leaf) for leaf in model.tree.leaves}
    for row, leaf, flagged in zip(X.tolist(), *model.tree.route(X), strict=True):
        assert [node for node, region in by_leaf.items() if holds(region, row)] == [leaf]
        assert holds(regions.of(leaf, trained=True), row) != flagged
