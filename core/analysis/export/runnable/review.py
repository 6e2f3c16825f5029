"""What calls for review, as conditions on a row, for the formats that run elsewhere. It follows `Decider.route`."""

import math
from collections.abc import Iterator, Mapping, Sequence

from whytree.core.kit.arrays import Bools
from whytree.core.models.nodes import Nodes
from whytree.core.models.regions import Categories, Constraint, Interval, Region, narrowed
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column
from whytree.core.schema.reading import Reading


def declined_regions(decider: Decider) -> list[Region]:
    """The rows that a rule declines."""
    return [bound.region for bound in decider.rules if bound.declines]


def refused_regions(decider: Decider, readings: Mapping[str, Reading]) -> list[Region]:
    """The rows with a category outside an input's values. The service refuses them, so no export may approve them."""
    unlisted = Categories(0, unseen=True, missing=False)
    closed = {name for name, reading in readings.items() if reading.only_labels}
    return [{feature: unlisted} for feature, column in enumerate(decider.columns) if column.name in closed]


def reviewed_regions(decider: Decider, readings: Mapping[str, Reading]) -> list[Region]:
    """The rows that need review whatever path they take."""
    amounts = [
        (feature, Interval(low, high, False, frozenset(decider.columns[feature].codes)))
        for feature, least, most in decider.plausible
        for low, high in ((-math.inf, math.nextafter(least, -math.inf)), (most, math.inf))
    ]
    single = [{feature: values} for feature, values in (*amounts, *decider.refused_values) if not values.is_empty]
    referred = [bound.region for bound in decider.rules if not bound.declines]
    return referred + single + refused_regions(decider, readings)


def reviewed_segments(decider: Decider) -> Bools:
    """By segment, whether all who reach it need review."""
    return decider.refers | decider.unanswered


class UnseenValues:
    """The values that one tree's splits never saw, each at the first split on its way that flags it."""

    def __init__(self, columns: Sequence[Column], tree: Nodes) -> None:
        self._tree = tree
        self.at: dict[int, Constraint] = {}
        stack: list[tuple[int, Region]] = [] if tree[0].is_leaf else [(0, {})]
        while stack:
            node, unflagged = stack.pop()
            feature = tree[node].feature
            children = tree[node].children
            unseen = _unseen(columns[feature], tree, node)
            if not narrowed(unflagged, feature, unseen)[feature].is_empty:
                self.at[node] = unseen
            for child in children:
                if not tree[child].is_leaf:
                    stack.append((child, narrowed(unflagged, feature, tree.trained_edge(child))))
        self.ahead: set[int] = set()  # the nodes with an unseen value at them or under them
        for node in self.at:
            while node >= 0 and node not in self.ahead:
                self.ahead.add(node)
                node = tree[node].parent

    def under(self, root: int) -> Iterator[Region]:
        """The rows that are flagged at `root` or below it."""
        stack = [root]
        while stack:
            node = stack.pop()
            if node in self.at:
                yield narrowed(self._tree.region(node), self._tree[node].feature, self.at[node])
            stack += [child for child in self._tree[node].children if child in self.ahead]


def _unseen(column: Column, tree: Nodes, node: int) -> Constraint:
    """The values for which none of a split's branches had a training row."""
    edges = [tree.trained_edge(child) for child in tree[node].children]
    missing = not any(edge.missing for edge in edges)
    if column.type != "categorical":
        return Interval(missing=missing, only=frozenset(() if tree[node].sets_codes_apart else column.codes))
    lists = [edge for edge in edges if isinstance(edge, Categories)]
    unlisted = (1 << len(column.categories)) - 1 - sum(edge.bits for edge in lists)
    return Categories(unlisted, not any(edge.unseen for edge in lists), missing)
