"""The rows under study: a version's test rows, a data set, or the decisions that the version's model made."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Literal

import numpy as np

from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.kit.arrays import Bools, Floats
from whytree.core.kit.feedback import Notice, Progress, no_progress
from whytree.core.schema.columns import Column
from whytree.core.schema.reading import Reading
from whytree.service.datasets.matrix import load_as
from whytree.service.datasets.schemas import Dataset
from whytree.service.datasets.storage.store import get_dataset
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import now
from whytree.service.kit.errors import Invalid, NotFound, suggestion
from whytree.service.ledger.reading.logged import LogReader, Selection, count_by_version, require_stored_makers
from whytree.service.ledger.schemas import Period
from whytree.service.populations.attributes import Attribute, OpenColumn
from whytree.service.populations.conditions import outside_the_sample
from whytree.service.populations.outcomes import checked_weights, load_targets
from whytree.service.populations.recorded import WantedFields, read_recorded
from whytree.service.populations.revisions import policy_change_warnings, sharing_the_model
from whytree.service.populations.rows import tested_rows
from whytree.service.populations.schemas import ChosenRows, Population, VersionSpan
from whytree.service.populations.uncounted import rules_not_counted
from whytree.service.registry.version import Version
from whytree.service.registry.versions import why_rows_absent


@dataclass(frozen=True, eq=False)
class LoadedPopulation:
    """The parts of a population that were asked for."""

    population: Population
    matrices: list[Floats]  # for each version asked for, its features
    attributes: list[Attribute]
    outcomes: Floats | None  # positions in the classes, or numbers; NaN where unknown
    probabilities: dict[str, Floats]
    name_row: Callable[[int], str]  # as an error can cite it
    weight: Floats | None = None  # if the version was trained with weights, and these rows have them too
    positions: Bools | None = None  # of test rows: which rows of their data set they are
    observed: Observed | None = None  # only for recorded decisions
    days: Floats | None = None  # each row's encoded date: by default, the time of a recorded decision

    @property
    def y(self) -> Floats | None:
        """The outcomes for figures that are weighted. As in training, a row with a weight of 0 has none."""
        if self.outcomes is None or self.weight is None:
            return self.outcomes
        return np.where(self.weight > 0, self.outcomes, np.nan)


@dataclass(frozen=True, eq=False)
class PopulationSource:
    """Where a population's rows are. With neither `dataset` nor `decisions`, they are the version's test rows."""

    ctx: Context
    version: Version
    dataset: str | None = None
    decisions: Period | None = None
    outcome_column: str | None = None  # of the data set, if it is not named as the target is
    sent_dates: Sequence[str] = ()  # fields of recorded decisions that hold dates, though training never saw them
    # Whose recorded decisions are covered: those of every version with the same `model`; of those that also took all
    # its `inputs`, so that they can be decided again; or of those that also have the same `policy`.
    same: Literal["model", "inputs", "policy"] = "model"

    @classmethod
    def of(cls, ctx: Context, version: Version, request: ChosenRows) -> "PopulationSource":
        return cls(ctx, version, request.dataset, request.decisions, request.outcome_column)

    def load(
        self,
        versions: Sequence[Version] = (),
        attributes: Sequence[str] = (),
        *,
        probabilities: Sequence[str] = (),
        outcomes: bool = False,
        latest: int | None = None,
        progress: Progress = no_progress,
    ) -> LoadedPopulation:
        """Read only what is asked for. `latest` bounds the number of recorded decisions.

        Without it, the period's blocks are checked too, so that no decision can have been taken out.
        """
        if self.decisions is not None:
            return self._recorded(self.decisions, versions, attributes, probabilities, latest, progress)
        chosen: Bools | None = None
        dataset_id = self.dataset
        if dataset_id is None:
            dataset_id, chosen = self._test_rows()
        dataset = get_dataset(self.ctx, dataset_id)

        def pick(values: Floats) -> Floats:
            return values if chosen is None else values.T.compress(chosen, axis=-1).T

        columns = [self._attribute_column(name, dataset) for name in attributes]
        values = pick(load_as(self.ctx, dataset.id, columns, self.version.content.readings)) if columns else None
        load = partial(load_as, self.ctx, dataset.id, progress=progress, for_figures=True)
        matrices = [pick(load(each.decider.columns, each.content.readings)) for each in versions]
        y = self._targets(dataset, only_sample=chosen is not None) if outcomes else None
        weight = self._weights(dataset, chosen) if versions or outcomes else None
        population = Population(
            kind="dataset" if chosen is None else "test_rows",
            rows=dataset.rows if chosen is None else int(chosen.sum()),
            dataset=dataset.id,
            dataset_name=dataset.name,
            dataset_sha256=dataset.sha256,
        )
        settled = [
            column.with_sorted_categories(values[:, at]) for at, column in enumerate(columns) if values is not None
        ]
        shares = {name: pick(self._probabilities(name, dataset)) for name in probabilities}

        def name_row(row: int) -> str:
            return f"row {1 + (row if chosen is None else np.flatnonzero(chosen)[row]):,} of {dataset.name!r}"

        return LoadedPopulation(
            population=population,
            matrices=matrices,
            attributes=settled,
            outcomes=None if y is None else pick(y),
            probabilities=shares,
            name_row=name_row,
            weight=None if weight is None else pick(weight),
            positions=chosen,
        )

    def require_rows(self, population: Population) -> None:
        """Refuse a population that is empty."""
        if population.rows:
            return
        if population.kind != "decisions":
            raise Invalid("empty_population", "The data set has no rows. Send another dataset.", "dataset")
        others = population.other_versions
        advice = f"Other versions made {others:,}: name one of them, or widen" if others else "Widen"
        detail = f"{self.version.reference} made no recorded decision in that period. {advice} `from` and `to`."
        raise Invalid("empty_population", detail, "decisions")

    def warnings(self, population: Population) -> Iterator[Notice]:
        """What a reader must know of where the rows came from."""
        content = self.version.content
        if others := population.other_versions:
            differs = "model or policy" if self.same == "policy" else "model"
            message = (
                f"Versions with another {differs} made {others:,} of the period's decisions. They are not covered."
            )
            yield Notice("other_versions", message)
        yield from policy_change_warnings(self.ctx, self.version, population.versions)
        if population.kind == "dataset" and population.dataset_sha256 == content.dataset_sha256:
            was = (
                "took its figures from this data set. If it was trained on it too,"
                if content.report.source
                else "was trained on this data set, so"
            )
            yield Notice("training_rows", f"The version {was} its error rates look too good.")
        yield from outside_the_sample(self.ctx, content, population)
        with suppress(NotFound):  # the data set may have been deleted since its rows were read
            if population.dataset:
                dataset = get_dataset(self.ctx, population.dataset)
                yield from rules_not_counted(self.version.decider, content.readings, dataset)
        if not content.drift.features:
            message = "The version was imported with no data set, so the drift of its features is not measured."
            yield Notice("no_baseline", message)

    def readings(self) -> dict[str, Reading]:
        """How to read each column that these rows can be grouped by."""
        if self.dataset is None:
            return self._readings(None)
        dataset = get_dataset(self.ctx, self.dataset)
        return {name: each for name, each in self._readings(dataset).items() if _has_column(dataset, name)}

    def _readings(self, dataset: Dataset | None) -> dict[str, Reading]:
        """How to read each column, including a data set's attributes that the training data did not have."""
        more = dataset.readings if dataset else dict.fromkeys(self.sent_dates, Reading(type="date"))
        return {**more, **self.version.content.readings}

    def _test_rows(self) -> tuple[str, Bools]:
        if (reason := why_rows_absent(self.ctx, self.version)) is None:
            dataset, chosen = tested_rows(self.ctx, self.version)
            if chosen.any():
                return dataset, chosen
            reason = "was trained on all its rows, so it has no test rows"
        name = self.version.reference
        detail = f'{name} {reason}. Send a "dataset", or "decisions": {{}} for its recorded decisions.'
        raise Invalid("empty_population", detail, "dataset")

    def _attribute_column(self, name: str, dataset: Dataset | None) -> OpenColumn:
        known = self._readings(dataset)
        if name not in known:
            detail = f"There is no column {name!r} to group the rows by. {suggestion(name, known)}"
            raise Invalid("unknown_attribute", detail, "protected")
        return OpenColumn(name, known[name].type)

    def _probabilities(self, name: str, dataset: Dataset) -> Floats:
        column = dataset.column(name, "probabilities")
        if column.type != "numeric":
            detail = f"The column {name!r} must hold only numbers from 0 to 1, or nothing. Correct the file."
            raise Invalid("bad_probabilities", detail, "probabilities")
        return load_as(self.ctx, dataset.id, [Column(name)], {})[:, 0]

    def _targets(self, dataset: Dataset, *, only_sample: bool) -> Floats | None:
        """A data set's outcomes. With `only_sample`, those of rows that fail the version's `where` are not read."""
        content = self.version.content
        name = self.outcome_column or content.target
        if self.outcome_column is not None:
            dataset.column(name, "outcome_column")  # which refuses a name that it lacks
        elif not _has_column(dataset, name):
            return None
        weight = content.weight if _has_column(dataset, content.weight) else None
        where = content.where if only_sample else []
        setup = content.model_copy(update={"target": name, "weight": weight, "where": where})
        readings = {**content.readings, name: content.readings[content.target]}
        field = "dataset" if self.outcome_column is None else "outcome_column"
        targets = load_targets(self.ctx, dataset.id, setup, self.version.model.classes, readings, field)
        return np.where(targets.y >= 0, targets.y, np.nan) if self.version.model.classes else targets.y

    def _weights(self, dataset: Dataset, chosen: Bools | None) -> Floats | None:
        """A data set's weights. One with the training file's weight column is a sample of the same kind as that was."""
        content = self.version.content
        if content.weight is None or not _has_column(dataset, content.weight):
            return None
        column = Column(content.weight)
        values = load_as(self.ctx, dataset.id, [column], content.readings)[:, 0]
        if np.isnan(values).all():
            return None
        weight = checked_weights(column, values, np.ones(len(values), np.bool_) if chosen is None else chosen)
        if not (weight > 0).any():
            raise Invalid("bad_weight", f"Every weight in {column.name!r} is 0. Some must be above it.", "dataset")
        return weight

    def _makers(self, numbers: Sequence[int]) -> dict[int, Version]:
        """Of the versions that made decisions, those whose decisions are covered."""
        try:
            makers = sharing_the_model(self.ctx, self.version, numbers)
        except NotFound:
            require_stored_makers(self.ctx, self.version.name)
            raise
        if self.same == "model":
            return makers
        if self.same == "policy":
            return {at: each for at, each in makers.items() if each.fingerprint == self.version.fingerprint}
        inputs = {column.name for column in self.version.decider.sent_columns}
        sent = {at: {column.name for column in each.decider.sent_columns} for at, each in makers.items()}
        return {at: each for at, each in makers.items() if inputs <= sent[at]}

    def _recorded(
        self,
        period: Period,
        versions: Sequence[Version],
        attributes: Sequence[str],
        probabilities: Sequence[str],
        latest: int | None,
        progress: Progress,
    ) -> LoadedPopulation:
        """As `load`, from the decision log."""
        start = period.start
        end = min(period.end or now(), now())
        counts = count_by_version(self.ctx, self.version.name, start, end)
        makers = self._makers(list(counts))
        covered = sum(counts[number] for number in makers)
        columns = [self._attribute_column(name, None) for name in attributes]
        wanted = WantedFields(versions, self.same == "inputs", columns, self._readings(None), probabilities)
        selection = Selection(self.version.name, makers, start, end, latest)
        rows = read_recorded(LogReader(self.ctx, selection, covered), self.version, wanted, progress)
        population = Population(
            kind="decisions",
            rows=len(rows.days),
            start=start,
            end=end,
            decisions_in_period=covered,
            other_versions=sum(counts.values()) - covered,
            versions=self._spans(makers, rows.made_by, rows.days),
        )
        return LoadedPopulation(
            population=population,
            matrices=rows.matrices,
            attributes=rows.attributes,
            outcomes=rows.observed.y,
            probabilities=rows.probabilities,
            name_row=lambda row: f"decision {selection.id_at(self.ctx, row)}",
            observed=rows.observed,
            days=rows.days,
        )

    def _spans(self, makers: dict[int, Version], made_by: np.ndarray, days: Floats) -> list[VersionSpan]:
        spans = [
            VersionSpan(
                version=number,
                decisions=len(own),
                first_at=datetime.fromtimestamp(own.min() * 86_400, UTC),
                last_at=datetime.fromtimestamp(own.max() * 86_400, UTC),
                same_policy=maker.fingerprint == self.version.fingerprint,
            )
            for number, maker in makers.items()
            if len(own := days[made_by == number])
        ]
        return sorted(spans, key=lambda span: span.first_at)


def _has_column(dataset: Dataset, name: str | None) -> bool:
    return name is not None and name.casefold() in map(str.casefold, dataset.positions)
