"""Whether putting some features right could bring an approval, which is what makes a list of factors complete."""

from collections.abc import Iterable
from functools import partial

from whytree.core.analysis.explain.approvals import AroundObstacles, Freedom
from whytree.core.analysis.explain.bounds import Bounds
from whytree.core.analysis.explain.effects import Case
from whytree.core.analysis.explain.faults import any_move
from whytree.core.models.effort import Effort
from whytree.core.policy.policy import Decider


class Remedies:
    """What every `Remedy` under one decider shares."""

    def __init__(self, decider: Decider, bounds: Bounds) -> None:
        self.tested = frozenset(decider.tested_features)
        self.approval = decider.model.goal(decider.approves)
        has_declining_rule = any(bound.declines for bound in decider.rules)
        self.around_rules = AroundObstacles(decider, bounds) if has_declining_rule else None
        self.any_move = partial(any_move, [0] * len(decider.columns), {})
        self.most_work = bounds.work

    def of(self, case: Case) -> "Remedy":
        return Remedy(self, case)


class Remedy:
    """Tells which sets of one applicant's features are enough, beside those of the rules that declined.

    A set is enough if some values of it would bring an approval. Once the work that is allowed is done, a set counts
    only if it holds one that was shown to be. So a list may then be longer than it need be, but is never incomplete.
    """

    def __init__(self, remedies: Remedies, case: Case) -> None:
        self._remedies = remedies
        self._case = case
        self._unruled = remedies.tested.difference(*(bound.region for bound in case.declined))
        self._effort = case.effort.part(remedies.most_work)
        self._known_enough: list[Iterable[int]] = []

    def is_enough(self, free: Iterable[int]) -> bool:
        return self._can_approve(self._unruled.difference(free), self._effort)

    def exists(self) -> bool:
        """Whether all the features are enough. If it takes too long to tell, they are taken to be."""
        effort = self._case.effort.part(self._remedies.most_work)
        if self._can_approve(frozenset(), effort):
            return True
        if effort.ran_out:
            self._known_enough.append(self._remedies.tested)
        return effort.ran_out

    def _can_approve(self, held: frozenset[int], effort: Effort) -> bool:
        remedies = self._remedies
        case = self._case
        if not remedies.approval.is_reachable(case.open_to, held):
            return False
        if remedies.around_rules is None or any(map(held.isdisjoint, self._known_enough)):
            return True
        change = remedies.around_rules.any_way(Freedom(case.row, held, remedies.any_move), effort)
        if change:
            self._known_enough.append(change.values)
        return change is not None
