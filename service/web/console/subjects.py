"""What several pages look up about a version: its data set, others that suit it, and what charts take of it."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache, partial

import numpy as np

from whytree.service.charts.subject import Sample, Subject
from whytree.service.datasets.schemas import Dataset
from whytree.service.datasets.storage.store import get_dataset, list_datasets
from whytree.service.kit.context import Context
from whytree.service.kit.errors import NotFound
from whytree.service.kit.http.paging import Paging
from whytree.service.ledger.reading.logged import count_by_version
from whytree.service.populations.revisions import sharing_the_model
from whytree.service.populations.rows import version_rows
from whytree.service.registry.version import Version
from whytree.service.registry.versions import why_rows_absent

_DATASETS_OFFERED = 100
_DOTS = 900
_VERSIONS_KEPT = 8


def subject_of(version: Version) -> Subject:
    """The version as charts take it."""
    content = version.content
    scores = content.report.metrics
    test = scores.test if scores.test and scores.test.rows else None
    return Subject(
        decider=version.decider.without_rules(),
        target=content.target,
        baseline=content.drift,
        metrics=test or scores.train,
        tested=bool(test),
        weighted=bool(content.weight),
        imported=bool(content.report.source),
    )


def dataset_of(ctx: Context, version: Version) -> Dataset | None:
    """The data set that the version was trained on or imported with, if it is on this server."""
    with suppress(NotFound):
        dataset = get_dataset(ctx, version.content.dataset)
        if dataset.sha256 == version.content.dataset_sha256:
            return dataset
    return None


def datasets_for(ctx: Context, *versions: Version) -> list[Dataset]:
    """The recent data sets that have every column which these versions need, newest first."""
    needed = {
        column.name.casefold()
        for version in versions
        for column in version.decider.sent_columns
        if not version.content.readings[column.name].declared  # figures do without an input
    }
    suitable = []
    for summary in list_datasets(ctx, Paging(limit=_DATASETS_OFFERED)).items:
        with suppress(NotFound):  # it may have been deleted since it was listed
            dataset = get_dataset(ctx, summary.id)
            if needed <= set(map(str.casefold, dataset.positions)):
                suitable.append(dataset)
    return suitable


def decisions_by_its_model(ctx: Context, version: Version) -> int:
    """How many recorded decisions were made by the version, or by a revision with the same model."""
    counts = count_by_version(ctx, version.name, None, None)
    return sum(counts[number] for number in sharing_the_model(ctx, version, counts))


def spare_columns(version: Version, datasets: Iterable[Dataset]) -> dict[str, list[str]]:
    """For each data set's ID, the columns that could hold the version's outcomes."""
    inputs = {column.name.casefold() for column in version.decider.columns}
    return {
        dataset.id: [
            each.name for each in dataset.columns if each.name.casefold() not in inputs and each.type != "date"
        ]
        for dataset in datasets
    }


class _Samples:
    """The samples of the versions that were drawn lately."""

    def __init__(self, ctx: Context) -> None:
        self.of = lru_cache(_VERSIONS_KEPT)(partial(_load, ctx))


def _load(ctx: Context, version: Version) -> Sample:
    rows = version_rows(ctx, version)
    data = rows.test or rows.train
    chosen = np.random.default_rng(0).choice(data.n_rows, min(data.n_rows, _DOTS), replace=False)
    return Sample(data.take(chosen), "test" if rows.test else "training", data.n_rows)


def sample_of(ctx: Context, version: Version) -> Sample | None:
    """A few of the version's rows, for the dots in charts. None if its rows are not on this server."""
    return None if why_rows_absent(ctx, version) else ctx.part(_Samples).of(version)
