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
    """Finds and words the advice that one model gives to those whom it refuses."""

    def __init__(
        self,
        decider: Decider,
        phrases: Phrases,
        permitted: AnyChange | SensibleChange,
        obstacle: Obstacle | None = None,
    ) -> None:
        self._decider = decider
        self._columns = decider.columns
        self._phrases = phrases
        self._permitted = permitted
        self._nearest = nearest_approvals(decider, obstacle)

    def find(self, row: Sequence[float], open_to: OpenLeaves) -> list[RowChange]:
        """The nearest changes, by number of features and then by distance.

        None changes all that an earlier one does.
        """
        changes = self._nearest(open_to, row, self._permitted.held, self._permitted.move)
        return list(islice(changes, self._phrases.wording.most_counterfactuals))

    def worded(self, change: RowChange, values: Sequence[Value]) -> Counterfactual:
        """A change to the applicant's `values`, as the API states it."""
        phrases = self._phrases
        wording = phrases.wording
        changes = {}
        clauses = []
        for feature, encoded in change.values.items():
            column = self._columns[feature]
            changes[column.name] = new = column.decode(encoded)
            template = wording.change_from_missing if values[feature] is None else wording.change
            wanted = phrases.exact_value(column, new)
            old = phrases.value(column, values[feature])
            if old == wanted:  # the change lies in the last digits
                old = phrases.exact_value(column, values[feature])
            clauses.append(template.format(name=phrases.name(column), new=wanted, old=old))
        text = wording.counterfactual.format(changes=phrases.listed(clauses, wording.both))
        prediction = self._decider.prediction_at(change.segment)
        leaf = self._decider.model.leaf_at(change.segment)
        score = self._decider.model.score_at(change.segment)
        return Counterfactual(changes, prediction, text, leaf, change.distance, score)
