"""The nearest changes to a row that the model approves, and that no rule or other obstacle stops."""

import heapq
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import TypeAlias

from whytree.core.analysis.explain.obstacles import Obstacle, past_declining_rule
from whytree.core.models.model import Goal, OpenLeaves, RowChange
from whytree.core.models.nodes import Move
from whytree.core.models.regions import Constraint, Region, narrowed
from whytree.core.policy.policy import Decider

_MOST_SEARCHES = 200
_CHANGES_A_SEARCH = 8

Nearest: TypeAlias = Callable[[OpenLeaves, Sequence[float], Collection[int], Move], Iterator[RowChange]]
"""As `Goal.nearest`."""


def nearest_approvals(decider: Decider, obstacle: Obstacle | None = None) -> Nearest:
    """The search for a row's nearest approvals. With no `obstacle`, only the rules that decline stand in the way."""
    if obstacle or any(bound.declines for bound in decider.rules):
        return _AroundObstacles(decider, obstacle or partial(past_declining_rule, decider)).nearest
    return _approvals(decider).nearest


def _approvals(decider: Decider) -> Goal:
    return decider.model.goal(decider.approves & ~decider.unanswered)


class _AroundObstacles:
    """A search for approvals that avoids obstacles.

    Where a change runs into one, the search is made again for each way past it, with that way required.
    """

    def __init__(self, decider: Decider, obstacle: Obstacle) -> None:
        self._decider = decider
        self._model = decider.model
        self._goal = _approvals(decider)
        self._obstacle = obstacle

    def nearest(self, _: OpenLeaves, row: Sequence[float], held: Collection[int], move: Move) -> Iterator[RowChange]:
        order = itertools.count()
        offered: list[set[int]] = []
        searched: list[Region] = []
        queue: list[tuple[int, float, int, RowChange, Region]] = []

        def search(required: Region) -> None:
            if len(searched) == _MOST_SEARCHES or required in searched:
                return
            searched.append(required)
            for change in self._within(required, row, held, move):
                heapq.heappush(queue, (len(change.values), change.distance, next(order), change, required))

        search({})
        while queue:
            change, required = heapq.heappop(queue)[-2:]
            changed = [change.values.get(at, value) for at, value in enumerate(row)]
            if (ways_out := self._obstacle(changed)) is not None:
                for feature, way_out in ways_out:
                    search(narrowed(required, feature, way_out))
            elif not any(earlier <= change.values.keys() for earlier in offered):
                offered.append(set(change.values))
                yield change

    def _within(self, required: Region, row: Sequence[float], held: Collection[int], move: Move) -> list[RowChange]:
        """The nearest changes that have the model approve the row, and leave it in `required`."""

        def bounded(feature: int, _: float, wanted: Constraint) -> tuple[float, float] | None:
            return move(feature, row[feature], wanted & required[feature] if feature in required else wanted)

        forced = {}
        for feature, allowed in required.items():
            if not allowed.contains(row[feature]):
                if feature in held or (moved := move(feature, row[feature], allowed)) is None:
                    return []
                forced[feature] = moved
        start = [forced[at][0] if at in forced else value for at, value in enumerate(row)]
        segment = self._model.segment_of([tree.walk(start)[0][-1] for tree in self._model.trees])
        found = iter([RowChange(0.0, segment, {})])
        if not self._decider.approves[segment]:
            found = self._goal.nearest(self._model.open_to(start), start, held, bounded)
        return [
            RowChange(
                change.distance + sum(distance for at, (_, distance) in forced.items() if at not in change.values),
                change.segment,
                {at: value for at, (value, _) in forced.items()} | change.values,
            )
            for change in itertools.islice(found, _CHANGES_A_SEARCH)
        ]
