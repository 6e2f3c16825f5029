"""A scorecard as plain lists, for storage, and what of it goes into a fingerprint."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from whytree.core.kit.arrays import Ints
from whytree.core.models.document import TreeDocument, read_tree, require, tree_bytes, write_tree
from whytree.core.models.model import Card
from whytree.core.models.points import Points
from whytree.core.models.scorecard import Scorecard
from whytree.core.models.tree_model import TreeModel
from whytree.core.schema.columns import Column, Label

MOST_NODES = 1024  # over all its trees
_MOST_POINTS = 1_000_000
_MOST_SCORES = 100_000


# A scorecard as it is stored.
@dataclass(frozen=True)
class CardDocument:
    trees: list[TreeDocument]
    points: list[list[int]]  # by tree and node; 0 at a split
    base_points: int
    scale: Points
    samples: list[int]  # the training rows with each score, from the lowest that the card can give


def write_card(model: Scorecard) -> CardDocument:
    """Turn a scorecard into its stored form."""
    trees = [write_tree(TreeModel(model.columns, model.classes, tree)) for tree in model.arrays]
    return CardDocument(trees, model.card.points, model.card.base_points, model.card.scale, model.samples.tolist())


def read_card(
    document: CardDocument, columns: tuple[Column, ...], classes: tuple[Label, ...], favorable: int | None
) -> Scorecard:
    """Turn a stored scorecard back into a model.

    It is checked whole: every proof rests on the trees sharing no feature.
    """
    require(len(classes) == 2 and favorable in (0, 1), "a scorecard needs two classes, one of them favorable")
    require(0 < len(document.trees) == len(document.points), "it needs trees, and points for each")
    require(sum(len(tree.kind) for tree in document.trees) <= MOST_NODES, f"it has over {MOST_NODES:,} nodes")
    trees = tuple(read_tree(tree, columns, classes).tree for tree in document.trees)
    for tree, points in zip(trees, document.points, strict=True):
        require((tree.samples > 0) & (tree.weight > 0), "a node has no training rows")
        require(len(points) == tree.n_nodes, "points should have one entry a node")
        require(max(map(abs, [document.base_points, *points])) <= _MOST_POINTS, "its points are out of range")
        require(np.array(points)[~tree.is_leaf] == 0, "a split has points")
    counted = all(0 <= count < 2**40 for count in document.samples) and any(document.samples)
    require(counted, "its scores have no training rows")
    card = Card(document.base_points, document.points, document.scale)
    model = Scorecard(columns, classes, favorable or 0, trees, card, np.array(document.samples, np.int64))
    require(len(model.tree_of) == sum(len(tree.features) for tree in model.trees), "two trees test one feature")
    require(model.n_scores == len(document.samples) <= _MOST_SCORES, "samples should have one entry a score")
    require(
        model.samples[model.segments].sum() == model.samples.sum(), "training rows have a score that it cannot give"
    )
    return model


def card_bytes(model: Scorecard, decisions: Ints) -> Iterator[bytes]:
    """Yield the bytes that a scorecard's fingerprint covers, which can never change.

    They are what decides: each tree with its points, the scale, and each score's class.
    """
    base_points, by_tree, scale = model.card
    head = ["scorecard", model.favorable, base_points, *map(float, (scale.base, scale.odds, scale.pdo))]
    yield json.dumps(head, separators=(",", ":")).encode()
    for tree, points in zip(model.arrays, by_tree, strict=True):
        pointed = replace(tree, value=np.array(points, np.float64)[:, None])
        yield from tree_bytes(TreeModel(model.columns, model.classes, pointed), np.empty(0, np.int64))
    yield np.asarray(decisions, "<i8").tobytes()
