"""The evaluation job."""

from whytree.core.analysis.monitoring.evaluation import evaluate_population
from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.analysis.statistics.metrics import Metrics
from whytree.core.kit.feedback import part_of
from whytree.service.evaluations.findings import findings_of
from whytree.service.evaluations.schemas import Evaluation, EvaluationRequest, EvaluationResult
from whytree.service.evaluations.store import EVALUATIONS, date_columns, periods_in
from whytree.service.evaluations.warnings import warnings_of
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import now
from whytree.service.kit.jobs.running import RunningJob
from whytree.service.ledger.verify import require_whole_period
from whytree.service.populations.schemas import Population
from whytree.service.populations.sources import Source
from whytree.service.registry.cache import resolve
from whytree.service.registry.version import Version


def run(ctx: Context, job: RunningJob) -> EvaluationResult:
    request = EvaluationRequest.model_validate(job.request)
    version = resolve(ctx, request.model)
    source = Source(ctx, version, request.dataset, request.decisions)
    if period := request.decisions:
        require_whole_period(ctx, period.start, period.end, part_of(job.progress, 0.0, 0.2))
    loading = part_of(job.progress, 0.2, 0.8)
    loaded = source.load([version], date_columns(request, source), outcomes=True, progress=loading)
    source.require_rows(loaded.population)
    (X,) = loaded.matrices
    observed = loaded.observed or Observed.of(version.decider, X, loaded.y)
    periods, measuring = periods_in(loaded, request), part_of(job.progress, 0.8, 1.0)
    figures = evaluate_population(observed, X, version.content.drift, periods, measuring)
    result = Evaluation(
        **vars(figures.overall),
        id=job.id,
        model=version.name,
        version=version.number,
        created_at=now(),
        created_by=job.caller.name,
        population=loaded.population,
        by=request.by,
        findings=findings_of(figures, version.decider, _comparable_test(version, loaded.population)),
        fingerprint=version.fingerprint,
        favorable=version.decider.favorable_label,
        outcomes_selected=figures.outcomes_selected,
        calibration=figures.calibration,
        periods=figures.periods,
        departures=figures.departures,
        drift=figures.drift,
        warnings=[*source.warnings(loaded.population), *warnings_of(figures, version, request.by)],
    )
    with job.publishing() as connection:
        EVALUATIONS.add(connection, result)
    return EvaluationResult(evaluation=job.id)


def _comparable_test(version: Version, population: Population) -> Metrics | None:
    content = version.content
    seen = population.kind == "test_rows" or population.dataset_sha256 == content.dataset_sha256
    return None if seen or content.weight else content.report.metrics.test
