"""The rule of a node or of some scores: the conditions that its rows meet, in words."""

from collections.abc import Collection

from whytree.core.analysis.explain.conditions import rule_condition
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.results import (
    Condition,
)
from whytree.core.models.model import Model


class NodeRules:
    """Words the rules of one model's nodes."""

    def __init__(self, model: Model, phrases: Phrases) -> None:
        self._model = model
        self._phrases = phrases

    def rule(self, node: int, tree: int = 0, *, complete: bool = False) -> list[Condition]:
        """One condition for each feature tested on the way to `node`.

        With `complete`, the text is also true of rows that arrive flagged for review. The other fields always are.
        """
        return self.conditions(tree, node, range(len(self._model.columns)) if complete else ())

    def rule_text(self, node: int, tree: int = 0, *, complete: bool = False) -> str:
        """The conditions of `rule`, as one text."""
        wording = self._phrases.wording
        texts = [condition.text for condition in self.rule(node, tree, complete=complete)]
        return wording.rule_separator.join(texts) or wording.empty_rule

    def segments_text(self, lowest: int, highest: int, *, complete: bool = False) -> str:
        """What the rows of some segments of one band share: their leaf's rule, or their range of scores."""
        wording = self._phrases.wording
        low = self._model.score_at(lowest)
        high = self._model.score_at(highest)
        if low is None:
            return self.rule_text(lowest, complete=complete)
        phrase = low if low == high else wording.from_to.format(low=low, high=high)
        return wording.condition.format(name=wording.score, phrase=phrase)

    def conditions(self, tree: int, node: int, complete_for: Collection[int]) -> list[Condition]:
        """As `rule`, with a text that is complete for only some features."""
        nodes = self._model.trees[tree]
        columns = self._model.columns
        trained = nodes.region(node, trained=True)
        return [
            rule_condition(self._phrases, columns[feature], allowed, trained[feature], complete=feature in complete_for)
            for feature, allowed in nodes.region(node).items()
        ]
