"""The work that a version's answers take, and who should therefore do it.

Work is in microseconds of one core, and need only be right to within a few times. Most of it is estimated beforehand.
The search for advice is light for one applicant and heavy for the next, so it is counted as it is done.
"""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from whytree.core.analysis.explain.bounds import MOST_WORK, work_of_formulas
from whytree.core.models.effort import Effort
from whytree.core.policy.policy import Decider
from whytree.core.policy.rules import BoundRule, outside
from whytree.service.kit.http.heavy import Lane, hand_over
from whytree.service.kit.restarting import in_server
from whytree.service.registry.version import Version

LIGHT_WORK = 5_000
"""What the process that answers single decisions does itself."""
_SLOW_WORK = 100_000  # past this, an explanation waits in a queue of its own
_WORK_A_PART = 1000  # of a formula


class Workload(NamedTuple):
    """The work for one applicant."""

    decision: int
    explanation: int  # without its searches
    searches: int  # for an applicant who is far from approval


class WatchedEffort(Effort):
    """The effort of one explanation, which leaves the request to a helper once it is no longer light.

    It never ends a search, so the answer is the same wherever it is worked out.
    """

    def __init__(self) -> None:
        super().__init__()
        self._spent = 0.0

    def spend(self, work: float) -> None:
        self._spent += work
        if self._spent > LIGHT_WORK:
            hand_over("explanation")


_known: WeakKeyDictionary[Version, Workload] = WeakKeyDictionary()


def workload_of(version: Version) -> Workload:
    """The version's workload, which is estimated once."""
    workload = _known.get(version)
    if workload is None:
        workload = _known[version] = _estimate(version.decider)
    return workload


def hand_over_if_heavy(version: Version, applicants: Sequence[Mapping[str, Any]], *, explain: bool) -> None:
    """Leave the request to a helper if answering for these applicants is likely to take over a few milliseconds."""
    if not in_server():
        return
    workload = workload_of(version)
    rows = len(applicants)
    lane: Lane = "batch" if rows > 1 else "decision"
    if rows * workload.decision > LIGHT_WORK:
        hand_over(lane)
    if explain:
        in_full = workload.explanation + workload.searches
        # One applicant's searches are left to `WatchedEffort`.
        if (rows * in_full if rows > 1 else workload.explanation) > LIGHT_WORK:
            hand_over("explanation" if in_full > _SLOW_WORK else lane)


def _estimate(decider: Decider) -> Workload:
    trees = decider.model.trees
    nodes = sum(map(len, trees))
    steps = sum(tree.depth + 1 for tree in trees) + sum(len(bound.region) for bound in decider.rules)
    decision = 20 + len(decider.columns) // 2 + 2 * steps + work_of_formulas(decider)
    # A search looks at every node. In a scorecard it then weighs each against the other trees.
    search = (3 + len(trees)) * nodes
    ways = prod(_ways_around(decider, bound) for bound in decider.rules)
    parts = len(decider.derivation.parts_of(decider.used_derived))
    further = (ways - 1) * search + parts * (_WORK_A_PART + ways * search)
    return Workload(decision, explanation=5 * decision + 4 * nodes, searches=search + min(further, MOST_WORK))


def _ways_around(decider: Decider, bound: BoundRule) -> int:
    """Count the ways around a rule: never to meet it, or to fail a condition. Advice never makes a value missing."""
    ways_out = (outside(decider.columns[feature], allowed) for feature, allowed in bound.region.items())
    return 1 + sum(max(len(ways) - 1, 1) for ways in ways_out)
