"""Which nodes a drawing has room for, and in which row each stands. The tree runs from left to right."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass

from whytree.core.models.nodes import Nodes


@dataclass(frozen=True)
class TreeLayout:
    """The nodes that a drawing shows, and the row in which each stands."""

    order: list[int]  # the nodes drawn, parents first
    children: dict[int, list[int]]  # those drawn; empty for a leaf or a folded split
    row: dict[int, float]
    rest_row: dict[int, float]  # for a split with only some branches drawn, the row of the note that counts the rest
    n_rows: int


def lay_out(tree: Nodes, root: int, max_nodes: int, required: Iterable[int]) -> TreeLayout:
    """Choose at most about `max_nodes` nodes under `root`, including the `required` ones, and give each a row.

    Every end of the drawing has a row to itself, and a split stands midway between its outer branches. So a subtree has
    a band of rows to itself, and nothing overlaps however wide its labels are.
    """
    children = _chosen(tree, root, max_nodes, required)
    order = []
    row: dict[int, float] = {}
    rest_row: dict[int, float] = {}
    n_rows = 0
    stack = [(root, False)]
    while stack:
        node, finished = stack.pop()
        drawn = children[node]
        if not finished:
            order.append(node)
            stack += [(node, True), *((child, False) for child in reversed(drawn))]
        elif not drawn:
            row[node] = n_rows
            n_rows += 1
        else:
            if len(drawn) < len(tree[node].children):
                rest_row[node] = n_rows
                n_rows += 1
            row[node] = (row[drawn[0]] + rest_row.get(node, row[drawn[-1]])) / 2
    return TreeLayout(order, children, row, rest_row, n_rows)


def _chosen(tree: Nodes, root: int, max_nodes: int, required: Iterable[int]) -> dict[int, list[int]]:
    """The required nodes with their ancestors, then the branches of the splits with most rows, while there is room."""
    shown = {root}
    for node in required:
        ancestors = []
        while root < node < len(tree) and node not in shown:
            ancestors.append(node)
            node = tree[node].parent
        if node in shown:
            shown.update(ancestors)
    on_the_way = {tree[node].parent for node in shown - {root}}
    queue = [(root not in on_the_way, 0, root)]
    while queue:
        _, _, node = heapq.heappop(queue)
        hidden = [child for child in tree[node].children if child not in shown]
        room = max_nodes - len(shown)
        if len(hidden) <= room or (len(hidden) == 1 and node in on_the_way):
            shown.update(hidden)
        elif room > 1:
            shown.update(heapq.nlargest(room, hidden, key=lambda child: tree[child].samples))
        for child in shown.intersection(tree[node].children):
            heapq.heappush(queue, (child not in on_the_way, -tree[child].samples, child))
    return {node: [child for child in tree[node].children if child in shown] for node in shown}
