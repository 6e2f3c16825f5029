"""The nearest changes to a row that the model approves, and that no rule or other obstacle stops."""

import heapq
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from whytree.core.analysis.explain.bounds import Bounds, work_of_a_trial
from whytree.core.analysis.explain.obstacles import Obstacle, WaysOut, past_declining_rule
from whytree.core.models.effort import Effort
from whytree.core.models.model import Goal, OpenLeaves, RowChange
from whytree.core.models.nodes import Move
from whytree.core.models.regions import Constraint, Region, narrowed
from whytree.core.policy.policy import Decider

_CHANGES_A_SEARCH = 8

Nearest: TypeAlias = Callable[[OpenLeaves, Sequence[float], Collection[int], Move, Effort], Iterator[RowChange]]
"""As `Goal.nearest`."""


def nearest_approvals(decider: Decider, bounds: Bounds, obstacle: Obstacle | None = None) -> Nearest:
    """The search for a row's nearest approvals. With no `obstacle`, only the rules that decline stand in the way."""
    if obstacle or any(bound.declines for bound in decider.rules):
        return AroundObstacles(decider, bounds, obstacle).nearest
    return _approvals(decider).nearest


def _approvals(decider: Decider) -> Goal:
    return decider.model.goal(decider.approves & ~decider.unanswered)


class Freedom(NamedTuple):
    """A row, and how it may change: not at all in the `held` features, and otherwise as `move` permits."""

    row: Sequence[float]
    held: Collection[int]
    move: Move


class _Found(NamedTuple):
    """A change that the model approves, and a rank that no later one from the same search can come before."""

    change: RowChange
    rank_of_later: tuple[int, float]


class AroundObstacles:
    """A search for approvals that avoids obstacles, which by default are the rules that decline.

    Where a change runs into one, the search is made again for each way past it, with that way required.
    """

    def __init__(self, decider: Decider, bounds: Bounds, obstacle: Obstacle | None = None) -> None:
        self._decider = decider
        self._model = decider.model
        self._bounds = bounds
        self._goal = _approvals(decider)
        self._obstacle = obstacle or partial(past_declining_rule, decider)
        self._work_of_a_trial = work_of_a_trial(decider)

    def nearest(
        self, _: OpenLeaves, row: Sequence[float], held: Collection[int], move: Move, effort: Effort
    ) -> Iterator[RowChange]:
        """As `Goal.nearest`. If half the work that is allowed finds nothing, the rest goes on finding any way."""
        freedom = Freedom(row, held, move)
        effort = effort.part(self._bounds.work)
        offered: list[set[int]] = []
        for change in self._nearest_first(freedom, effort.half()):
            if not any(earlier <= change.values.keys() for earlier in offered):
                offered.append(set(change.values))
                yield change
        if effort.ran_out and not offered and (some_change := self.any_way(freedom, effort)):
            yield some_change

    def any_way(self, freedom: Freedom, effort: Effort) -> RowChange | None:
        """Some change that brings an approval, near or not. It follows one way past each obstacle until that fails."""
        row = freedom.row
        searched: set[Hashable] = set()
        stack: list[Region] = [{}]
        while stack and not effort.must_stop():
            required = stack.pop()
            if (key := frozenset(required.items())) in searched:
                continue
            searched.add(key)
            if (found := next(self._within(required, freedom, effort), None)) is None:
                continue
            if (ways_out := self._ways_out(found.change, row, effort)) is None:
                return found.change
            # The last is tried first, and had better be one that asks nothing of the applicant.
            ways_out = sorted(ways_out, key=lambda way: way[1].contains(row[way[0]]))
            stack += [narrowed(required, feature, way_out) for feature, way_out in ways_out]
        return None

    def _nearest_first(self, freedom: Freedom, effort: Effort) -> Iterator[RowChange]:
        """Changes that no obstacle stops. A search is asked for its next change only when that could be the nearest."""
        searched: set[Hashable] = set()
        searches: list[tuple[Region, Iterator[_Found]]] = []
        # Each entry is a rank, a search, a place among its changes, and that change, or None until it is asked for.
        queue: list[tuple[tuple[int, float], int, int, RowChange | None]] = []

        def begin(required: Region) -> None:
            key = frozenset(required.items())
            if len(searched) < self._bounds.ways_around and key not in searched:
                searched.add(key)
                searches.append((required, self._within(required, freedom, effort)))
                ask(len(searches) - 1, 0)

        def ask(search: int, place: int) -> None:
            if place < _CHANGES_A_SEARCH and not effort.must_stop() and (found := next(searches[search][1], None)):
                change = found.change
                heapq.heappush(queue, ((len(change.values), change.distance), search, place, change))
                heapq.heappush(queue, (found.rank_of_later, search, place + 1, None))

        begin({})
        while queue:
            _, search, place, change = heapq.heappop(queue)
            if change is None:
                ask(search, place)
            elif (ways_out := self._ways_out(change, freedom.row, effort)) is None:
                yield change
            else:
                for feature, way_out in ways_out:
                    begin(narrowed(searches[search][0], feature, way_out))

    def _ways_out(self, change: RowChange, row: Sequence[float], effort: Effort) -> WaysOut | None:
        """The ways past the obstacle that a change runs into, or None if it meets none."""
        effort.spend(self._work_of_a_trial)
        return self._obstacle([change.values.get(at, value) for at, value in enumerate(row)])

    def _within(self, required: Region, freedom: Freedom, effort: Effort) -> Iterator[_Found]:
        """The nearest changes that have the model approve the row, and leave it in `required`."""
        row, held, move = freedom

        def bounded(feature: int, _: float, wanted: Constraint) -> tuple[float, float] | None:
            return move(feature, row[feature], wanted & required[feature] if feature in required else wanted)

        effort.spend(10 + 3 * len(required))
        forced = {}
        for feature, allowed in required.items():
            if not allowed.contains(row[feature]):
                if feature in held or (moved := move(feature, row[feature], allowed)) is None:
                    return
                forced[feature] = moved
        effort.spend(2 * self._work_of_a_trial)
        start = [forced[at][0] if at in forced else value for at, value in enumerate(row)]
        segment = self._model.segment_of([tree.walk(start)[0][-1] for tree in self._model.trees])
        changes = iter([RowChange(0.0, segment, {})])
        if not self._decider.approves[segment]:
            changes = self._goal.nearest(self._model.open_to(start), start, held, bounded, effort)
        for change in changes:
            more = sum(distance for at, (_, distance) in forced.items() if at not in change.values)
            values = {at: value for at, (value, _) in forced.items()} | change.values
            whole = RowChange(change.distance + more, change.segment, values)
            yield _Found(whole, (len(change.values), change.distance))
