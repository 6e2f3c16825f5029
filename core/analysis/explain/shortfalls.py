"""A scorecard's adverse factors: the features in which an applicant falls furthest below those who just pass.

The shortfalls add up to at least the distance from the cutoff. docs/concepts/scorecards.md gives the method.
"""

from collections.abc import Callable, Hashable, Mapping
from itertools import chain

from whytree.core.analysis.explain.bounds import Bounds
from whytree.core.analysis.explain.effects import Case
from whytree.core.analysis.explain.faults import LEAST_SHARE, USUAL_COUNT
from whytree.core.analysis.explain.just_passing import estimate_just_passing
from whytree.core.analysis.explain.remedies import Remedies, Remedy
from whytree.core.policy.policy import Decider

_LEAST_POINTS = 1.0  # that a factor costs, unless the list would be empty or incomplete without it
_ROUNDING = 1e-9


class Shortfalls:
    """Finds the features that are at fault in one scorecard's refusals."""

    def __init__(self, decider: Decider, just_passing: Mapping[str, float], bounds: Bounds) -> None:
        model = decider.model
        means = just_passing or estimate_just_passing(decider)
        self._means = {feature: means.get(model.columns[feature].name, 0.0) for feature in model.used_features}
        self._features = range(len(decider.columns))
        self._remedies = Remedies(decider, bounds)

    def find(self, case: Case, cause_of: Callable[[int], Hashable]) -> dict[int, float]:
        """The points that each feature at fault cost. Features with one cause are weighed and listed together."""
        contributions = case.effects.contributions
        shortfalls = {feature: mean - contributions.get(feature, 0.0) for feature, mean in self._means.items()}
        causes: dict[Hashable, list[int]] = {}
        for feature, contribution in contributions.items():
            if shortfalls[feature] > _ROUNDING and contribution <= _ROUNDING:
                causes.setdefault(cause_of(feature), []).append(feature)
        ranked = sorted((-sum(shortfalls[each] for each in group), group) for group in causes.values())

        listed: list[int] = []
        if ranked and not case.answer.favorable:
            least = max(_LEAST_POINTS, -ranked[0][0] * LEAST_SHARE)
            room = max(USUAL_COUNT - len(case.declined), 1)
            principal = [group for gain, group in ranked[:room] if -gain >= least] or [ranked[0][1]]
            listed = [feature for group in principal for feature in group]
        remedy = self._remedies.of(case)
        if not remedy.is_enough(listed) and remedy.exists():
            listed = self._completed(case, remedy, listed, [group for _, group in ranked], shortfalls, cause_of)
        if not listed and not case.declined:  # the cutoff is above every score
            short = (feature for feature, shortfall in shortfalls.items() if shortfall > _ROUNDING)
            listed = sorted(short, key=shortfalls.__getitem__)[-USUAL_COUNT:]
        return _impacts(listed, causes, shortfalls, cause_of)

    def _completed(
        self,
        case: Case,
        remedy: Remedy,
        listed: list[int],
        costly: list[list[int]],
        shortfalls: Mapping[int, float],
        cause_of: Callable[[int], Hashable],
    ) -> list[int]:
        """Add to `listed`, the costliest group first, until putting it right could bring an approval."""
        more = [group for group in costly if group[0] not in listed]
        others = set(self._features).difference(listed, *more)
        by_shortfall = sorted(others, key=lambda feature: (-shortfalls.get(feature, 0.0), feature))
        contributions = case.effects.contributions
        unearned = [each for each in by_shortfall if each in shortfalls and contributions.get(each, 0) <= _ROUNDING]
        for count in range(len(more) + 1):
            longer = [*listed, *chain(*more[:count])]
            # A feature with the same cause as one that is listed can be put right with it, and needs no new factor.
            causes = set(map(cause_of, longer))
            alike = [feature for feature in unearned if cause_of(feature) in causes]
            if remedy.is_enough([*longer, *alike]):
                return [*longer, *_needed(remedy, longer, alike)]
        # All that lost points is not enough. The cutoff is above the average, or a table or a rule joins features.
        needed = _needed(remedy, longer, by_shortfall)
        while more and remedy.is_enough([*listed, *needed, *chain(*more[:-1])]):
            more.pop()
        return [*listed, *chain(*more), *needed]


def _needed(remedy: Remedy, free: list[int], others: list[int]) -> list[int]:
    """Some of `others` that are enough beside `free`, of which none can be left out. The last go first."""
    needed = list(others)
    for feature in reversed(others):
        if remedy.is_enough([*free, *(each for each in needed if each != feature)]):
            needed.remove(feature)
    return needed


def _impacts(
    listed: list[int],
    causes: Mapping[Hashable, list[int]],
    shortfalls: Mapping[int, float],
    cause_of: Callable[[int], Hashable],
) -> dict[int, float]:
    """The impact of each feature that is listed. `causes` has those that lost points and fell short."""
    costly = {feature for group in causes.values() for feature in group}
    impacts = {feature: shortfalls[feature] for feature in listed if feature in costly}
    if len(impacts) == len(listed):
        return impacts
    # The rest only stand in the way. One adds nothing to a cause that is listed anyway, and is otherwise last.
    costs = {cause: sum(impacts.get(each, 0.0) for each in group) for cause, group in causes.items()}
    own = {each: shortfalls[each] for each in listed if each not in costly and shortfalls.get(each, 0) > _ROUNDING}
    last = min(filter(None, [*costs.values(), *own.values()]), default=_LEAST_POINTS)
    for feature in listed:
        if feature not in costly:
            cause = cause_of(feature)
            impacts[feature] = 0.0 if costs.get(cause) else own.get(feature, last)
            costs[cause] = costs.get(cause) or impacts[feature]
    return impacts
