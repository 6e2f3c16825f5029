"""The short texts that the text, DOT and SVG forms put on nodes and edges."""

import math
from collections.abc import Callable

import numpy as np

from whytree.core.analysis.explain.equation import equation_of
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.wording import Wording
from whytree.core.kit.numbers import counted, whole_percent
from whytree.core.models.regions import Categories
from whytree.core.policy.actions import DECLINE
from whytree.core.policy.policy import Decider
from whytree.core.policy.rules import Rule, RuleCondition
from whytree.core.schema.columns import Column, label_key, plain_number

UNSEEN_NOTE = "A category, or a missing value, that a split never saw in training follows its branch with most rows."
TYPICAL_NOTE = "A category, or a missing value, that a split never saw in training goes the way of a typical value."
UNCOUNTED_NOTE = (
    "The imported file counts no rows, so only its leaves have figures. A value for which a split has no branch"
    " follows the first."
)
ESTIMATE_NOTE = (
    "Rows are counted, and probabilities are estimated. The two differ where rows are weighted, a trend is kept, or "
    "a node of few rows is drawn toward what similar rows show."
)


def printable(text: str) -> str:
    """Line breaks and other control characters as visible escapes, so that a name cannot pass for structure."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def is_estimated(decider: Decider) -> bool:
    """Whether any probability is other than its class's plain share of the node's training rows."""
    model = decider.model
    counts = np.array([node.counts for node in model.trees[0]])
    return bool(model.classes) and not np.allclose(model.values * model.samples[:, None], counts, 1e-9, 1e-6)


class Captions:
    """The captions of one tree's nodes and edges. Each is one line of printable text.

    Of a scorecard's tree, only the splits and the counts of rows have captions.
    """

    def __init__(self, decider: Decider, tree: int = 0) -> None:
        self._decider = decider
        self._tree = decider.model.trees[tree]
        self._phrases = Phrases(Wording(shortest_bounds=True), {})
        self.classes = [printable(label_key(label)) for label in decider.classes]
        self._digits = _digits_to_tell_apart(decider)
        self.estimated = decider.model.card is None and is_estimated(decider)
        self.has_rows = bool(decider.model.samples.any())

    def has_answer(self, node: int) -> bool:
        """Whether a node's prediction is known. A split's is not, unless rows weigh its leaves."""
        return self.has_rows or self._tree[node].is_leaf

    def figures(self, node: int, most_classes: int) -> list[str]:
        """A node's rows, and its classes' shares or a split's value, as far as they are known."""
        figures = [self.rows_by_class(node, most_classes)] if self.has_rows else []
        if self.classes and self.has_answer(node):
            figures.append(self.shares(node, most_classes))
        elif self.has_rows and not self._tree[node].is_leaf:
            figures.append(f"value {self.prediction(node)}")
        return figures

    def feature(self, node: int) -> str:
        return printable(self._column(node).name)

    def prediction(self, node: int) -> str:
        if self.classes:
            return self.classes[self._decider.decisions[node]]
        return self._phrases.rounded(float(self._decider.model.values[node, 0]), self._digits)

    def equation(self, node: int) -> str | None:
        equation = equation_of(self._decider.model, node, self._phrases) if self._tree[node].is_leaf else None
        return printable(equation.text) if equation else None

    def rows(self, node: int) -> str:
        return counted(self._tree[node].samples, "row")

    def marks(self, node: int) -> list[str]:
        """A leaf's grade, and what sets it apart from those that decide by their figures."""
        marks = []
        is_offered = self._decider.grades and self._decider.segment_actions[node] != DECLINE
        if is_offered and self._tree[node].is_leaf and (grade := self._decider.grade_at(node)):
            marks.append(f"grade {printable(grade.name)}")
        if node in self._decider.relabelled:
            marks.append("relabelled")
        if self._decider.unanswered[node]:
            marks.append("for review")
        return marks

    def rows_by_class(self, node: int, most: int) -> str:
        """A node's rows, with the commonest classes' counts unless the probabilities already tell them."""
        if not self.estimated or not any(self._tree[node].counts):
            return self.rows(node)
        counts = np.array(self._tree[node].counts)
        return f"{self.rows(node)}: " + _largest(counts, most, lambda at: f"{counts[at]:,} {self.named_class(at)}")

    def share(self, node: int, position: int) -> str:
        """A node's probability of the class at `position`."""
        share = float(self._decider.model.values[node, position])
        cutoff = self._decider.cutoff
        text = whole_percent(share)
        if cutoff is not None and position == self._decider.favorable and share < cutoff <= round(share, 2):
            text = f"{math.floor(share * 1000) / 10:g}%"  # a refusal must not seem to have reached the cutoff
        return text

    def named_class(self, position: int) -> str:
        """A label that can stand beside a figure, which a bare number cannot."""
        is_number = type(self._decider.classes[position]) in (int, float)
        return f"class {self.classes[position]}" if is_number else self.classes[position]

    def shares(self, node: int, most: int) -> str:
        """The likeliest classes' probabilities."""
        shares = _largest(
            self._decider.model.values[node], most, lambda at: f"{self.share(node, at)} {self.named_class(at)}"
        )
        return f"estimated {shares}" if self.estimated else shares

    def branch(self, child: int) -> tuple[list[str], bool]:
        """The values that training sent to `child`, as alternatives, and whether they are a list of categories."""
        column = self._column(self._tree[child].parent)
        edge = self._tree.trained_edge(child)
        missing = ["missing"] if edge.missing else []
        if not edge.has_values:
            return missing, False
        if isinstance(edge, Categories):
            if edge.unseen and edge.bits.bit_count() == len(column.categories):
                return ["provided", *missing], False
            names = [printable(self._phrases.value(column, column.categories[at])) for at in edge.positions]
            if edge.unseen:
                names.append("any other")
            return missing + names, True
        if edge.only:
            return [f"code {plain_number(code)}" for code in sorted(edge.only)], True
        if edge.without:
            return [f"not code {', '.join(str(plain_number(code)) for code in edge.excluded)}", *missing], False
        if math.isfinite(edge.low):
            return [self._comparison(column, edge.low, ">", "≥"), *missing], False
        if math.isfinite(edge.high):
            return [self._comparison(column, edge.high, "≤", "<"), *missing], False
        return ["provided", *missing], False

    def condition(self, child: int) -> str:
        """The branch in full, with its feature's name."""
        options, is_list = self.branch(child)
        name = self.feature(self._tree[child].parent)
        if is_list and len(options) > 1:
            return f"{name} in {{{', '.join(options)}}}"
        compares = not is_list and bool(options) and options[0].startswith((">", "≤", "≥", "<"))
        return f"{name} {'' if compares else 'is '}{' or '.join(options)}"

    def _comparison(self, column: Column, threshold: float, sign: str, strict_sign: str) -> str:
        if self._phrases.is_strict(column, threshold):
            return f"{strict_sign} {self._phrases.following(column, threshold)}"
        return f"{sign} {self._phrases.threshold(column, threshold)}"

    def _column(self, node: int) -> Column:
        return self._decider.columns[self._tree[node].feature]


def _largest(by_class: np.ndarray, most: int, write: Callable[[int], str]) -> str:
    """The `most` largest classes, each as `write` gives it, and an ellipsis if there are more."""
    order = np.argsort(-by_class, kind="stable")[: np.count_nonzero(by_class)]
    shown = ", ".join(map(write, order[:most]))
    return f"{shown}, …" if len(order) > most else shown


def _digits_to_tell_apart(decider: Decider) -> int:
    """Significant digits for predictions: four, and more where they lie close together, as 1e9 and 1e9 + 1 do."""
    values = decider.model.values[decider.model.segments, 0]
    half_range = float(values.max() / 2 - values.min() / 2)
    if decider.classes or half_range == 0:
        return 4
    size = float(np.abs(values).max())
    return min(17, 4 + max(0, int(math.log10(size / half_range))))


def rule_in_short(rule: Rule) -> str:
    """A policy's rule on one line, as in "decline if age < 18"."""
    text = f"{rule.action} if {' and '.join(map(_condition, rule.when))}"
    return text if rule.overridable else f"{text}, with no override"


def _condition(test: RuleCondition) -> str:
    operator = "is unseen" if test.operator == "unseen" else test.operator.replace("_", " ")
    if test.operand is None:
        return f"{test.feature} {operator}"
    if isinstance(test.operand, list):
        return f"{test.feature} {operator} {{{', '.join(map(label_key, test.operand))}}}"
    return f"{test.feature} {operator} {test.operand}"
