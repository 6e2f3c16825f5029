"""The way to a leaf, prepared once for all the applicants who take it."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, TypeVar, cast

import numpy as np

from whytree.core.analysis.explain.conditions import comparison
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.results import Part, Step, StepOperator
from whytree.core.kit.arrays import Bools, Floats, Ints, alike
from whytree.core.kit.feedback import Notice
from whytree.core.models.model import Model
from whytree.core.schema.columns import UNSEEN, plain_number

Item = TypeVar("Item")

_CACHED_STEPS = 50_000
_MOST_LOOKED_UP = 3  # features in a table. With more, walking it is as quick


@dataclass(frozen=True, eq=False)
class Route:
    """A way through one tree: all of a path that does not depend on the exact values."""

    tree: int
    nodes: list[int]  # from the root to the leaf
    leaf: int
    features: frozenset[int]  # those that are tested on the way
    steps: list[tuple[int, Step]]  # each with the feature whose value it lacks
    unseen: tuple[int, ...]  # the nodes that never saw the row's value
    warnings: list[Notice]
    part: Part | None  # in a scorecard
    is_weighed: bool  # whether its splits have figures, from which contributions are worked out


class RoutedRows(NamedTuple):
    """The ways that many rows take through one tree."""

    routes: list[Route]
    which: Ints  # by row, as a position in `routes`

    def by_row(self, by_route: Sequence[Item]) -> list[Item]:
        return list(map(by_route.__getitem__, self.which.tolist()))

    @property
    def leaves(self) -> Ints:
        return np.array([route.leaf for route in self.routes])[self.which]

    @property
    def warned(self) -> Bools:
        return np.array([bool(route.warnings) for route in self.routes])[self.which]


def cached_routes(model: Model) -> int:
    """How many routes to keep, so that a deep tree takes no more memory than a shallow one."""
    return max(8, min(2048, _CACHED_STEPS // (model.depth + 1)))


class Paths:
    """The routes through one of a model's trees."""

    def __init__(self, model: Model, tree: int, phrases: Phrases) -> None:
        self._columns = model.columns
        self._position = tree
        self._tree = model.trees[tree]
        self._phrases = phrases
        self._card = model.card
        self._number = tree if model.card else None  # only a scorecard's steps name their tree
        self._tested = self._tree.tested
        # An imported file may count no rows. What its splits would predict is then unknown.
        self.is_weighed = phrases.wording.method < 3 or bool(model.samples.any())
        self._coded = [(at, self._columns[at].codes) for at in self._tree.features if self._columns[at].codes]
        self._coded += [(at, (UNSEEN,)) for at in self._tree.open_features]  # its step cannot list the value either
        self._route = lru_cache(cached_routes(model))(self._prepare_route)
        self._step = lru_cache(_CACHED_STEPS)(self._prepare_step)
        self._is_looked_up = model.card is not None and len(self._tree.features) <= _MOST_LOOKED_UP
        looked_up = self._tree.features if self._is_looked_up else []
        self._thresholds = {feature: self._tree.thresholds(feature) for feature in looked_up}
        self._cells = list(map(self._cell_of, looked_up))
        self._by_cells: dict[Hashable, Route] = {}
        self._most_kept = cached_routes(model)
        self.route: Callable[[list[float]], Route] = self._look_up if self._is_looked_up else self._walk
        """The route that one encoded row takes."""

    def _cell_of(self, feature: int) -> Callable[[list[float]], Hashable]:
        """What gives a row's cell in one feature: a key that is the same for all values that are routed alike."""
        column = self._columns[feature]
        if column.type == "categorical":
            return lambda row: value if (value := row[feature]) == value else None  # only NaN is unequal
        thresholds = self._thresholds[feature]
        codes = frozenset(column.codes)

        def cell(row: list[float]) -> Hashable:
            value = row[feature]
            if value != value:
                return None
            return (value,) if value in codes else bisect_left(thresholds, value)

        return cell

    def _traits(self, feature: int, values: Floats) -> list[Ints | Bools]:
        """Whole numbers for many values of a feature, in all of which two values agree only if they share a cell."""
        column = self._columns[feature]
        if column.type == "categorical":
            return [np.nan_to_num(values - UNSEEN + 1).astype(np.intp)]  # 0 if it is missing
        cells = np.searchsorted(self._thresholds[feature], values)
        return [cells, np.isnan(values), *(values == code for code in column.codes)]

    def _look_up(self, row: list[float]) -> Route:
        """A row's route through a scorecard's table, which is walked only once for each of its cells."""
        cells = self._cells
        key = cells[0](row) if len(cells) == 1 else tuple([cell(row) for cell in cells])
        if (route := self._by_cells.get(key)) is None:
            if len(self._by_cells) >= self._most_kept:
                self._by_cells.clear()
            route = self._by_cells[key] = self._walk(row)
        return route

    def _walk(self, row: list[float]) -> Route:
        nodes, unseen = self._tree.walk(row)
        leaf = nodes.pop()
        tested = self._tested
        missing = [feature for node in nodes if row[feature := tested[node]] != row[feature]]  # only NaN is unequal
        codes = [(at, row[at]) for at, own in self._coded if row[at] in own] if self._coded else ()
        return self._route(leaf, tuple(missing), tuple(unseen), tuple(codes))

    def routes(self, X: Floats) -> RoutedRows:
        """The routes of many rows. Those of one leaf differ only by missing values, special codes and unseen values."""
        if self._is_looked_up:
            cells = (trait for feature in self._tree.features for trait in self._traits(feature, X[:, feature]))
            firsts, which = alike(cells, apart=np.zeros(len(X), np.bool_))
            return RoutedRows(list(map(self._look_up, X[firsts].tolist())), which)
        leaves, unseen = self._tree.walk_all(X)
        marks = [*np.isnan(X[:, self._tree.features]).T, *(X[:, at] == code for at, own in self._coded for code in own)]
        firsts, which = alike([leaves, *marks], apart=unseen)
        groups = zip(firsts, leaves[firsts].tolist(), np.any([unseen, *marks], axis=0)[firsts].tolist(), strict=True)
        routes = [
            self.route(X[at].tolist()) if marked else self._route(leaf, (), (), ()) for at, leaf, marked in groups
        ]
        return RoutedRows(routes, which)

    def _prepare_route(
        self, leaf: int, missing: tuple[int, ...], unseen: tuple[int, ...], codes: tuple[tuple[int, float], ...]
    ) -> Route:
        nodes = self._tree.path_to(leaf)
        lacking = set(missing)
        code_of = dict(codes)
        flagged = set(unseen)
        steps = []
        for node, child in pairwise(nodes):
            feature = self._tested[node]
            if feature not in code_of:
                steps.append((feature, self._step(node, child, feature in lacking, node in flagged)))
            elif self._columns[feature].type == "categorical":
                steps.append((feature, self._step(node, child, missing=False, unseen=True)))
            else:
                steps.append((feature, self._code_step(node, code_of[feature])))
                if not self._tree[node].sets_codes_apart:
                    flagged.add(node)
        unseen = tuple(sorted(flagged))
        part = self._card and Part(self._position, leaf, self._card.points[self._position][leaf])
        features = frozenset(feature for feature, _ in steps)
        warnings = self._warnings(unseen, lacking)
        return Route(self._position, nodes, leaf, features, steps, unseen, warnings, part, self.is_weighed)

    def _code_step(self, node: int, code: float) -> Step:
        """The step that a row with a special code takes at `node`."""
        column = self._columns[self._tested[node]]
        phrases = self._phrases
        if self._tree[node].sets_codes_apart:
            text = phrases.condition(column, phrases.value(column, code))
            return Step(node, column.name, None, "in", [plain_number(code)], text, self._number)
        text = phrases.wording.unseen_code_step.format(name=phrases.name(column), value=phrases.value(column, code))
        return Step(node, column.name, None, "unseen", None, text, self._number)

    def _prepare_step(self, node: int, child: int, missing: bool, unseen: bool) -> Step:
        column = self._columns[self._tested[node]]
        phrases = self._phrases
        wording = phrases.wording
        if unseen:
            template = wording.unseen_missing_step if missing else wording.unseen_step
            if column.typical is not None:
                template = wording.typical_missing_step if missing else wording.typical_step
            text = template.format(name=phrases.name(column))
            return Step(node, column.name, None, "is_missing" if missing else "unseen", None, text, self._number)
        if missing:
            text = phrases.condition(column, phrases.absence(column))
            return Step(node, column.name, None, "is_missing", None, text, self._number)
        edge = self._tree.trained_edge(child)
        operator, operand = comparison(column, edge)
        others = (self._tree.trained_edge(other) for other in self._tree[node].children if other != child)
        text = phrases.step(column, edge, others)
        return Step(node, column.name, None, cast(StepOperator, operator), operand, text, self._number)

    def _warnings(self, unseen: Sequence[int], lacking: set[int]) -> list[Notice]:
        """A warning for each feature, at the first node that never saw its value."""
        wording = self._phrases.wording
        templates = {
            "unseen_missing": wording.unseen_missing_warning,
            "unseen_code": wording.unseen_code_warning,
            "unseen_category": wording.unseen_warning,
        }
        as_typical = {"unseen_missing": wording.typical_missing_warning, "unseen_category": wording.typical_warning}
        warnings = {}
        for node in unseen:
            feature = self._tested[node]
            if feature in warnings:
                continue
            column = self._columns[feature]
            kind = "unseen_category"
            if feature in lacking:
                kind = "unseen_missing"
            elif column.codes:
                kind = "unseen_code"
            template = templates[kind] if column.typical is None else as_typical.get(kind, templates[kind])
            warnings[feature] = Notice(kind, template.format(node=node, name=column.name), column.name)
        return list(warnings.values())
