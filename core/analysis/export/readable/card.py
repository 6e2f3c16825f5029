"""A scorecard as a person reads it: one small table for each tree, with the points of each row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from whytree.core.analysis.explain.conditions import rule_condition
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.wording import Wording
from whytree.core.analysis.export.readable.captions import printable, rule_in_short
from whytree.core.analysis.export.readable.policy_text import field_lines, grade_lines
from whytree.core.models.regions import Constraint, Interval
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column, label_key
from whytree.core.schema.reading import Reading

ANY = "any"
_ALSO_MISSING = " †"
# A row names every value that it takes, under a heading that names the feature.
_WORDING = Wording(condition="{phrase}", most_listed=100, unseen="any other", from_to="{low} to {high}")


@dataclass(frozen=True)
class CardRow:
    """One row of a scorecard's table, which is a leaf of that table's tree."""

    leaf: int
    cells: list[str]  # by feature of its table, the values that belong
    points: int
    samples: int
    favorable_rate: float  # of its training rows


@dataclass(frozen=True)
class CardTable:
    """One tree of a scorecard, as a table. Every applicant belongs in exactly one row."""

    tree: int
    features: list[str]
    rows: list[CardRow]


@dataclass(frozen=True)
class PrintedCard:
    """A whole scorecard, ready to print. Every text is one line of printable characters."""

    base_points: int
    tables: list[CardTable]
    instructions: list[str]

    @property
    def most_points(self) -> int:
        """The most points that any row gives or takes, and at least 1: the scale of a bar."""
        return max([1, *(abs(row.points) for table in self.tables for row in table.rows)])


def printed_card(
    decider: Decider,
    feature_info: Mapping[str, FeatureInfo] | None = None,
    readings: Mapping[str, Reading] | None = None,
) -> PrintedCard:
    """A scorecard's tables, and the instructions with which a person could apply it by hand.

    `readings` say which columns are declared inputs.
    """
    model = decider.model
    assert model.card is not None
    phrases = Phrases(_WORDING, feature_info or {})
    tables = [_table(decider, at, phrases) for at, tree in enumerate(model.trees) if not tree[0].is_leaf]
    instructions = field_lines(decider, readings or {}, feature_info)
    instructions += map(printable, _instructions(decider, tables))
    return PrintedCard(model.card.base_points, tables, instructions)


def _table(decider: Decider, at: int, phrases: Phrases) -> CardTable:
    model = decider.model
    assert model.card is not None and decider.favorable is not None
    tree = model.trees[at]
    columns = {feature: model.columns[feature] for feature in tree.tested if feature >= 0}
    rows = []
    for leaf in tree.leaf_sets.leaves:
        region = tree.region(leaf)
        trained = tree.region(leaf, trained=True)
        cells = [
            printable(_cell(phrases, column, region[feature], trained[feature])) if feature in region else ANY
            for feature, column in columns.items()
        ]
        favorable_rate = tree[leaf].counts[decider.favorable] / tree[leaf].samples
        rows.append(CardRow(leaf, cells, model.card.points[at][leaf], tree[leaf].samples, favorable_rate))
    rows.sort(key=lambda row: row.cells[0] == _WORDING.missing)
    return CardTable(at, [printable(phrases.name(column)) for column in columns.values()], rows)


def _instructions(decider: Decider, tables: list[CardTable]) -> Iterator[str]:
    model = decider.model
    assert model.card is not None and decider.favorable is not None
    good = label_key(model.classes[decider.favorable])
    bad = label_key(model.classes[decider.unfavorable])
    scale = model.card.scale
    yield f"Start from {model.card.base_points} points, and add those of the applicant's row in each table."
    yield f"A score of {decider.cutoff_score} or more is favorable (“{good}”), and a lower one is not (“{bad}”)."
    if decider.refer_score is not None:
        yield f"A score from {decider.refer_score} to under {decider.cutoff_score} is referred to a person."
    for rule in decider.policy.rules:
        yield f"Whatever the score, {rule_in_short(rule)} (“{rule.name}”)."
    yield from grade_lines(decider)
    yield (
        f"A score of {scale.base:g} stands for odds of {scale.odds:g} to 1 in favor, "
        f"and every {scale.pdo:g} more double them."
    )
    if any(model.columns[feature].whole for feature in model.used_features):
        yield "Where a table lists whole numbers, round a fraction up to find its row."
    if any(cell.endswith(_ALSO_MISSING) for table in tables for row in table.rows for cell in row.cells):
        yield "† A missing value belongs here too, and calls for review: training had none."


def _cell(phrases: Phrases, column: Column, allowed: Constraint, trained: Constraint) -> str:
    """The words for the values of one feature that belong in a row."""
    if not isinstance(allowed, Interval) or not allowed.has_values:
        return rule_condition(phrases, column, allowed, allowed, complete=True).text
    text = range_text(phrases, column, allowed)
    if trained.missing:
        return _WORDING.or_else.format(phrase=text, other=_WORDING.missing)
    return text + _ALSO_MISSING if allowed.missing else text


def range_text(phrases: Phrases, column: Column, allowed: Interval) -> str:
    """The words for some amounts or codes, as a row of a table has them. Missing values are left aside."""
    text = phrases.values(column, allowed)
    if column.type == "numeric" and column.whole and not (allowed.only or allowed.excluded):
        return _whole_range(phrases, column, allowed) or text
    return text


def _whole_range(phrases: Phrases, column: Column, allowed: Interval) -> str | None:
    """A range of whole numbers as lenders write counts: "2" or "3 to 5"."""
    if not (float(allowed.low).is_integer() and float(allowed.high).is_integer()):
        return None
    low, high = (phrases.amount(column, end) for end in (allowed.low + 1, allowed.high))
    return low if low == high else _WORDING.from_to.format(low=low, high=high)
