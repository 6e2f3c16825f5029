"""The specification's scoring procedure, run on a set of rows, as far as what is known of them allows."""

from collections import defaultdict
from typing import NamedTuple, TypeAlias
from xml.etree.ElementTree import Element

from whytree.core.imports.pmml.elements import choice
from whytree.core.imports.pmml.nodes import FileNode, Target, likeliest, shares_of
from whytree.core.imports.pmml.predicates import Known, Predicate, is_settled, simplified, size_of, unknown_as_false
from whytree.core.schema.columns import Label

_MIXING = ("weightedConfidence", "aggregateNodes")
_STRATEGIES = ("none", "lastPrediction", "nullPrediction", "defaultChild", *_MIXING)

Weighted: TypeAlias = tuple[tuple[FileNode, float], ...]


class Walk(NamedTuple):
    """Scoring that is under way at `node`. Only the strategies that mix several nodes use the last four fields."""

    node: FileNode
    child: int = -1  # whose predicate is at hand; -1 if the node has only just been entered
    predicate: Predicate = None  # what is left of that
    chosen: tuple[FileNode, ...] = ()  # the earlier children that are to be followed
    weight: float = 1.0
    waiting: Weighted = ()  # other nodes to go on from
    reached: Weighted = ()

    @property
    def is_mixed(self) -> bool:
        return bool(self.waiting or self.reached or self.chosen)


class End(NamedTuple):
    """The nodes whose predictions make the answer. With none, there is no prediction."""

    reached: Weighted = ()


class ScoringProcedure:
    """Follows a file's nodes as its strategies for missing values and for no true child say."""

    def __init__(self, model: Element, target: Target) -> None:
        self._when_unknown = choice(model, "missingValueStrategy", _STRATEGIES, "none")
        if self._when_unknown in _MIXING and not target.classifies:  # the specification mixes only classes
            self._when_unknown = "nullPrediction"
        strategies = ("returnNullPrediction", "returnLastPrediction")
        when_none_holds = choice(model, "noTrueChildStrategy", strategies, "returnNullPrediction")
        self._keeps_last = when_none_holds == "returnLastPrediction"
        self._fallback = target.fallback()
        self.tests_made = 0

    @property
    def stops_at_splits(self) -> bool:
        """Whether a row for which no branch holds gets the split's own answer, as if that were one more leaf."""
        return self._keeps_last and self._when_unknown not in _MIXING

    def advance(self, state: Walk | End, known: Known) -> Walk | End:
        """Go on to the end, or to a predicate that `known` does not settle."""
        while isinstance(state, Walk):
            state = self.step(state, known)
            if isinstance(state, Walk) and state.child >= 0:
                break
        return state

    def step(self, walk: Walk, known: Known) -> Walk | End:
        """Go on as `advance` does, but no further than the entry to the next node."""
        node = walk.node
        chosen = walk.chosen
        for at in range(max(walk.child, 0), len(node.children)):
            child = node.children[at]
            holds = self._simplified(walk.predicate if at == walk.child else child.predicate, known)
            if not is_settled(holds):
                return walk._replace(child=at, predicate=holds, chosen=chosen)
            if holds or (holds is None and self._when_unknown in _MIXING):
                chosen += (child,)
                if holds and (len(chosen) == 1 or self._when_unknown == "aggregateNodes"):
                    break
            elif holds is None and self._when_unknown == "defaultChild" and node.default:
                return Walk(node.default)
            elif holds is None and self._when_unknown != "none":
                return self._finish(walk, node if self._when_unknown == "lastPrediction" else None)
        if not chosen:
            return self._finish(walk, node if self._keeps_last or not node.children else None)
        total = sum(child.rows for child in chosen)
        (first, weight), *others = [
            (each, walk.weight * (each.rows / total if total else 1 / len(chosen))) for each in chosen
        ]
        return Walk(first, weight=weight, waiting=(*others, *walk.waiting), reached=walk.reached)

    def _simplified(self, predicate: Predicate, known: Known) -> Predicate:
        self.tests_made += size_of(predicate)
        left = simplified(predicate, known)
        return unknown_as_false(left) if self._when_unknown == "none" else left

    def _finish(self, walk: Walk, node: FileNode | None) -> Walk | End:
        reached = walk.reached if node is None or node.score is None else (*walk.reached, (node, walk.weight))
        if walk.waiting:
            (following, weight), *rest = walk.waiting
            return Walk(following, weight=weight, waiting=tuple(rest), reached=reached)
        if not reached and self._fallback:
            return End(((self._fallback, 1.0),))
        return End(reached)

    def answer(self, end: End) -> FileNode | None:
        """The node whose prediction is the answer, which is a new one if several are mixed.

        None if there is no prediction.
        """
        if len(end.reached) < 2:
            return end.reached[0][0] if end.reached else None
        totals: dict[Label, float] = defaultdict(float)
        adds_rows = self._when_unknown == "aggregateNodes"
        for node, weight in end.reached:
            for label, part in (node.counts if adds_rows else node.confidences).items():
                totals[label] += part if adds_rows else weight * part
        shares = shares_of(dict(totals))
        return FileNode(score=likeliest(shares), probabilities=shares) if shares else None
