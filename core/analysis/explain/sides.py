"""Whether an applicant's value is too high or too low, as the model itself scores the values on each side of it."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from whytree.core.analysis.explain.effects import Case
from whytree.core.models.regions import Constraint, Interval, Region, set_bits
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import UNSEEN, Column

HIGH = 1
LOW = -1
NEITHER = 0
_CACHED = 4096


class Sides:
    """Tells on which side a value errs, for one model.

    `columns` have the orders to go by, and `signs` has each feature's direction, or 0.
    """

    def __init__(self, decider: Decider, columns: Sequence[Column], signs: Sequence[int]) -> None:
        assert decider.favorable is not None
        model = decider.model
        self._model = model
        self._columns = columns
        self._signs = signs
        self._worth = [model.effects(tree, decider.favorable) for tree in range(len(model.trees))]
        self._region = lru_cache(_CACHED)(self._find_region)
        self._by_scores = lru_cache(_CACHED)(self._find_side)

    def of(self, case: Case, feature: int, better: float | None = None) -> int:
        """HIGH, LOW or NEITHER. `better` is a value that would help to bring an approval, if one is known."""
        own = self._place(feature, case.row[feature])
        if math.isnan(own) or feature not in self._model.tree_of:
            return NEITHER
        leaves = -1
        for other in self._model.trees[self._model.tree_of[feature]].features:
            if other != feature:
                leaves &= case.open_to[other]
        side = self._by_scores(feature, leaves, leaves & case.open_to[feature])
        wanted = math.nan if better is None else self._place(feature, better)
        by_change = (own > wanted) - (own < wanted)
        if side is None:  # no other value would score better by itself, so only a direction can vouch for a side
            side = by_change or case.effects.of(feature).losing_side(feature)
            depends_on_others = self._model.card is None or leaves != -1
            return side if depends_on_others and side * self._signs[feature] < 0 else NEITHER
        return side if side * by_change >= 0 and side * self._signs[feature] <= 0 else NEITHER

    def _find_side(self, feature: int, leaves: int, own_leaf: int) -> int | None:
        """The side, by the scores of the `leaves` that differ only in this feature. None if none scores better."""
        position = self._model.tree_of[feature]
        every = self._model.trees[position].leaf_sets.leaves
        profile = sorted(
            (place, self._worth[position].item(every[at]), bool(own_leaf >> at & 1))
            for at in set_bits(leaves & ((1 << len(every)) - 1))
            for place in self._places(feature, self._region(position, every[at]).get(feature))
        )
        scores = [score for _, score, _ in profile]
        own = [at for at, (*_, is_own) in enumerate(profile) if is_own]
        if not own or max(scores) <= scores[own[0]]:
            return None
        side = HIGH if scores.index(max(scores)) < own[0] else LOW
        if self._signs[feature]:
            return side
        # With no direction, it is too high only if no higher value does better than the one before it. Otherwise the
        # applicant is in a dip, and people with far more would be approved.
        onward = scores[own[0] :] if side == HIGH else scores[own[-1] :: -1]
        return side if all(nearer >= further for nearer, further in pairwise(onward)) else NEITHER

    def _find_region(self, tree: int, leaf: int) -> Region:
        return self._model.trees[tree].region(leaf)

    def _place(self, feature: int, encoded: float) -> float:
        """Where a value lies from low to high. NaN if it is missing, a special code, or a category in no order."""
        column = self._columns[feature]
        if column.type != "categorical":
            return math.nan if encoded in column.codes else encoded
        return math.nan if math.isnan(encoded) or encoded == UNSEEN else column.ranks.item(int(encoded))

    def _places(self, feature: int, allowed: Constraint | None) -> list[float]:
        """Where the values of a leaf lie: the top of its amounts, or each of its ordered categories."""
        if allowed is None:
            return []
        if isinstance(allowed, Interval):
            return [allowed.high] if allowed.has_amounts else []
        ranks = self._columns[feature].ranks[allowed.positions].tolist()
        return [rank for rank in ranks if not math.isnan(rank)]
