"""What the log says was decided, as arrays. Nothing here decides again."""

import math
from array import array
from datetime import datetime

import numpy as np

from whytree.core.analysis.fairness.reviews import Recorded
from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.kit.arrays import Floats
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Label, label_key
from whytree.service.ledger.search import Logged

_FIELDS = 7


class Decided:
    """Add every decision first."""

    def __init__(self, decider: Decider) -> None:
        self._decider, self._cells = decider, array("d")
        self._positions = {label_key(label): at for at, label in enumerate(decider.classes)}
        self._lowest = decider.model.score_at(0) or 0

    def add(self, decision: Logged) -> None:
        segment = decision.leaf if decision.score is None else decision.score - self._lowest
        review = math.nan if decision.reviewed_favorable is None else decision.reviewed_favorable
        self._cells.extend((segment or 0, self._encoded(decision.prediction), self._encoded(decision.outcome)))
        self._cells.extend((bool(decision.favorable), decision.action == "refer", review))
        self._cells.append(datetime.fromisoformat(decision.decided_at).timestamp() / 86_400)

    def _encoded(self, label: Label | None) -> float:
        if label is None:
            return math.nan
        return self._positions[label_key(label)] if self._positions else float(label)

    def arrays(self) -> tuple[Observed, Recorded | None, Floats]:
        """The second is None with no favorable label. The last is each decision's time, as an encoded date."""
        segments, predictions, y, favorable, referred, reviews, days = np.frombuffer(self._cells).reshape(-1, _FIELDS).T
        decider = self._decider
        recorded = None if decider.favorable is None else Recorded(favorable == 1, referred == 1, reviews)
        predicted = predictions.astype(np.int32 if decider.classes else np.float64)
        final = None if recorded is None else recorded.final
        return Observed(decider, segments.astype(np.int32), predicted, final, y), recorded, days
