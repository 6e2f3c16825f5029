"""What a model rewards in each feature: which way the score goes with it, and whether saying nothing pays.

Every statement is about two possible applicants who differ in that feature alone. It is read from the model, so it
holds for one that was imported or changed by hand as much as for one that was learned.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from whytree.core.analysis.monitoring.drift import DriftBaseline
from whytree.core.analysis.soundness.neighbours import Budget, Cells, Neighbours, OutOfSteps
from whytree.core.analysis.soundness.population import Spread, spread_of
from whytree.core.kit.arrays import Floats
from whytree.core.models.regions import Categories, set_bits
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column
from whytree.core.schema.expectations import is_bad_record
from whytree.core.schema.order import spelled_order
from whytree.core.schema.unstated import is_unstated

Shape: TypeAlias = Literal["flat", "increasing", "decreasing", "peak", "valley", "irregular"]
End: TypeAlias = Literal["low", "high"]

MOST_STEPS = 500_000  # under a second, and enough for a tree of about a thousand leaves
_MOST_LEAVES = 5_000
_THIN_END = 0.1  # of the rows
_ROUNDING = 1e-9


@dataclass(frozen=True)
class UndueReward:
    """An answer that deserves nothing, and yet can score better than the typical one or as well as any other."""

    category: str | None  # such as "unknown" or "in arrears", or None for a missing value
    gain: float  # the most that it adds to the typical answer: points in a scorecard, and otherwise probability
    share: float | None  # of the training rows that gave it
    is_best: bool  # whether no other answer ever scores better


@dataclass(frozen=True)
class Rewards:
    """What a model rewards in one feature. Values are encoded, and a step is named by the value on its lower side.

    A `peak` only rises and then only falls, and a `valley` the reverse. What is `irregular` turns more often, or in
    different places for different applicants. `wrong_end` is an end with under a tenth of the rows that scores better
    against the direction of the rest.
    """

    feature: int
    shape: Shape = "flat"  # as it is for categories with no order
    turns_at: float | None = None  # in a peak or a valley, the last step before the turn
    turned_at: float | None = None  # and the first step after it
    wrong_end: End | None = None
    wrong_at: float | None = None  # the step that parts that end from the rest
    typical: float | None = None
    undue: list[UndueReward] = field(default_factory=list)
    missing_gain: float = 0.0  # of a derived feature, the most that its going missing adds to any value's score


@dataclass(frozen=True)
class RewardCheck:
    """The rewards of each feature that the model uses, the most important first."""

    features: list[Rewards]
    unchecked: list[int]  # the features for which the model was too large to search


def check_rewards(decider: Decider, baseline: DriftBaseline, most_steps: int = MOST_STEPS) -> RewardCheck:
    """Find what a model with a favorable class rewards. `baseline` says how its training rows were spread, if known."""
    model = decider.model
    features = sorted(model.tree_of, key=lambda feature: -model.importances[feature])
    if model.n_leaves > _MOST_LEAVES:
        return RewardCheck([], features)
    budget = Budget(most_steps)
    trees = {at: _TreeCheck(decider, at, budget) for at in set(model.tree_of.values())}
    found = []
    for feature in features:
        spread = spread_of(model.columns[feature], baseline.features[feature]) if baseline.features else None
        try:
            found.append(trees[model.tree_of[feature]].rewards(feature, spread))
        except OutOfSteps:
            break
    return RewardCheck(found, features[len(found) :])


class _TreeCheck:
    """The check of the features of one tree. No other tree tests them, so the others make no difference."""

    def __init__(self, decider: Decider, at: int, budget: Budget) -> None:
        assert decider.favorable is not None
        model = decider.model
        self._decider = decider
        self._tree = model.trees[at]
        self._cells = {
            feature: Cells(model.columns[feature], model.thresholds(feature), _order_of(model.columns[feature]))
            for feature in self._tree.features
        }
        self._neighbours = Neighbours(self._tree, self._cells, budget)
        worth = model.effects(at, decider.favorable)
        if decider.relabelled:  # a leaf that is approved against its probability is still the better one to reach
            worth = worth + decider.approves
        self._worth: list[float] = worth.tolist()
        self._unanswered = set(model.gaps.leaves if model.gaps else ())

    def rewards(self, feature: int, spread: Spread | None) -> Rewards:
        cells = self._cells[feature]
        rises, falls = self._steps(feature)
        shape, before_turn, after_turn = _shape_of(rises, falls)
        shares = _shares_below(cells, spread)
        end, step = (None, None) if shares is None else _wrong_end(rises, falls, shares)
        typical = self._typical(feature, spread)
        return Rewards(
            feature=feature,
            shape=shape,
            turns_at=_value_at(cells, before_turn),
            turned_at=_value_at(cells, after_turn),
            wrong_end=end,
            wrong_at=_value_at(cells, step),
            typical=typical,
            undue=[] if typical is None else list(self._undue_rewards(feature, typical, spread)),
            missing_gain=self._missing_gain(feature) if feature in self._decider.derivation.formulas else 0.0,
        )

    def _missing_gain(self, feature: int) -> float:
        missing = self._cells[feature].missing
        return max(self._gains(feature, ~missing, missing, math.nan), default=0.0)

    def _gain(self, before: int, after: int) -> float:
        """What moving between two leaves adds. A leaf with no prediction is always referred, and gives nothing."""
        if before in self._unanswered or after in self._unanswered:
            return 0.0
        gain = self._worth[after] - self._worth[before]
        return gain if abs(gain) > _ROUNDING else 0.0

    def _steps(self, feature: int) -> tuple[list[int], list[int]]:
        """The ordered cells from which someone's score rises to the next, and those from which someone's falls."""
        ordered = self._cells[feature].ordered
        cells_at = self._neighbours.cells_at

        def step_up(before: int, after: int) -> int:
            return before & (after & ordered) >> 1

        rises = falls = 0
        for before, after in self._neighbours.pairs(feature, step_up):
            steps = step_up(cells_at(before, feature), cells_at(after, feature))
            gain = self._gain(before, after)
            rises |= steps * (gain > 0)
            falls |= steps * (gain < 0)
        return list(set_bits(rises)), list(set_bits(falls))

    def _typical(self, feature: int, spread: Spread | None) -> float | None:
        """The typical value. With no record of the rows, it is one that takes the largest branch of the first split."""
        column = self._cells[feature].column
        if column.typical is not None:
            return column.typical
        if spread is not None:
            return spread.typical
        tree = self._tree
        first_split = tree[tree.splits_on(feature)[0]]
        for child in sorted(first_split.children, key=lambda child: -tree[child].samples):
            edge = tree.trained_edge(child)
            if isinstance(edge, Categories):
                if edge.bits:
                    return float(edge.positions[0])
            elif edge.has_amounts and edge.high < math.inf:
                return edge.high
            elif edge.has_amounts:
                return math.floor(edge.low) + 1.0 if edge.low > -math.inf else 0.0
        return None

    def _undue_rewards(self, feature: int, typical: float, spread: Spread | None) -> Iterator[UndueReward]:
        cells = self._cells[feature]
        column = cells.column
        gaps = self._decider.model.gaps
        answers = [at for category, at in column.positions.items() if is_unstated(category) or is_bad_record(category)]
        if not (gaps and feature in gaps.required):
            answers.insert(0, math.nan)
        for answer in answers:
            if any(bound.holds_for_all_with(feature, answer) for bound in self._decider.rules):
                continue  # everyone who gives it is referred or declined
            own = cells.missing if math.isnan(answer) else cells.of_value(answer)
            gain = max(self._gains(feature, cells.of_value(typical), own, answer), default=0.0)
            is_best = all(self._gain(*pair) <= 0 for pair in self._moves(feature, own, ~own))
            if gain or (is_best and any(self._gains(feature, ~own, own, answer))):
                category = None if math.isnan(answer) else column.categories[int(answer)]
                yield UndueReward(category, gain, spread.share_of(answer) if spread else None, is_best)

    def _gains(self, feature: int, start: int, end: int, answer: float) -> Iterator[float]:
        """What those gain who change from some cells to the one of `answer`, if they gain and are not referred."""
        for before, after in self._moves(feature, start, end):
            if (gain := self._gain(before, after)) > 0 and not self._is_referred(after, feature, answer):
                yield gain

    def _moves(self, feature: int, start: int, end: int) -> Iterator[tuple[int, int]]:
        """The pairs of leaves between which someone moves whose answer changes from some cells to others."""
        return self._neighbours.pairs(feature, lambda before, after: before & start and after & end)

    def _is_referred(self, leaf: int, feature: int, answer: float) -> bool:
        """Whether a split on the way to a leaf never saw this answer. A person then decides, so it wins nothing."""
        trained = self._tree.region(leaf, trained=True)
        return not trained[feature].contains(answer)


def _order_of(column: Column) -> tuple[str, ...]:
    """A column's order, or else the one that its categories spell, which the model may not have been told of."""
    return column.order or (spelled_order(column.name, column.categories) if column.categories else ())


def _shape_of(rises: Sequence[int], falls: Sequence[int]) -> tuple[Shape, int | None, int | None]:
    """The shape that these ascending steps make, and the steps on each side of its turn, if it turns once."""
    if not falls:
        return "increasing" if rises else "flat", None, None
    if not rises:
        return "decreasing", None, None
    is_peak = rises[-1] <= falls[0]
    is_valley = falls[-1] <= rises[0]
    if is_peak == is_valley:
        return "irregular", None, None
    return ("peak", rises[-1], falls[0]) if is_peak else ("valley", falls[-1], rises[0])


def _shares_below(cells: Cells, spread: Spread | None) -> Floats | None:
    """For each step, the share of the rows with an ordered value that lie below it. None if that is not known."""
    if spread is None or not spread.rows.sum():
        return None
    if cells.column.type != "categorical":
        return spread.shares_up_to(list(cells.thresholds))
    shares = np.array([spread.share_of(cells.column.positions[category]) for category in cells.order])
    return shares.cumsum()[:-1] / shares.sum() if shares.sum() else None


def _wrong_end(rises: Sequence[int], falls: Sequence[int], below: Floats) -> tuple[End | None, int | None]:
    """The thin end that scores better against the direction of the rest, if one does, and the step that parts it."""
    is_low = below < _THIN_END - _ROUNDING
    is_high = below > 1 - _THIN_END + _ROUNDING
    low_falls = [step for step in falls if is_low[step]]
    high_rises = [step for step in rises if is_high[step]]
    # Either end may score worse against the direction, so a step of that kind does not count against having one.
    if low_falls and rises and rises[-1] > low_falls[-1] and all(is_low[step] or is_high[step] for step in falls):
        return "low", low_falls[-1]
    if high_rises and falls and falls[0] < high_rises[0] and all(is_low[step] or is_high[step] for step in rises):
        return "high", high_rises[0]
    return None, None


def _value_at(cells: Cells, step: int | None) -> float | None:
    """The encoded value on the lower side of a step."""
    if step is None:
        return None
    return cells.column.positions[cells.order[step]] if cells.order else cells.thresholds[step]
