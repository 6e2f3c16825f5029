"""A scorecard as a person reads it: one small table for each tree, with the points of each row."""

from collections.abc import Mapping
from dataclasses import dataclass

from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.wording import Wording
from whytree.core.analysis.export.captions import printable
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import label_key

ANY = "any"
# A row names every value that it takes, under a heading that names the feature.
_WORDING = Wording(condition="{phrase}", most_listed=100, unseen="any other")


@dataclass(frozen=True)
class Row:
    leaf: int
    cells: list[str]  # by feature of its table, the values that belong
    points: int
    samples: int
    favorable_rate: float  # of its training rows


@dataclass(frozen=True)
class Table:
    """Every applicant belongs in exactly one row."""

    tree: int
    features: list[str]
    rows: list[Row]


@dataclass(frozen=True)
class PrintedCard:
    """Every text is one line of printable characters."""

    base_points: int
    tables: list[Table]
    instructions: list[str]


def signed(points: int) -> str:
    return f"{points:+d}" if points else "0"


def printed_card(decider: Decider, feature_info: Mapping[str, FeatureInfo] | None = None) -> PrintedCard:
    model, explainer = decider.model, Explainer(decider, feature_info, wording=_WORDING)
    phrases = Phrases(_WORDING, feature_info or {})
    assert model.card is not None and decider.favorable is not None
    tables = []
    for at, (tree, points) in enumerate(zip(model.trees, model.card.points, strict=True)):
        columns = [model.columns[feature] for feature in dict.fromkeys(tree.tested) if feature >= 0]
        rows = []
        for leaf in tree.leaf_sets.leaves if columns else ():
            texts = {each.feature: printable(each.text) for each in explainer.rule(leaf, at, complete=True)}
            cells, node = [texts.get(column.name, ANY) for column in columns], tree[leaf]
            rows.append(Row(leaf, cells, points[leaf], node.samples, node.counts[decider.favorable] / node.samples))
        if rows:
            tables.append(Table(at, [printable(phrases.name(column)) for column in columns], rows))
    good, bad = (printable(label_key(model.classes[at])) for at in (decider.favorable, 1 - decider.favorable))
    scale = model.card.scale
    instructions = [
        f"Start from {model.card.base_points} points, and add those of the applicant's row in each table.",
        f"A score of {decider.cutoff_score} or more gets “{good}”, and a lower one “{bad}”.",
        f"A score of {scale.base:g} stands for odds of {scale.odds:g} to 1 on “{good}”, "
        f"and every {scale.pdo:g} more double them.",
    ]
    return PrintedCard(model.card.base_points, tables, instructions)
