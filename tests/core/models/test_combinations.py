"""The quick search for ways to gain points gives just what the knapsack does, ties included."""

import random
from itertools import islice

import pytest

from whytree.core.models.combinations import ways_in_order
from whytree.core.models.effort import Effort
from whytree.core.models.knapsack import Option, Step, knapsack_ways


def random_options(chance, distances):
    """Trees of one or two features, each with options that change some of them."""
    trees = []
    for tree in range(chance.randint(1, 9)):
        one, other = 2 * tree, 2 * tree + 1
        options = []
        for features in chance.sample([[one], [other], [one, other]], chance.choice([1, 1, 2, 3])):
            count = chance.randint(1, 3)
            gains = sorted(chance.sample(range(1, 20), count), reverse=True)
            lengths = sorted(chance.sample(distances, count), reverse=True)
            steps = [Step(gain, far, dict.fromkeys(features, gain)) for gain, far in zip(gains, lengths, strict=True)]
            options.append(Option(sum(1 << at for at in features), len(features), gains[0], steps))
        trees.append(sorted(options, key=lambda option: -option.gain))
    return trees


@pytest.mark.parametrize("n_distances", [4, 10, 1000])
def test_the_ways_and_their_order_are_the_knapsacks(n_distances):
    chance = random.Random(n_distances)
    distances = [at / 10 for at in range(n_distances)]
    for _ in range(150):
        trees = random_options(chance, distances)
        needed = chance.randint(1, 70)
        expected = list(islice(knapsack_ways(trees, needed, Effort()), 6))
        assert list(islice(ways_in_order(trees, needed, Effort()), 6)) == expected
