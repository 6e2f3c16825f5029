"""Starting evaluations, and finding them again."""

from whytree.core.analysis.monitoring.periods import Periods, periods_of
from whytree.service.datasets.matrix import match_columns
from whytree.service.datasets.store import get_dataset
from whytree.service.evaluations.schemas import Evaluation, EvaluationRequest, EvaluationSummary
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.jobs.queue import submit
from whytree.service.kit.jobs.schemas import Job
from whytree.service.populations.rows import require_date
from whytree.service.populations.sources import Loaded, Source
from whytree.service.registry.archive import Archive, archive_table
from whytree.service.registry.cache import resolve

EVALUATIONS = Archive("evaluation", archive_table("evaluations"), EvaluationSummary, Evaluation)


def date_columns(request: EvaluationRequest, source: Source) -> list[str]:
    """The one that the periods need, or none."""
    if request.by is None or (request.by.column is None and request.decisions is not None):
        return []
    require_date(request.by.column, source.readings(), "by.column")
    return [str(request.by.column)]


def periods_in(loaded: Loaded, request: EvaluationRequest) -> Periods:
    if request.by is None:
        return Periods.none(loaded.population.rows)
    days = loaded.attributes[0][1] if loaded.attributes else loaded.days
    assert days is not None
    return periods_of(days, request.by.every)


def check_evaluation(ctx: Context, request: EvaluationRequest) -> EvaluationRequest:
    """Check all that the dates alone can show. Gives the request for the version that is named now."""
    version = resolve(ctx, request.model)
    if request.dataset is not None:
        match_columns(get_dataset(ctx, request.dataset), [column.name for column in version.decider.columns])
    source = Source(ctx, version, request.dataset, request.decisions)
    loaded = source.load(attributes=date_columns(request, source), latest=1)
    source.require_rows(loaded.population)
    periods_in(loaded, request)
    return request.model_copy(update={"model": f"{version.name}@{version.number}"})


def start_evaluation(ctx: Context, request: EvaluationRequest, caller: Caller) -> Job:
    pinned = check_evaluation(ctx, request)
    return submit(ctx, "evaluation", pinned, caller, datasets=[request.dataset] if request.dataset else [])
