"""Small scorecards with arbitrary splits and points, made without the learner."""

from dataclasses import replace

import numpy as np

from tests.core.random_models import random_model
from whytree.core.models.model import Card
from whytree.core.models.points import Points
from whytree.core.models.scorecard import Scorecard
from whytree.core.policy.policy import Decider, Policy


def random_card(seed, favorable=1):
    """On the columns of `random_model`, with a cutoff that refuses about half of its scores."""
    rng = np.random.default_rng(seed)
    groups = np.split(rng.permutation(5), np.sort(rng.choice([1, 2, 3, 4], rng.integers(1, 5), replace=False)))
    models = [random_model(seed, depth=3, features=group).model for group in groups]
    trees = tuple(model.tree for model in models)
    points = [(rng.integers(-12, 13, tree.n_nodes) * tree.is_leaf).tolist() for tree in trees]
    card = Scorecard(models[0].columns, ("bad", "good"), favorable, trees, Card(490, points, Points()), None)
    card = replace(card, training_rows=np.bincount(card.segments, minlength=card.n_scores))
    middle = np.quantile(card.segments, rng.uniform(0.3, 0.8), method="higher")
    return Decider(card, Policy(favorable, float(card.values[middle, favorable])))
