"""Starting evaluations, and finding them again."""

from dataclasses import replace

import numpy as np

from whytree.core.analysis.monitoring.periods import periods_of
from whytree.core.kit.feedback import Progress, no_progress
from whytree.service.datasets.matrix import check_has_columns
from whytree.service.datasets.storage.store import get_dataset
from whytree.service.evaluations.schemas import Evaluation, EvaluationRequest, EvaluationSummary
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid
from whytree.service.kit.jobs.queue import submit
from whytree.service.kit.jobs.schemas import Job
from whytree.service.ledger.reading.dates import DECISIONS_SEARCHED, dates_sent
from whytree.service.populations.rows import require_date
from whytree.service.populations.schemas import Population
from whytree.service.populations.sources import LoadedPopulation, PopulationSource
from whytree.service.registry.archive import Archive, archive_table
from whytree.service.registry.cache import resolve
from whytree.service.registry.version import Version

EVALUATIONS = Archive("evaluation", archive_table("evaluations"), EvaluationSummary, Evaluation)
_DECISIONS_CHECKED = 100


def load_population(
    ctx: Context, version: Version, request: EvaluationRequest, *, whole: bool, progress: Progress = no_progress
) -> tuple[PopulationSource, LoadedPopulation]:
    """The rows, with any dates. Unless it is `whole`, only enough is read to check the request."""
    source = PopulationSource.of(ctx, version, request)
    column = _date_column(request, version)
    if column and request.decisions is not None:
        source = replace(source, sent_dates=[column])
    if request.by is not None and (column or request.decisions is None):
        require_date(column, source.readings(), "by.column")
    versions = [version] if whole else []
    latest = None if whole else _DECISIONS_CHECKED
    loaded = source.load(versions, [column] if column else [], outcomes=True, latest=latest, progress=progress)
    source.require_rows(loaded.population)
    if request.by is None:
        return source, loaded
    days = loaded.attributes[0][1] if column else loaded.days
    assert days is not None
    lacks_dates = source.sent_dates and column not in version.content.readings and np.isnan(days).all()
    if lacks_dates and (whole or _was_never_sent(ctx, version, loaded.population, source.sent_dates[0])):
        detail = (
            f"by.column names {column!r}, but the decisions were not sent a date of that name, written as 2026-03-31."
            " Leave it out to go by the time of each decision."
        )
        raise Invalid("not_a_date", detail, "by.column")
    periods_of(days, request.by.every)  # which refuses too many periods
    return source, replace(loaded, days=days)


def _was_never_sent(ctx: Context, version: Version, checked: Population, column: str) -> bool:
    """Whether all the period's decisions lack the date that those `checked` lack. False if only the job can tell."""
    in_period = checked.decisions_in_period or 0
    if checked.rows == in_period:
        return True
    if in_period + (checked.other_versions or 0) > DECISIONS_SEARCHED:
        return False
    return column not in dates_sent(ctx, version, checked.start, checked.end)


def _date_column(request: EvaluationRequest, version: Version) -> str | None:
    """The column that the periods go by. None where there are none, or they go by the time of each decision."""
    column = request.by.column if request.by else None
    is_own_time = request.decisions is not None and column == "decided_at" and column not in version.content.readings
    return None if is_own_time else column


def check_evaluation(ctx: Context, request: EvaluationRequest) -> EvaluationRequest:
    """Check all that the dates and the outcomes alone can show. Gives the request for the version that is named now."""
    version = resolve(ctx, request.model)
    if request.dataset is not None:
        check_has_columns(get_dataset(ctx, request.dataset), version.decider.columns, version.content.readings)
    load_population(ctx, version, request, whole=False)
    return request.model_copy(update={"model": version.reference})


def start_evaluation(ctx: Context, request: EvaluationRequest, caller: Caller) -> Job:
    """Check a request, and queue its job."""
    pinned = check_evaluation(ctx, request)
    return submit(ctx, "evaluation", pinned, caller, datasets=[request.dataset] if request.dataset else [])
