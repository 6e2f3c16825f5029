"""Running the kernels of one fit: sharing subtrees among threads, reporting progress, and stopping when told to.

Kernels run without the GIL, on a pool that lives for one call, so fits can run at once and survive a fork. The root's
split, and all of best-first growth, use one thread. A kernel returns after a bounded amount of work, so that the
progress callback can cancel the fit by raising.
"""

import math
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

import numpy as np

from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import Progress
from whytree.core.learn.exact.assemble import Piece, piece_of, tree_of
from whytree.core.learn.exact.kernels.growth import Growth, describe_nodes, grow_nodes
from whytree.core.learn.exact.kernels.histograms import Sums
from whytree.core.learn.exact.kernels.layout import ABSOLUTE_ERROR, NONE, R2, FitJob
from whytree.core.learn.exact.memory import n_rows_of, new_family, new_growth, new_scratch, with_room
from whytree.core.models.tree import Tree
from whytree.core.schema.columns import Column

# Work is counted in additions of one value to a histogram, which take about a nanosecond.
_WORK_A_CALL = 1 << 25  # between two reports of progress
_WORK_A_THREAD = 1 << 19  # a node with less is not worth handing to another thread
_SECONDS_A_REPORT = 0.1

_compiled: set[type] = set()


@dataclass(frozen=True)
class Subtree:
    """A described node that is yet to be grown, with the histogram that it inherited."""

    root: Growth
    histogram: Floats | None = None


class Grower:
    """Grows one tree. Every node's split depends only on its rows and its path, so threads cannot change the tree."""

    def __init__(self, job: FitJob, columns: tuple[Column, ...], n_groups: int, weight_unit: float) -> None:
        self._job = job
        self._columns = columns
        self._n_groups = n_groups
        self._weight_unit = weight_unit
        self._memory = threading.local()
        self._pieces: list[Piece] = []
        self._done: dict[int, float] = {}  # by thread: its share of the whole
        by_criterion = {ABSOLUTE_ERROR: 32, R2: 32 + len(job.buckets.columns) ** 2}
        self._work_a_row = max(len(job.features), 1) * by_criterion.get(job.rules.criterion, 1)

    def grow(
        self, seed: int, threads: int, progress: Progress, bounds: tuple[float, float] = (-math.inf, math.inf)
    ) -> Tree:
        """Grow the whole tree. `bounds` are the monotonic floor and ceiling of the root's children."""
        family = self._working_memory()[0]
        if type(family) not in _compiled:
            progress(0.0, "compiling")
            grow_nodes(family, self._job, self._working_memory()[1], new_growth(self._job, 1), 0)
            _compiled.add(type(family))
        root = Subtree(self.describe_root(seed, bounds))
        progress(0.0, "growing")

        def report() -> None:
            progress(min(sum(self._done.copy().values()), 1.0), "growing")

        work = n_rows_of(self._job) * self._work_a_row
        alone = threads == 1 or self._job.rules.max_leaves or work < _WORK_A_THREAD
        if alone and work < _WORK_A_CALL:
            self._grow_subtree(root, math.inf, report)
        else:
            self._grow_on_threads(root, 1 if alone else threads, report)
        progress(1.0, "growing")
        return tree_of(self._pieces)

    def describe_root(self, seed: int, bounds: tuple[float, float]) -> Growth:
        """Work out the root's figures, which complete the rules that are relative to it."""
        job = self._job
        growth = new_growth(self._job, 1)
        root = growth.nodes[0]
        root["samples"] = n_rows_of(job)
        root["key"] = seed % 2**64
        root["kept"] = True
        root["floor"], root["ceiling"] = bounds
        growth.tally["nodes"] = growth.tally["leaves"] = 1
        describe_nodes(self._working_memory()[0], job, growth)
        unit = float(root["unit"])
        scale = unit if job.rules.criterion == ABSOLUTE_ERROR else unit * unit
        least = job.rules.min_decrease
        if least:
            least = least * float(root["weight"]) * scale
        rules = job.rules._replace(root_unit=unit, root_impurity=float(root["impurity"]), min_decrease=least)
        self._job = job._replace(rules=rules)
        return growth

    def _working_memory(self) -> tuple:
        """This thread's memory for the criterion, and its scratch."""
        if not hasattr(self._memory, "own"):
            self._memory.own = new_family(self._job, self._n_groups), new_scratch(self._job, self._n_groups)
        return self._memory.own

    def _grow_on_threads(self, root: Subtree, threads: int, report: Callable[[], None]) -> None:
        """Share the subtrees among a pool of threads.

        The calling thread only waits, so that it can report, and be cancelled, in the middle of a long node.
        """
        shared_from = max(n_rows_of(self._job) / (4 * threads), _WORK_A_THREAD / self._work_a_row)
        with ThreadPoolExecutor(threads) as pool:

            def start(subtree: Subtree) -> Future[list[Subtree]]:
                return pool.submit(self._grow_subtree, subtree, shared_from if threads > 1 else math.inf, lambda: None)

            try:
                running = {start(root)}
                while running:
                    finished, running = wait(running, _SECONDS_A_REPORT, FIRST_COMPLETED)
                    running |= {start(subtree) for future in finished for subtree in future.result()}
                    report()
            finally:
                self._job.cancelled[0] = True

    def _grow_subtree(self, subtree: Subtree, shared_from: float, report: Callable[[], None]) -> list[Subtree]:
        """Grow all of it or, if it has at least `shared_from` rows, only its root, and return its open children."""
        job = self._job
        growth = subtree.root
        family, scratch = self._working_memory()
        if isinstance(family, Sums):
            family.histograms.in_use[:] = False
            if subtree.histogram is not None:
                family.histograms.cells[0] = subtree.histogram
                family.histograms.in_use[0] = True
        growth.nodes["histogram"] = NONE if subtree.histogram is None else 0
        growth.stack[0] = 0
        growth.tally["stacked"] = not growth.nodes["settled"][0]
        share = growth.nodes["samples"][0] >= shared_from
        thread = threading.get_ident()
        before = self._done.get(thread, 0.0)
        while not job.cancelled[0]:
            growth = with_room(job, growth, self._n_groups)
            grow_nodes(family, job, scratch, growth, 1 if share else _WORK_A_CALL // self._work_a_row + 1)
            tally = growth.tally[0]
            by_leaves = tally["leaves"] / job.rules.max_leaves if job.rules.max_leaves else 0.0
            self._done[thread] = before + float(max(tally["rows_done"] / n_rows_of(job), by_leaves))
            if share or tally["stacked"] + tally["heaped"] == 0:
                break
            report()
        waiting = growth.stack[: growth.tally["stacked"][0]] if share else []
        left_open = [self._detach(growth, number) for number in waiting]
        self._pieces.append(piece_of(growth, job.rules, self._weight_unit, self._columns))
        return left_open

    def _detach(self, growth: Growth, number: int) -> Subtree:
        """Take an open node out of `growth`, as a subtree that another thread can grow."""
        own = new_growth(self._job, 1)
        own.nodes[0] = growth.nodes[number]
        own.value[0] = growth.value[number]
        own.counts[0] = growth.counts[number]
        own.tally["nodes"] = 1
        growth.nodes["kept"][number] = False
        histogram = own.nodes["histogram"][0]
        if histogram == NONE:
            return Subtree(own)
        family, _ = self._working_memory()
        return Subtree(own, np.array(family.histograms.cells[histogram]))
