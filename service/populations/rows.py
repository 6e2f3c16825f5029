"""The rows that a version trains and is tested on, loaded the same way for the job and ever after."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from whytree.core.kit.arrays import Bools, Floats
from whytree.core.kit.feedback import Notice
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.directions import signs_by_position
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column, Label, describe_column
from whytree.core.schema.reading import Reading
from whytree.service.datasets.matrix import load_as, load_matrix
from whytree.service.datasets.storage.store import get_dataset
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Conflict, Invalid, suggestion
from whytree.service.populations.outcomes import Targets, load_targets
from whytree.service.populations.uncounted import rules_not_counted
from whytree.service.registry.content import Setup
from whytree.service.registry.lookup import version_fields
from whytree.service.registry.tables import model_versions
from whytree.service.registry.version import Version
from whytree.service.registry.versions import why_rows_absent

Part = Literal["train", "test"]


@dataclass(frozen=True, eq=False)
class RowsWanted:
    """Which columns of a training's data sets to load, how to read them, and which rows to test on."""

    setup: Setup
    readings: Mapping[str, Reading]
    features: Sequence[str] | Sequence[Column]  # a stored version's columns, or names for a new one
    classes: tuple[Label, ...]
    favorable: int | None
    held_out: Bools  # by row of the training data set
    directions: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class VersionRows:
    """A version's training rows and test rows, in memory."""

    train: TrainingData
    test: TrainingData | None
    held_out: Bools
    _ctx: Context
    _sources: Mapping[Part, tuple[str, Bools]]  # each part's data set, and which of its rows
    _readings: Mapping[str, Reading]

    def attribute(self, name: str, part: Part) -> tuple[Column, Floats]:
        """Any column of the data set or of the policy, for the rows of one part."""
        dataset, chosen = self._sources[part]
        reading = self._readings.get(name)
        if reading and (reading.declared or reading.formula):
            column = Column(name, reading.type, reading.labels)
            values = load_as(self._ctx, dataset, [column], self._readings, for_figures=True)[:, 0]
        else:
            column, values = load_column(self._ctx, dataset, name)
        return describe_column(name, column.type, values[chosen], column.categories), values[chosen]

    def read_by(self, decider: Decider) -> "VersionRows":
        """The same rows with the decider's columns, which include those that only its rules test."""
        return replace(self, train=self._as(decider, "train"), test=self.test and self._as(decider, "test"))

    def not_counted(self, decider: Decider) -> Iterator[Notice]:
        """A warning for each of the data sets that lacks an input which the decider's rules test."""
        for dataset in dict.fromkeys(dataset for dataset, _ in self._sources.values()):
            yield from rules_not_counted(decider, self._readings, get_dataset(self._ctx, dataset))

    def _as(self, decider: Decider, part: Part) -> TrainingData:
        data = getattr(self, part).named(column.name for column in decider.model.columns)
        dataset, chosen = self._sources[part]
        pairs = list(zip(data.columns, decider.model.columns, strict=True))
        if any(own.categories != wanted.categories for own, wanted in pairs):  # rules have named more
            columns = tuple(replace(own, categories=wanted.categories) for own, wanted in pairs)
            data = replace(data, X=_pick(load_as(self._ctx, dataset, columns, self._readings), chosen), columns=columns)
        if not (more := decider.policy.columns):
            return data
        ruled = _pick(load_as(self._ctx, dataset, more, self._readings, for_figures=True), chosen)
        X = np.vstack([data.X.T, ruled.T]).T  # still stored by column
        monotonic = data.monotonic and data.monotonic + (0,) * len(more)
        return replace(data, X=X, columns=data.columns + more, monotonic=monotonic)


def load_column(ctx: Context, dataset: str, name: str) -> tuple[Column, Floats]:
    """One column of a data set, and its encoded values."""
    (column,), values = load_matrix(ctx, dataset, [name])
    return column, values[:, 0]


def require_date(name: str | None, readings: Mapping[str, Reading], field: str) -> None:
    """Refuse a `field` of the request unless it names a column of dates."""
    dates = [own for own, reading in readings.items() if reading.type == "date"]
    if name not in dates:
        fault = "must name a column of dates" if name is None else f"names {name!r}, which is not a column of dates"
        advice = suggestion(name or "", dates) if dates else "These rows have none: write dates as 2026-03-31."
        raise Invalid("not_a_date", f"{field} {fault}. {advice}", field)


def load_rows(ctx: Context, wanted: RowsWanted, recognised: Callable[[Column, Floats], Column]) -> VersionRows:
    """Load the training and test rows. `recognised` gives a feature with its special codes and its order."""
    setup = wanted.setup
    targets = load_targets(ctx, setup.dataset, setup, wanted.classes, wanted.readings)
    columns, X = _load_features(ctx, wanted, targets.usable)
    training = targets.usable & ~wanted.held_out
    train_X = _pick(X, training)
    pairs = zip(columns, train_X.T, strict=True)
    columns = tuple(_described(recognised(column, values), values) for column, values in pairs)
    signs = signs_by_position(columns, wanted.directions)

    def part(X: Floats, targets: Targets, chosen: Bools) -> TrainingData:
        weight = None if targets.weight is None else targets.weight[chosen]
        directed = frozenset(wanted.directions)
        meant = frozenset(name for name, info in setup.feature_info.items() if info.missing)
        y = targets.y[chosen]
        return TrainingData(X, columns, y, wanted.classes, weight, wanted.favorable, signs, directed, meant)

    train = part(train_X, targets, training)
    tested = wanted.held_out
    if setup.test_dataset is not None:
        targets = load_targets(ctx, setup.test_dataset, setup, wanted.classes, wanted.readings)
        X = load_as(ctx, setup.test_dataset, columns, wanted.readings)
        tested = targets.usable
    test = part(_pick(X, tested), targets, tested) if tested.any() else None
    sources: dict[Part, tuple[str, Bools]] = {
        "train": (setup.dataset, training),
        "test": (setup.test_dataset or setup.dataset, tested),
    }
    return VersionRows(train, test, wanted.held_out, ctx, sources, wanted.readings)


def _load_features(ctx: Context, wanted: RowsWanted, sampled: Bools) -> tuple[tuple[Column, ...], Floats]:
    """The features, and their values in every row of the training data set. Derived ones come last."""
    dataset = wanted.setup.dataset
    given = tuple(each for each in wanted.features if isinstance(each, Column))
    if given:
        return given, load_as(ctx, dataset, given, wanted.readings)
    names = [each for each in wanted.features if isinstance(each, str)]
    columns, X = load_matrix(ctx, dataset, [name for name in names if not wanted.readings[name].formula])
    if wanted.setup.defines_sample:
        columns = tuple(_keep_sampled_categories(*each, sampled) for each in zip(columns, X.T, strict=True))
    if derived := tuple(Column(name) for name in names if wanted.readings[name].formula):
        X = np.vstack([X.T, load_as(ctx, dataset, derived, wanted.readings).T]).T  # still stored by column
    return columns + derived, X


def _keep_sampled_categories(column: Column, values: Floats, sampled: Bools) -> Column:
    """The column without the categories that only left-out rows have. `values` are encoded again, in place."""
    if column.type != "categorical":
        return column
    met = {column.decode(value) for value in np.unique(values[sampled]).tolist()}
    kept = replace(column, categories=tuple(category for category in column.categories if category in met))
    positions = kept.encode_all([*column.categories, None])
    values[:] = positions[np.nan_to_num(values, nan=len(column.categories)).astype(np.intp)]
    return kept


def _described(column: Column, values: Floats) -> Column:
    """The column with the range of its training values."""
    described = describe_column(column.name, column.type, values, column.categories, column.codes)
    return replace(described, order=column.order, typical=column.typical)


def rows_for_import(ctx: Context, setup: Setup, readings: Mapping[str, Reading], decider: Decider) -> VersionRows:
    """All the rows that have a target, read as an imported model reads them. Its columns take their ranges."""
    targets = load_targets(ctx, setup.dataset, setup, decider.classes, readings)
    X = _pick(load_as(ctx, setup.dataset, decider.model.columns, readings), targets.usable)
    columns = tuple(
        replace(
            describe_column(column.name, column.type, values, column.categories, column.codes), single=column.single
        )
        for column, values in zip(decider.model.columns, X.T, strict=True)
    )
    data = TrainingData(X, columns, targets.y[targets.usable], decider.classes, None, decider.favorable)
    held_out = np.zeros_like(targets.usable)
    return VersionRows(data, None, held_out, ctx, {"train": (setup.dataset, targets.usable)}, readings)


def _pick(X: Floats, chosen: Bools) -> Floats:
    """`X[chosen]`, still stored by column."""
    return X if chosen.all() else X.T.compress(chosen, axis=1).T


def held_out_rows(ctx: Context, version: Version) -> Bools:
    """By row of the training data set, whether the version was kept from learning it."""
    if reason := why_rows_absent(ctx, version):
        elsewhere = version.imported and not version.content.report.source
        advice = "Ask the server that trained it" if elsewhere else "Train a new version on rows that you hold"
        detail = f"{version.reference} {reason}. {advice}, or name a data set where you can."
        raise Conflict("rows_absent", detail)
    with ctx.db.read() as connection:
        bits = version_fields(connection, version.name, version.number, model_versions.c.held_out).held_out
    n_rows = get_dataset(ctx, version.content.dataset).rows
    return np.unpackbits(np.frombuffer(bits, np.uint8), count=n_rows).astype(np.bool_)


def version_rows(
    ctx: Context, version: Version, readings: Mapping[str, Reading] | None = None, features: Sequence[str] = ()
) -> VersionRows:
    """The rows that a stored version was made from, in its model's columns or in only some `features`.

    `readings` replace the version's own.
    """
    content = version.content
    columns = {column.name: column for column in version.model.columns}
    wanted = RowsWanted(
        setup=content,
        readings=readings or content.readings,
        features=[columns[name] for name in features or columns],
        classes=version.model.classes,
        favorable=version.decider.favorable,
        held_out=held_out_rows(ctx, version),
        directions=content.directions,
    )
    return load_rows(ctx, wanted, lambda column, _: column)


def sampled_rows(ctx: Context, version: Version, dataset: str) -> Bools:
    """By row of its training or test data set, whether the version learned from it or was tested on it."""
    content = version.content
    return load_targets(ctx, dataset, content, version.model.classes, content.readings).usable


def tested_rows(ctx: Context, version: Version) -> tuple[str, Bools]:
    """The data set that the version was tested on, and which of its rows. Loads no feature."""
    content = version.content
    held_out = held_out_rows(ctx, version)
    if (other := content.test_dataset) is None:
        return content.dataset, held_out
    return other, sampled_rows(ctx, version, other)
