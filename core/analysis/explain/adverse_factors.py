"""Adverse factors: the principal reasons for an unfavorable decision. docs/reasons.md gives the method."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cache, lru_cache, partial

from whytree.core.analysis.explain.advice import SWITCH_DISTANCE, Guidance
from whytree.core.analysis.explain.approvals import nearest_approvals
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.reasons import PathEffects
from whytree.core.analysis.explain.results import AdverseFactor, SegmentAnswer
from whytree.core.models.model import Goal, OpenLeaves, RowChange
from whytree.core.models.regions import Categories, Constraint, Interval, set_bits
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import UNSEEN, Value

_USUAL_COUNT = 4
_LEAST_SHARE = 0.2  # of the costliest feature's loss, for another to be a principal reason too
_LEAST_IMPACT = 1e-6
_MOST_PAIRS = 10_000  # of leaves


class AdverseFactors:
    """Finds and words the principal reasons for one model's refusals."""

    def __init__(self, decider: Decider, phrases: Phrases, info: Mapping[str, FeatureInfo], guidance: Guidance) -> None:
        assert decider.favorable is not None
        self._model = decider.model
        self._phrases = phrases
        self._scores = decider.model.scores(decider.favorable)
        self._output = decider.favorable
        self._info = [info.get(column.name, FeatureInfo()) for column in decider.columns]
        self._signs = [guidance.signs.get(column.name, 0) for column in decider.columns]
        self._neutral = frozenset(guidance.neutral)
        # A tree that was grown as told may take a special code for an amount. The wording still does not.
        self._compared_codes = {name: limits.codes for name, limits in guidance.latitudes.items()}
        self._columns = decider.columns
        self._nearest = nearest_approvals(decider)
        passing = self._scores[decider.model.segments][decider.approves[decider.model.segments]]
        self._pass_mark = float(passing.min(initial=self._scores.max()))
        self._better_than = lru_cache(1024)(self._find_better)
        self._names = [phrases.name(column) for column in decider.columns]

    def least_change(self, row: Sequence[float], open_to: OpenLeaves, effects: PathEffects) -> RowChange | None:
        """The change of the fewest features that would bring approval, whether or not anyone could make it."""
        for signs in (self._signs, [0] * len(self._signs)):
            move = partial(_any_move, signs, effects.losses)
            if found := next(self._nearest(open_to, row, (), move), None):
                return found
        return None

    def find(
        self,
        answer: SegmentAnswer,
        effects: PathEffects,
        least_change: RowChange | None,
        values: Sequence[Value],
        row: Sequence[float],
        open_to: OpenLeaves,
    ) -> list[AdverseFactor]:
        """The factors, strongest first: the features in `least_change` and, if the score fails, the costliest too."""
        needed = least_change.values if least_change else {}
        costs = effects.contributions
        impacts = {feature: self._impact(feature, effects, row, needed) for feature in needed}
        sides = {feature: _side_of_change(row[feature], new) for feature, new in needed.items()}
        costly = sorted((cost, feature) for feature, cost in costs.items() if cost < 0 and not answer.favorable)
        in_doubt = None
        for cost, feature in costly:
            is_costliest = cost == costly[0][0]
            if not is_costliest and (len(impacts) >= _USUAL_COUNT or cost > _LEAST_SHARE * costly[0][0]):
                break
            side = _side_of_bounds(effects.losing_region[feature])
            # Having the better end of a direction is no fault, whatever company it put the applicant in.
            if feature in needed or (side * self._signs[feature] > 0 and not math.isnan(row[feature])):
                continue
            others = (other for other in open_to if other != feature)
            helps_alone = self._better_than(answer.segment).is_reachable(open_to, others)
            if is_costliest or helps_alone:
                impacts[feature] = -cost
                sides[feature] = side or -self._signs[feature]
                if not helps_alone:
                    in_doubt = feature
        if in_doubt is not None and len(impacts) > 1 and not self._could_help(in_doubt, impacts, open_to):
            del impacts[in_doubt]
        return [
            self._factor(feature, impacts[feature], values[feature], sides[feature], effects.region.get(feature))
            for feature in sorted(impacts, key=lambda feature: (-impacts[feature], feature))
        ]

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

    def _impact(self, feature: int, effects: PathEffects, row: Sequence[float], changed: Mapping[int, float]) -> float:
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

    def _factor(self, feature: int, impact: float, value: Value, side: int, judged: Constraint | None) -> AdverseFactor:
        """One factor, in words. `side` is 1 if the value is too high and -1 if too low. `judged` is the range it fell
        in.
        """
        column = self._columns[feature]
        info = self._info[feature]
        wording = self._phrases.wording
        template = wording.factor
        if value is None:
            template = wording.factor_missing
        elif value in column.codes or value in self._compared_codes.get(column.name, ()):
            pass  # notice wording such as "too high" is untrue of a special code, as of a value that was never given
        elif side * self._signs[feature] > 0:  # only the tree's noise faults the better end of a direction
            template = wording.factor_range
        elif info.reason:
            return AdverseFactor(column.name, info.reason_code, info.reason, impact)
        elif column.name in self._neutral:
            template = wording.factor_range
        elif column.type == "date" and side:
            template = wording.factor_late if side > 0 else wording.factor_early
        elif column.type == "numeric" and side:
            template = wording.factor_high if side > 0 else wording.factor_low
        stated = self._phrases.value(column, value, [] if judged is None else [judged])
        text = template.format(name=self._names[feature], value=stated)
        return AdverseFactor(column.name, info.reason_code, text, impact)


def _any_move(
    signs: Sequence[int], losses: Mapping[int, float], feature: int, old: float, wanted: Constraint
) -> tuple[float, float] | None:
    """Some value in `wanted`. The more that a feature cost on the path, the nearer its change counts."""
    distance = SWITCH_DISTANCE / (1 - losses.get(feature, 0.0))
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


def _side_of_change(old: float, new: float) -> int:
    """1 if the old value was too high, -1 if it was too low, and 0 if neither can be said."""
    return (old > new) - (old < new)


def _side_of_bounds(bounds: Constraint) -> int:
    """1 if the bounds hold only high values, -1 if only low ones, and otherwise 0."""
    if not isinstance(bounds, Interval):
        return 0
    return math.isfinite(bounds.low) - math.isfinite(bounds.high)
