"""Counterfactuals: the nearest permitted changes that turn an unfavorable decision."""

from collections.abc import Sequence
from itertools import islice

from whytree.core.analysis.explain.advice import AnyChange, SensibleChange
from whytree.core.analysis.explain.approvals import Obstacle, nearest_approvals
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.results import Counterfactual
from whytree.core.models.model import OpenLeaves, RowChange
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Value


class Counterfactuals:
    def __init__(
        self,
        decider: Decider,
        phrases: Phrases,
        permitted: AnyChange | SensibleChange,
        obstacle: Obstacle | None = None,
    ) -> None:
        self._decider, self._columns, self._phrases, self._permitted = decider, decider.columns, phrases, permitted
        self._nearest = nearest_approvals(decider, obstacle)

    def find(self, row: Sequence[float], open_to: OpenLeaves) -> list[RowChange]:
        """Nearest first: by the number of changes, then by distance. None changes all that an earlier one does."""
        changes = self._nearest(open_to, row, self._permitted.held, self._permitted.move)
        return list(islice(changes, self._phrases.wording.most_counterfactuals))

    def worded(self, change: RowChange, values: Sequence[Value]) -> Counterfactual:
        phrases, wording = self._phrases, self._phrases.wording
        changes, clauses = {}, []
        for feature, encoded in change.values.items():
            column = self._columns[feature]
            changes[column.name] = new = column.decode(encoded)
            template = wording.change_from_missing if values[feature] is None else wording.change
            wanted, old = phrases.exact_value(column, new), phrases.value(column, values[feature])
            if old == wanted:  # the change lies in the last digits
                old = phrases.exact_value(column, values[feature])
            clauses.append(template.format(name=phrases.name(column), new=wanted, old=old))
        text = wording.counterfactual.format(changes=phrases.listed(clauses, wording.both))
        prediction = self._decider.prediction_at(change.segment)
        leaf, score = self._decider.model.leaf_at(change.segment), self._decider.model.score_at(change.segment)
        return Counterfactual(changes, prediction, text, leaf, change.distance, score)
