"""What the editor shows of a scorecard: the list of its features, and one feature's table line by line."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.kit.numbers import card_points
from whytree.core.learn.editing.bands import Bands, even_bands
from whytree.core.learn.editing.cards import current_bands
from whytree.core.learn.editing.evidence import BandEvidence, Characteristic, characteristic, placed_in
from whytree.core.learn.editing.tables import Table, read_bands, with_bands
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.models.model import Model
from whytree.core.schema.columns import Column
from whytree.service.editing.changes import fit_of
from whytree.service.kit.context import Context
from whytree.service.registry.version import Version
from whytree.service.web.console.editor.edges import Edge

_VERSIONS_KEPT = 8


@dataclass(frozen=True)
class PointRange:
    """The least and the most points that a line's rows get. They differ where other bands or features part the rows."""

    least: int
    most: int

    def __str__(self) -> str:
        return " to ".join(map(card_points, dict.fromkeys((self.least, self.most))))


@dataclass(frozen=True)
class Line:
    """One line of the table on the screen. Its points are None where the feature has no table."""

    evidence: BandEvidence
    before: PointRange | None
    after: PointRange | None
    categories: dict[str, BandEvidence]
    can_be_cut: bool


@dataclass(frozen=True)
class ListedFeature:
    """One feature in the list beside the table."""

    name: str
    information_value: float
    is_used: bool
    is_edited: bool
    has_concern: bool


class _SavedValues:
    """For the versions that were edited lately, the information value of each feature in its saved bands."""

    def __init__(self, _: Context) -> None:
        self.of = lru_cache(_VERSIONS_KEPT)(lambda _: dict[str, float]())


@dataclass(frozen=True, eq=False)
class CardView:
    """A saved scorecard with its training rows, and the tables that wait to replace its own."""

    version: Version
    data: TrainingData
    pending: Mapping[str, Table | None]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.data.columns]

    def _hand_table(self, feature: int) -> Table | None:
        name = self.names[feature]
        return self.pending.get(name) or self.version.content.report.tables.get(name)

    def bands(self, feature: int) -> Bands:
        """The bands that a feature has, or would have if it were given a table."""
        if table := self._hand_table(feature):
            return read_bands(table, self.data.columns[feature], self.data.X[:, feature])
        return current_bands(fit_of(self.version), self.data, feature)

    def table(self, feature: int) -> Table:
        """The table from which the next change to a feature starts."""
        return self._hand_table(feature) or with_bands(Table(), self.data.columns[feature], self.bands(feature))

    def evidence(self, feature: int) -> Characteristic:
        return characteristic(self.data, feature, self.bands(feature), self.version.content.feature_info)

    def middle_of(self, feature: int, band: int) -> Edge | None:
        """A round edge that parts a band of a number or date about evenly. None if its rows all have one value."""
        column = self.data.columns[feature]
        rows = self.data.take(self.bands(feature).of(column, self.data.X[:, feature]) == band)
        return next(iter(with_bands(Table(), column, even_bands(rows, feature, 2)).edges or []), None)

    def listed(self, ctx: Context, edited: Model, concerned: Collection[str]) -> list[ListedFeature]:
        """Every feature, the highest information value first. The order is the saved version's, so it holds still."""
        saved = ctx.part(_SavedValues).of(self.version)
        unedited = CardView(self.version, self.data, {})
        features = []
        for at, name in enumerate(self.names):
            if name not in saved:
                saved[name] = unedited.evidence(at).information_value
            value = self.evidence(at).information_value if self.pending.get(name) else saved[name]
            is_used = at in edited.used_features
            features.append(ListedFeature(name, value, is_used, name in self.pending, name in concerned))
        return sorted(features, key=lambda each: -saved[each.name])

    def lines(self, feature: int, edited: Model) -> list[Line]:
        """A feature's bands, codes and missing values, with their points in the saved card and in the `edited` one."""
        column = self.data.columns[feature]
        values = self.data.X[:, feature]
        places = placed_in(self.data, feature, self.bands(feature)).places
        before = _points_by_row(self.version.model, feature, self.data)
        after = _points_by_row(edited, feature, self.data)
        by_category = _by_category(self.data, feature, self.version.content.feature_info)
        lines = []
        for at, evidence in enumerate(self.evidence(feature).bands):
            rows = places == at
            own = values[rows]
            lines.append(
                Line(
                    evidence,
                    before=None if before is None else _range_of(before[rows]),
                    after=None if after is None else _range_of(after[rows]),
                    categories=_among(by_category, own, column),
                    can_be_cut=evidence.kind == "band" and not column.categories and len(np.unique(own)) > 1,
                )
            )
        return lines


def sharing_with(model: Model, feature: int) -> list[str]:
    """The other features in a feature's table."""
    features = model.trees[model.tree_of[feature]].features if feature in model.used_features else []
    return [model.columns[each].name for each in features if each != feature]


def _points_by_row(model: Model, feature: int, data: TrainingData) -> Ints | None:
    """What the feature's table gives each row. None if it has no table."""
    assert model.card is not None
    if feature not in model.used_features:
        return None
    tree = model.tree_of[feature]
    return np.array(model.card.points[tree])[model.trees[tree].apply(data.X, threads=1)]


def _range_of(points: Ints) -> PointRange | None:
    return PointRange(int(points.min()), int(points.max())) if len(points) else None


def _by_category(data: TrainingData, feature: int, feature_info: Mapping[str, FeatureInfo]) -> list[BandEvidence]:
    """The evidence on each category by itself, in the column's order. A number has none."""
    n_categories = len(data.columns[feature].categories)
    if not n_categories:
        return []
    alone = Bands(groups=tuple((category,) for category in range(n_categories)))
    return characteristic(data, feature, alone, feature_info).bands[:n_categories]


def _among(by_category: Sequence[BandEvidence], values: Floats, column: Column) -> dict[str, BandEvidence]:
    """The evidence on each category that is among these values, in their order or else the commonest first."""
    if not by_category:
        return {}
    present = np.unique(values[values >= 0]).astype(int).tolist()
    ranks = np.nan_to_num(column.ranks, nan=len(column.order))
    present.sort(key=lambda at: (ranks[at], -by_category[at].count))
    return {column.categories[at]: by_category[at] for at in present}
