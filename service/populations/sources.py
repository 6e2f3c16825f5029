"""The rows under study: a version's test rows, a data set, or the decisions that the version made."""

import math
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import numpy as np

from whytree.core.analysis.fairness.reviews import Recorded
from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.kit.arrays import Bools, Floats
from whytree.core.kit.feedback import Notice, Progress, no_progress
from whytree.core.schema.columns import Column, Value
from whytree.core.schema.reading import Reading
from whytree.service.datasets.matrix import load_as
from whytree.service.datasets.schemas import Dataset
from whytree.service.datasets.store import get_dataset
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import now
from whytree.service.kit.errors import Invalid, suggestion
from whytree.service.ledger.schemas import Period
from whytree.service.ledger.search import Logged, count_by_version, iter_decisions
from whytree.service.populations.decided import Decided
from whytree.service.populations.rows import load_targets, tested_rows
from whytree.service.populations.schemas import Population
from whytree.service.registry.features import reader_of
from whytree.service.registry.version import Version
from whytree.service.registry.versions import why_rows_absent

Attribute = tuple[Column, Floats]

_NUMBER = Reading(type="numeric")


@dataclass(frozen=True, eq=False)
class Loaded:
    population: Population
    matrices: list[Floats]  # for each version asked for, its features
    attributes: list[Attribute]
    y: Floats | None  # positions in the classes, or numbers; NaN where unknown
    probabilities: dict[str, Floats]
    name_row: Callable[[int], str]  # as an error can cite it
    recorded: Recorded | None = None  # only for recorded decisions, of a version with a favorable label
    observed: Observed | None = None  # only for recorded decisions, as are `days`, their encoded times
    days: Floats | None = None


class _AnyValue(Column):
    """A column that learns its categories as it encodes them: a group that training never saw is still a group."""

    @cached_property
    def spellings(self) -> dict[str, str]:
        """The first spelling met of each label, by its folded case."""
        return {}

    def encode(self, value: Value) -> float:
        if self.type == "categorical" and value is not None:
            return self.positions.setdefault(str(value), float(len(self.positions)))
        return super().encode(value)

    def settled(self, values: Floats) -> Attribute:
        if self.type != "categorical":
            return Column(self.name, self.type), values
        column = Column(self.name, self.type, tuple(sorted(self.positions)))
        codes = np.array([*map(column.encode, self.positions), math.nan])
        return column, codes[np.nan_to_num(values, nan=len(self.positions)).astype(np.intp)]


@dataclass(frozen=True, eq=False)
class Source:
    ctx: Context
    version: Version
    dataset: str | None = None
    decisions: Period | None = None

    def load(
        self,
        versions: Sequence[Version] = (),
        attributes: Sequence[str] = (),
        *,
        probabilities: Sequence[str] = (),
        outcomes: bool = False,
        latest: int | None = None,
        progress: Progress = no_progress,
    ) -> Loaded:
        """Read only what is asked for. `latest` bounds the number of recorded decisions."""
        if self.decisions is not None:
            return self._recorded(self.decisions, versions, attributes, probabilities, outcomes, latest, progress)
        chosen: Bools | None = None
        dataset_id = self.dataset
        if dataset_id is None:
            dataset_id, chosen = self._test_rows()
        dataset = get_dataset(self.ctx, dataset_id)

        def pick(values: Floats) -> Floats:
            return values if chosen is None else values.T.compress(chosen, axis=-1).T

        columns = [self._attribute_column(name, dataset) for name in attributes]
        values = pick(load_as(self.ctx, dataset.id, columns, self.version.content.readings)) if columns else None
        matrices = [
            pick(load_as(self.ctx, dataset.id, each.decider.columns, each.content.readings, progress=progress))
            for each in versions
        ]
        y = self._targets(dataset) if outcomes else None
        population = Population(
            kind="dataset" if chosen is None else "test_rows",
            rows=dataset.rows if chosen is None else int(chosen.sum()),
            dataset=dataset.id,
            dataset_name=dataset.name,
            dataset_sha256=dataset.sha256,
        )
        settled = [column.settled(values[:, at]) for at, column in enumerate(columns) if values is not None]
        shares = {name: pick(self._probabilities(name, dataset)) for name in probabilities}

        def name_row(row: int) -> str:
            return f"row {1 + (row if chosen is None else np.flatnonzero(chosen)[row]):,} of {dataset.name!r}"

        return Loaded(population, matrices, settled, None if y is None else pick(y), shares, name_row)

    def require_rows(self, population: Population) -> None:
        if population.rows:
            return
        if population.kind != "decisions":
            raise Invalid("empty_population", "The data set has no rows. Send another dataset.", "dataset")
        others = population.other_versions
        advice = f"Other versions made {others:,}: name one of them, or widen" if others else "Widen"
        detail = f"{self._name} made no recorded decision in that period. {advice} `from` and `to`."
        raise Invalid("empty_population", detail, "decisions")

    def warnings(self, population: Population) -> list[Notice]:
        if others := population.other_versions:
            message = f"Other versions made {others:,} of the period's decisions. They are not covered."
            return [Notice("other_versions", message)]
        if population.kind == "dataset" and population.dataset_sha256 == self.version.content.dataset_sha256:
            was = (
                "took its figures from this data set. If it was trained on it too,"
                if self.version.content.report.source
                else "was trained on this data set, so"
            )
            return [Notice("training_rows", f"The version {was} its error rates look too good.")]
        if not self.version.content.drift.features:
            message = "The version was imported with no data set, so the drift of its features is not measured."
            return [Notice("no_baseline", message)]
        return []

    def readings(self) -> dict[str, Reading]:
        """Of the columns that these rows can be grouped by."""
        if self.dataset is None:
            return self._readings(None)
        dataset = get_dataset(self.ctx, self.dataset)
        held = set(map(str.casefold, dataset.positions))
        return {name: each for name, each in self._readings(dataset).items() if name.casefold() in held}

    def _readings(self, dataset: Dataset | None) -> dict[str, Reading]:
        """A data set may hold attributes that the training data did not."""
        return {**(dataset.readings if dataset else {}), **self.version.content.readings}

    @property
    def _name(self) -> str:
        return f"{self.version.name}@{self.version.number}"

    def _test_rows(self) -> tuple[str, Bools]:
        if (reason := why_rows_absent(self.ctx, self.version)) is None:
            dataset, chosen = tested_rows(self.ctx, self.version)
            if chosen.any():
                return dataset, chosen
            reason = "was trained on all its rows, so it has no test rows"
        detail = f'{self._name} {reason}. Send a "dataset", or "decisions": {{}} for its recorded decisions.'
        raise Invalid("empty_population", detail, "dataset")

    def _attribute_column(self, name: str, dataset: Dataset | None) -> _AnyValue:
        known = self._readings(dataset)
        if name not in known:
            detail = f"There is no column {name!r} to group the rows by. {suggestion(name, known)}"
            raise Invalid("unknown_attribute", detail, "protected")
        return _AnyValue(name, known[name].type)

    def _probabilities(self, name: str, dataset: Dataset) -> Floats:
        if name not in dataset.readings:
            detail = f"The data set {dataset.name!r} has no column {name!r}. {suggestion(name, dataset.readings)}"
            raise Invalid("unknown_column", detail, "probabilities")
        if dataset.readings[name].type != "numeric":
            detail = f"The column {name!r} must hold only numbers from 0 to 1, or nothing. Correct the file."
            raise Invalid("bad_probabilities", detail, "probabilities")
        return load_as(self.ctx, dataset.id, [Column(name)], {})[:, 0]

    def _targets(self, dataset: Dataset) -> Floats | None:
        content = self.version.content
        if content.target.casefold() not in map(str.casefold, dataset.positions):
            return None
        unweighted = content.model_copy(update={"weight": None})
        targets = load_targets(self.ctx, dataset.id, unweighted, self.version.model.classes, content.readings)
        return np.where(targets.usable, targets.y, np.nan)

    def _recorded(
        self,
        period: Period,
        versions: Sequence[Version],
        attributes: Sequence[str],
        probabilities: Sequence[str],
        outcomes: bool,
        latest: int | None,
        progress: Progress,
    ) -> Loaded:
        name, number = self.version.name, self.version.number
        start, end = period.start, min(period.end or now(), now())
        counts = count_by_version(self.ctx, name, start, end)
        own = counts.pop(number, 0)
        columns = [self._attribute_column(name, None) for name in attributes]
        # A matrix of its own for each version, which is then used as it lies: a copy would double the job's memory.
        features, cells, decided = [array("d") for _ in versions], array("d"), Decided(self.version.decider)
        log = partial(iter_decisions, self.ctx, name, start, end, number, newest_first=latest is not None)
        for row, decision in enumerate(islice(log(), latest)):
            if row % 1000 == 0:
                progress(row / max(own, 1), "reading decisions")
            for each, matrix in zip(versions, features, strict=True):
                matrix.extend(_encoded_features(each, decision))
            cells.extend(self._encoded_attributes(columns, decision))
            cells.extend(_probability(name, decision) for name in probabilities)
            decided.add(decision)
        observed, recorded, days = decided.arrays()
        rest = np.frombuffer(cells).reshape(len(days), len(columns) + len(probabilities))
        population = Population(
            kind="decisions",
            rows=len(days),
            start=start,
            end=end,
            decisions_in_period=own,
            other_versions=sum(counts.values()),
        )
        settled = [column.settled(rest[:, at]) for at, column in enumerate(columns)]
        widths = [len(each.decider.columns) for each in versions]
        return Loaded(
            population,
            [np.frombuffer(X).reshape(-1, width) for X, width in zip(features, widths, strict=True)],
            settled,
            observed.y if outcomes else None,
            dict(zip(probabilities, rest.T[len(columns) :], strict=True)),
            lambda row: f"decision {next(islice(log(), row, None)).decision_id}",
            recorded,
            observed,
            days,
        )

    def _encoded_attributes(self, columns: Sequence[_AnyValue], decision: Logged) -> Iterator[float]:
        for column in columns:
            reading, value = self.version.content.readings[column.name], None
            with suppress(ValueError):  # a column that was neither a feature nor protected was recorded unchecked
                value = reading.read(decision.features.get(column.name))
            if isinstance(value, str) and not reading.match_case:  # the version has no labels of such a column
                value = column.spellings.setdefault(value.casefold(), value)
            yield column.encode(value)


def _encoded_features(version: Version, decision: Logged) -> Iterator[float]:
    try:
        values = reader_of(version).read(decision.features)
    except Invalid as problem:
        detail = (
            f"{version.name}@{version.number} cannot decide the recorded decision {decision.decision_id}: "
            f"{problem.detail} Choose a later period, or a data set."
        )
        raise Invalid(problem.code, detail, "decisions") from None
    return map(Column.encode, version.decider.columns, values)


def _probability(name: str, decision: Logged) -> float:
    """It need not be a column of the training data, so it may have been recorded unchecked."""
    try:
        return Column(name).encode(_NUMBER.read(decision.features.get(name)))
    except ValueError as error:
        detail = f"In decision {decision.decision_id}, {name!r} is no probability: {error}"
        raise Invalid("bad_probabilities", detail, "probabilities") from None
