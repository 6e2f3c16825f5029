"""The most work that a version's answers can take, known before any is done, and who should therefore do it.

Work is in microseconds of one core. The factors were fitted to the slowest applicants on trees and scorecards of many
sizes. They need only be right to within a few times.
"""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from whytree.core.analysis.explain.through_formulas import MOST_STARTS
from whytree.core.kit.feedback import InputError
from whytree.core.policy.policy import Decider
from whytree.core.policy.rules import BoundRule, outside
from whytree.core.schema.expressions import count_operations
from whytree.service.answers.answer import decide
from whytree.service.kit.errors import Invalid
from whytree.service.kit.http.heavy import Lane, hand_over
from whytree.service.kit.restarting import in_server
from whytree.service.registry.version import Version

LIGHT_WORK = 5_000
"""What the process that answers single decisions does itself."""
_SLOW_WORK = 100_000  # past this, an explanation waits in a queue of its own
_MOST_SEARCHES = 200  # where the explainer gives up
_WAYS_AROUND_A_VALUE = 4
_STARTS_A_PART = 6
_WORK_A_PART = 3000


class Workload(NamedTuple):
    """The work for one applicant. An explanation's is mostly searches for advice, one for each way around the rules."""

    decision: int
    search: int
    ways_around_declines: int
    ways_around_all_rules: int
    starts: int  # of the search: one, and more for each part of a formula
    stops: int  # the work of finding the values that are worth trying for those parts

    def explanation(self, unusual_values: int) -> int:
        """The work of one explanation.

        Advice is sought around the rules that decline, and then again around whatever would refer the applicant.
        """
        searches = min(self.ways_around_declines, _MOST_SEARCHES)
        around_referrals = self.ways_around_all_rules * _WAYS_AROUND_A_VALUE**unusual_values
        if around_referrals > self.ways_around_declines:
            searches += min(around_referrals, _MOST_SEARCHES)
        return 5 * self.decision + self.stops + self.starts * searches * self.search


_known: WeakKeyDictionary[Version, Workload] = WeakKeyDictionary()


def workload_of(version: Version) -> Workload:
    """The version's workload, which is estimated once."""
    workload = _known.get(version)
    if workload is None:
        workload = _known[version] = _estimate(version.decider)
    return workload


def hand_over_if_heavy(version: Version, applicants: Sequence[Mapping[str, Any]], *, explain: bool) -> None:
    """Leave the request to a helper if answering for these applicants' features can take over a few milliseconds."""
    if not in_server():
        return
    workload = workload_of(version)
    lane: Lane = "batch" if len(applicants) > 1 else "decision"
    if len(applicants) * workload.decision > LIGHT_WORK:
        hand_over(lane)
    if explain:
        work = [workload.explanation(_unusual_values(version, features)) for features in applicants]
        if sum(work) > LIGHT_WORK:
            hand_over("explanation" if max(work) > _SLOW_WORK else lane)


def _unusual_values(version: Version, features: Mapping[str, Any]) -> int:
    """How many of the features would have the applicant referred, being unlike any in training."""
    try:
        _, warnings = decide(version, features)
    except (Invalid, InputError):
        return 0  # the request is about to be refused
    return len({warning.column for warning in warnings if warning.code != "unknown_feature"} - {None})


def _estimate(decider: Decider) -> Workload:
    trees = decider.model.trees
    steps = sum(tree.depth + 1 for tree in trees) + sum(len(bound.region) for bound in decider.rules)
    parts = decider.derivation.parts_of(decider.used_derived)
    operations = sum(count_operations(formula.expression) for formula in decider.policy.derived.values())
    return Workload(
        decision=20 + len(decider.columns) // 2 + 2 * steps + operations,
        # A search looks at every node. In a scorecard it then weighs each against the other trees.
        search=4 * len(trees) * sum(map(len, trees)),
        ways_around_declines=prod(_ways_around(decider, bound) for bound in decider.rules if bound.declines),
        ways_around_all_rules=prod(_ways_around(decider, bound) for bound in decider.rules),
        starts=1 + min(_STARTS_A_PART * len(parts), MOST_STARTS),
        stops=_WORK_A_PART * len(parts) * (1 + operations // 10),
    )


def _ways_around(decider: Decider, bound: BoundRule) -> int:
    """Count the ways around a rule: never to meet it, or to fail a condition. Advice never makes a value missing."""
    ways_out = (outside(decider.columns[feature], allowed) for feature, allowed in bound.region.items())
    return 1 + sum(max(len(ways) - 1, 1) for ways in ways_out)
