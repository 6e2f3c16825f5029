"""A scorecard as a person reads it: one small table for each tree, with the points of each row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from whytree.core.analysis.explain.conditions import rule_condition
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.wording import Wording
from whytree.core.analysis.export.readable.captions import printable, rule_in_short
from whytree.core.models.regions import Constraint, Interval
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column, label_key

ANY = "any"
_ALSO_MISSING = " †"
# A row names every value that it takes, under a heading that names the feature.
_WORDING = Wording(condition="{phrase}", most_listed=100, unseen="any other", from_to="{low} to {high}")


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

    @property
    def most_points(self) -> int:
        """Given or taken by any row, and at least 1: the scale of a bar."""
        return max([1, *(abs(row.points) for table in self.tables for row in table.rows)])


def signed(points: int) -> str:
    return f"{points:+d}" if points else "0"


def printed_card(decider: Decider, feature_info: Mapping[str, FeatureInfo] | None = None) -> PrintedCard:
    model, phrases = decider.model, Phrases(_WORDING, feature_info or {})
    assert model.card is not None and decider.favorable is not None
    tables = []
    for at, (tree, points) in enumerate(zip(model.trees, model.card.points, strict=True)):
        columns = {feature: model.columns[feature] for feature in tree.tested if feature >= 0}
        rows = []
        for leaf in tree.leaf_sets.leaves if columns else ():
            region, trained, node = tree.region(leaf), tree.region(leaf, trained=True), tree[leaf]
            cells = [
                printable(_cell(phrases, column, region[feature], trained[feature])) if feature in region else ANY
                for feature, column in columns.items()
            ]
            rows.append(Row(leaf, cells, points[leaf], node.samples, node.counts[decider.favorable] / node.samples))
        rows.sort(key=lambda row: row.cells[0] == _WORDING.missing)
        if rows:
            tables.append(Table(at, [printable(phrases.name(column)) for column in columns.values()], rows))
    good, bad = (label_key(model.classes[at]) for at in (decider.favorable, decider.unfavorable))
    scale = model.card.scale
    instructions = [
        f"Start from {model.card.base_points} points, and add those of the applicant's row in each table.",
        f"A score of {decider.cutoff_score} or more is favorable (“{good}”), and a lower one is not (“{bad}”).",
        *_policy_lines(decider),
        f"A score of {scale.base:g} stands for odds of {scale.odds:g} to 1 in favor, "
        f"and every {scale.pdo:g} more double them.",
    ]
    if any(model.columns[feature].whole for feature in model.used_features):
        instructions.append("Where a table lists whole numbers, round a fraction up to find its row.")
    if any(cell.endswith(_ALSO_MISSING) for table in tables for row in table.rows for cell in row.cells):
        instructions.append("† A missing value belongs here too, and calls for review: training had none.")
    return PrintedCard(model.card.base_points, tables, list(map(printable, instructions)))


def _cell(phrases: Phrases, column: Column, allowed: Constraint, trained: Constraint) -> str:
    if not isinstance(allowed, Interval) or not allowed.has_values:
        return rule_condition(phrases, column, allowed, allowed, complete=True).text
    text = phrases.values(column, allowed)
    if column.type == "numeric" and column.whole and not (allowed.only or allowed.excluded):
        text = _whole_range(phrases, column, allowed) or text
    if trained.missing:
        return _WORDING.or_else.format(phrase=text, other=_WORDING.missing)
    return text + _ALSO_MISSING * allowed.missing


def _whole_range(phrases: Phrases, column: Column, allowed: Interval) -> str | None:
    """As lenders write counts: "2" or "3 to 5"."""
    if not (float(allowed.low).is_integer() and float(allowed.high).is_integer()):
        return None
    low, high = (phrases.amount(column, end) for end in (allowed.low + 1, allowed.high))
    return low if low == high else _WORDING.from_to.format(low=low, high=high)


def _policy_lines(decider: Decider) -> Iterator[str]:
    if decider.refer_score is not None:
        yield f"A score from {decider.refer_score} to under {decider.cutoff_score} is referred to a person."
    for rule in decider.policy.rules:
        yield f"Whatever the score, {rule_in_short(rule)} (“{rule.name}”)."
