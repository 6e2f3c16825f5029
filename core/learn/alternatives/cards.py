"""Making alternatives to a scorecard. They are scorecards too, so a cutoff alone decides, and only points can move."""

from functools import partial

import numpy as np

from whytree.core.analysis.statistics.metrics import class_table
from whytree.core.kit import portable
from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import Progress, part_of
from whytree.core.learn.alternatives.inputs import GroupedData, Recipe, SearchLimits
from whytree.core.learn.alternatives.labelling import LeafFigures, nearest_cutoff
from whytree.core.learn.alternatives.learner import AlternativeLearner
from whytree.core.learn.alternatives.prices import worth_of_approving
from whytree.core.learn.scorecard.finish import (
    BinnedRows,
    CardLayout,
    calibration_slope,
    fit_leaves,
    grow_layout,
    outcomes,
    to_scorecard,
)
from whytree.core.learn.scorecard.growth import INTERACTIONS, Setting
from whytree.core.models.model import Model
from whytree.core.policy.policy import Decider, Policy

_RIDGE = 6.0
_STRENGTHS = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.5)
_HALVINGS = 4
_SUREST = 1e-4


class CardLearner(AlternativeLearner):
    """Makes alternative scorecards.

    The points are fitted to each row's log odds, shifted by what its likely group makes an approval worth.
    """

    def __init__(
        self, baseline: Model, population: GroupedData, limits: SearchLimits, n_teachers: int, progress: Progress
    ) -> None:
        super().__init__(population, limits, n_teachers, progress)
        assert baseline.card is not None
        self._scale = baseline.card.scale
        self._sample = self._data.take(self._rows)
        interacts = any(len(tree.features) > 1 for tree in baseline.trees)
        interactions = INTERACTIONS if interacts else 0.0
        self._setting = Setting(limits.max_leaves - 1, interactions, _RIDGE, limits.min_samples_leaf)
        self._layouts: dict[float | None, CardLayout] = {}

    def make(self, recipe: Recipe, progress: Progress, earlier: Decider | None = None) -> Decider | None:
        """Make the card with the mildest shift that reaches the target on these rows, or give None if none does."""
        shift = self._shift(recipe.target)
        penalty = recipe.target if recipe.method == "penalized" else None
        if penalty not in self._layouts:
            target = self._chance if penalty is None else self._shifted(shift)
            rows = BinnedRows(self._binned, target, target, self._weight, self._bins, self._features)
            self._layouts[penalty] = grow_layout(rows, self._spread, self._data, self._setting, progress)
        attempt = partial(self._attempt, self._layouts[penalty], recipe.target, part_of(progress, 1.0, 1.0))
        if recipe.target is None:
            return attempt(outcomes(self._sample))
        too_mild = 0.0
        for strength in _STRENGTHS:
            if found := attempt(self._shifted(strength * shift)):
                break
            too_mild = strength
        for _ in range(_HALVINGS if found and strength else 0):
            middle = (too_mild + strength) / 2
            if milder := attempt(self._shifted(middle * shift)):
                found = milder
                strength = middle
            else:
                too_mild = middle
        return found

    def _shift(self, target: float | None) -> Floats:
        """What each row's likely group adds to the worth of approving it, in log odds at the cutoff."""
        rate = self._limits.favorable_rate
        change = worth_of_approving(self._chance, self._membership, self._weight, rate, target) - self._chance
        cutoff = float(np.clip(np.quantile(self._chance, 1 - rate), 0.05, 0.95))
        return (change - np.average(change, weights=self._weight)) / (cutoff * (1 - cutoff))

    def _shifted(self, shift: Floats) -> Floats:
        return portable.expit(portable.logit(self._chance.clip(_SUREST, 1 - _SUREST)) + shift)

    def _attempt(self, layout: CardLayout, parity: float | None, progress: Progress, target: Floats) -> Decider | None:
        """Fit points to `target`, and give the card if it keeps the approval rate and reaches `parity`.

        Whatever set the points, the probabilities are those of the outcome.
        """
        data = self._data
        limits = self._limits
        sampled = layout._replace(reached=[reached[self._rows] for reached in layout.reached])
        values, log_odds = fit_leaves(sampled, self._sample, target, _RIDGE, progress)
        if (slope := calibration_slope(log_odds, outcomes(self._sample), self._weight)) <= 0:
            return None
        model = to_scorecard(layout, [slope * value for value in values], data, self._scale)
        segments = model.apply(data.X, threads=1)
        n_groups = len(limits.groups)
        counts = class_table(self._groups, segments, None, n_groups + 1, model.n_scores)[:n_groups]
        mass = np.bincount(segments, None if data.weight is None else data.weight / data.weight.max(), model.n_scores)
        unordered = np.empty(0, np.intp)
        reach = counts / counts.sum(axis=1, keepdims=True)
        scores = LeafFigures(model.values[:, data.favorable], mass / mass.sum(), reach, (unordered, unordered))
        decider = Decider(model, Policy(data.favorable, nearest_cutoff(scores, limits.favorable_rate)))
        rates = portable.row_dots(reach, decider.approves)
        on_rate = abs(portable.dot(scores.share, decider.approves) - limits.favorable_rate) <= limits.rate_tolerance
        return decider if on_rate and rates.min() >= (parity or 0.0) * rates.max() else None
