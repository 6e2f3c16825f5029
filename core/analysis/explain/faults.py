"""The features that are at fault in a refusal, by what each cost on the path.

These are a tree's adverse factors. Method 2 finds a scorecard's in this way too, so what it finds must not change.

docs/reference/reasons.md says which are listed. Unless an approval needs it, a value at the better end of its feature's
direction is never a fault. The impact of a feature that the path did not fault is at most the least cost on the path.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cache, lru_cache, partial

from whytree.core.analysis.explain.approvals import nearest_approvals
from whytree.core.analysis.explain.bounds import Bounds
from whytree.core.analysis.explain.effects import Case, Effects
from whytree.core.models.effort import Effort
from whytree.core.models.model import Goal, OpenLeaves, RowChange
from whytree.core.models.regions import Categories, Constraint, set_bits
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import UNSEEN

USUAL_COUNT = 4
LEAST_SHARE = 0.2  # of the costliest feature's loss, for another to be a principal reason too
_LEAST_IMPACT = 1e-6
_MOST_PAIRS = 10_000  # of leaves


class PathFaults:
    """Finds the features that are at fault in one model's refusals. `signs` has each feature's direction, or 0."""

    def __init__(self, decider: Decider, signs: Sequence[int], bounds: Bounds) -> None:
        assert decider.favorable is not None
        self._model = decider.model
        self._scores = decider.model.scores(decider.favorable)
        self._output = decider.favorable
        self._signs = signs
        self._nearest = nearest_approvals(decider, bounds)
        passing = self._scores[decider.model.segments][decider.approves[decider.model.segments]]
        self._pass_mark = float(passing.min(initial=self._scores.max()))
        self._better_than = lru_cache(1024)(self._find_better)

    def least_change(self, case: Case, effort: Effort) -> RowChange | None:
        """The change of the fewest features that would bring approval, whether or not anyone could make it."""
        for signs in (self._signs, [0] * len(self._signs)):
            move = partial(any_move, signs, case.effects.losses)
            if found := next(self._nearest(case.open_to, case.row, (), move, effort), None):
                return found
        return None

    def find(self, case: Case, needed: Mapping[int, float]) -> dict[int, float]:
        """What each feature at fault cost, the most first: those in `needed` and, if the score fails, the costliest.

        `needed` has new values that would bring an approval.
        """
        effects = case.effects
        row = case.row
        open_to = case.open_to
        impacts = {feature: self._impact(feature, effects, row, needed) for feature in needed}
        costs = {} if case.answer.favorable else effects.contributions
        costly = sorted((cost, feature) for feature, cost in costs.items() if cost < 0)
        in_doubt = None
        for cost, feature in costly:
            is_costliest = cost == costly[0][0]
            if not is_costliest and (len(impacts) >= USUAL_COUNT or cost > LEAST_SHARE * costly[0][0]):
                break
            # Having the better end of a direction is no fault, whatever company it put the applicant in.
            is_better_end = effects.of(feature).losing_side(feature) * self._signs[feature] > 0 and not math.isnan(
                row[feature]
            )
            if feature in needed or is_better_end:
                continue
            others = (other for other in open_to if other != feature)
            helps_alone = self._better_than(case.answer.segment).is_reachable(open_to, others)
            if is_costliest or helps_alone:
                impacts[feature] = -cost
                if not helps_alone:
                    in_doubt = feature
        if in_doubt is not None and len(impacts) > 1 and not self._could_help(in_doubt, impacts, open_to):
            del impacts[in_doubt]
        return dict(sorted(impacts.items(), key=lambda pair: (-pair[1], pair[0])))

    def _could_help(self, feature: int, factors: Collection[int], open_to: OpenLeaves) -> bool:
        """Whether another value would score better, given some values of the other factors. True if that takes long."""
        position = self._model.tree_of[feature]
        tree = self._model.trees[position]
        worth = self._model.effects(position, self._output)
        free = [other for other in tree.features if other in factors and other != feature]
        reachable = (1 << len(tree.leaves)) - 1
        for other in tree.features:
            if other not in factors:
                reachable &= open_to[other]
        with_own_value = [tree.leaf_sets.leaves[at] for at in set_bits(reachable & open_to[feature])]
        with_another = [tree.leaf_sets.leaves[at] for at in set_bits(reachable & ~open_to[feature])]
        if len(with_own_value) * len(with_another) > _MOST_PAIRS:
            return True
        region = cache(tree.region)

        def share_the_other_factors(old: int, new: int) -> bool:
            tested_by_both = (at for at in free if at in region(old) and at in region(new))
            return not any((region(old)[at] & region(new)[at]).is_empty for at in tested_by_both)

        better = ((old, new) for old in with_own_value for new in with_another if worth.item(new) > worth.item(old))
        return any(share_the_other_factors(old, new) for old, new in better)

    def _impact(self, feature: int, effects: Effects, row: Sequence[float], changed: Mapping[int, float]) -> float:
        """What a feature cost on the path, or else how far short it would leave the row with the rest put right."""
        if feature in effects.losses:
            net = effects.contributions[feature]
            return -(net if net < 0 else effects.losses[feature])
        rest = [value if at == feature else changed.get(at, value) for at, value in enumerate(row)]
        segment = self._model.segment_of([tree.walk(rest)[0][-1] for tree in self._model.trees])
        least_loss = min((-cost for cost in effects.contributions.values() if cost < 0), default=math.inf)
        return max(min(self._pass_mark - self._scores.item(segment), least_loss), _LEAST_IMPACT)

    def _find_better(self, segment: int) -> Goal:
        return self._model.goal(self._scores > self._scores[segment])


def any_move(
    signs: Sequence[int], losses: Mapping[int, float], feature: int, old: float, wanted: Constraint
) -> tuple[float, float] | None:
    """Some value in `wanted`. The more that a feature cost on the path, the nearer its change counts."""
    distance = 1 / (1 - losses.get(feature, 0.0))
    if not wanted.has_values:
        return (math.nan, distance) if wanted.missing else None
    if isinstance(wanted, Categories):
        return float(wanted.positions[0]) if wanted.bits else UNSEEN, distance
    if wanted.only:
        return min(wanted.only), distance
    new = wanted.high if old > wanted.high or math.isinf(wanted.low) else math.nextafter(wanted.low, math.inf)
    if math.isinf(new) or new in wanted.without:
        new = math.nextafter(0.0 if math.isinf(new) else new, -math.inf)
    return None if signs[feature] * (new - old) < 0 and old not in wanted.without else (new, distance)
