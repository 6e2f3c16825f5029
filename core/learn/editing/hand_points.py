"""Laying an analyst's points over a table's fitted ones, and finding where that has moved the probabilities."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from whytree.core.kit.arrays import Floats, Ints
from whytree.core.kit.feedback import Notice
from whytree.core.kit.numbers import percent
from whytree.core.learn.binned.pipeline import unit_weight
from whytree.core.learn.editing.table_trees import TableTree, sending_missing_to
from whytree.core.learn.editing.tables import Table
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.scorecard.finish import outcomes
from whytree.core.models.scorecard import Scorecard
from whytree.core.models.tree import Tree

_MOVED_ERRORS = 3.0  # standard errors, by which a row's rate must miss its probability for hand points to have moved it
_MOVED_GAP = 0.01
_LEAST_MOVE = 0.1  # in log odds: a row that is nearer than this to its fitted points is not to blame


@dataclass(frozen=True, eq=False)
class CardPart:
    """One table of a card that is being edited. One that stays as it was trained has no `table`."""

    tree: Tree
    reached: Ints
    table: Table | None = None
    rows: TableTree | None = None
    moved: Floats | None = None  # by node, how many points the analyst added to the fitted ones

    @property
    def feature(self) -> int:
        return int(self.tree.feature[0])

    @property
    def is_pointed_by_hand(self) -> bool:
        return self.table is not None and self.table.is_pointed_by_hand


def with_hand_points(part: CardPart, fitted: Floats, data: TrainingData) -> tuple[CardPart, Floats]:
    """Lay the analyst's points over the fitted ones. Rows that were given none keep their distance from the bands."""
    assert part.table is not None and part.rows is not None
    table = part.table
    bands = part.rows.band_leaves
    missing_leaf = part.rows.missing_leaf

    def mean_of_bands(points: Floats) -> float:
        return float(np.rint(np.average(points, weights=part.tree.weight[bands])))

    given = fitted[bands] if table.points is None else np.array(table.points[: len(bands)], np.float64)
    if table.points is None and table.missing == "neutral":
        given = given - mean_of_bands(given)  # so that neutral is 0
    fitted = np.where(part.tree.is_leaf, fitted + mean_of_bands(given - fitted[bands]), 0.0)
    points = fitted.copy()
    points[bands] = given

    placed = given.min() if table.missing == "worst" else mean_of_bands(given)
    if missing_leaf is None:
        if table.missing is not None:  # with no training row to give them a leaf, they join the band that is nearest
            part = replace(part, tree=sending_missing_to(part.tree, bands[np.abs(given - placed).argmin()]))
    elif table.missing in ("neutral", "worst"):
        points[missing_leaf] = placed
    elif table.points is not None and len(table.points) > len(bands):
        points[missing_leaf] = table.points[-1]
    elif data.safeguards and (column := data.columns[part.feature]).name in data.safeguards.capped:
        typical_leaf = part.tree.walk([column.typical or 0.0] * len(data.columns))[0][-1]
        points[missing_leaf] = min(points[missing_leaf], points[typical_leaf])
    return replace(part, moved=points - fitted), points


def moved_probabilities(card: Scorecard, parts: Sequence[CardPart], data: TrainingData) -> Iterator[Notice]:
    """A warning for each table whose hand points have taken a row's probability away from its training rows' rate."""
    chance = card.values[card.segments_of([part.reached for part in parts]), data.favorable]
    weight = unit_weight(data)
    for part in parts:
        if part.moved is None:
            continue
        leaves = part.tree.leaves
        total, stated, found, variance = (
            np.bincount(part.reached, weight * each)[leaves]
            for each in (1.0, chance, outcomes(data), weight * chance * (1 - chance))
        )
        gap = stated - found
        is_to_blame = np.sign(gap) * part.moved[leaves] >= _LEAST_MOVE * card.card.scale.per_log_odds
        errors = np.where(is_to_blame & (np.abs(gap) > _MOVED_GAP * total), np.abs(gap) / np.sqrt(variance), 0.0)
        if errors.max() > _MOVED_ERRORS:
            worst = int(errors.argmax())
            name = data.columns[part.feature].name
            message = (
                f"The points set by hand for {_row_in_words(part, leaves[worst])} of {name!r} have moved the"
                f" probabilities: the card states {percent(stated[worst] / total[worst])} there, where"
                f" {percent(found[worst] / total[worst])} of {part.tree.samples[leaves[worst]]:,} training rows were"
                " favorable."
            )
            yield Notice("hand_points", message, name)


def _row_in_words(part: CardPart, leaf: int) -> str:
    assert part.rows is not None
    return "missing values" if leaf == part.rows.missing_leaf else f"band {part.rows.band_leaves.index(leaf) + 1}"
