import pytest

from tests.core.random_models import applicants, encode, random_model


def holds(region, row):
    return all(allowed.contains(row[feature]) for feature, allowed in region.items())


@pytest.mark.parametrize("seed", range(15))
def test_a_row_lies_in_the_region_of_its_leaf_and_no_other(seed):
    decider = random_model(seed)
    regions, X = decider.model.trees[0], encode(decider, applicants(decider, seed, 200))
    by_leaf = dict(regions.leaf_regions())
    assert by_leaf == {leaf: regions.region(leaf) for leaf in decider.model.tree.leaves}
    for row, leaf, flagged in zip(X.tolist(), *decider.model.tree.route(X), strict=True):
        assert [node for node, region in by_leaf.items() if holds(region, row)] == [leaf]
        assert holds(regions.region(leaf, trained=True), row) != flagged
