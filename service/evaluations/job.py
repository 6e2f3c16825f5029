"""The evaluation job."""

from dataclasses import replace

from whytree.core.analysis.monitoring.evaluation import EvaluationFigures, evaluate_population
from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.analysis.statistics.metrics import Metrics
from whytree.core.kit.feedback import part_of
from whytree.service.evaluations.findings import findings_of
from whytree.service.evaluations.health import has_later_rows
from whytree.service.evaluations.schemas import Evaluation, EvaluationRequest, EvaluationResult
from whytree.service.evaluations.store import EVALUATIONS, load_population
from whytree.service.evaluations.warnings import warnings_of
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import now
from whytree.service.kit.jobs.running import RunningJob
from whytree.service.ledger.verify import require_whole_period
from whytree.service.populations.baselines import baseline_of
from whytree.service.registry.cache import resolve
from whytree.service.registry.version import Version


def run(ctx: Context, job: RunningJob) -> EvaluationResult:
    request = EvaluationRequest.model_validate(job.request)
    version = resolve(ctx, request.model)
    if period := request.decisions:
        require_whole_period(ctx, period.start, period.end, part_of(job.progress, 0.0, 0.2))
    loading = part_of(job.progress, 0.2, 0.8)
    source, loaded, periods = load_population(ctx, version, request, whole=True, progress=loading)
    (X,) = loaded.matrices
    observed = loaded.observed or Observed.of(version.decider, X, loaded.y, loaded.weight)
    baseline, cautions = baseline_of(ctx, version)
    figures = evaluate_population(observed, X, baseline, periods, part_of(job.progress, 0.8, 1.0))
    is_later = has_later_rows(loaded.population, version)
    one_policy = all(span.same_policy for span in loaded.population.versions)
    tested = _comparable_test(version, figures, one_policy) if is_later else None
    result = Evaluation(
        **vars(figures.overall),
        id=job.id,
        model=version.name,
        version=version.number,
        created_at=now(),
        created_by=job.caller.name,
        population=loaded.population,
        by=request.by,
        findings=findings_of(figures, version.decider, tested, one_policy=one_policy),
        later_rows=is_later,
        weight=None if loaded.weight is None else version.content.weight,
        fingerprint=version.fingerprint,
        favorable=version.decider.favorable_label,
        outcomes_selected=figures.outcomes_selected,
        calibration=figures.calibration,
        periods=figures.periods,
        departures=figures.departures,
        drift=figures.drift,
        warnings=[*source.warnings(loaded.population), *cautions, *warnings_of(figures, version, request.by)],
    )
    with job.publishing() as connection:
        EVALUATIONS.add(connection, result)
    return EvaluationResult(evaluation=job.id)


def _comparable_test(version: Version, figures: EvaluationFigures, one_policy: bool) -> Metrics | None:
    """The version's test metrics, without the shares of actions unless those were counted as they are here."""
    tested = version.content.report.metrics.test
    if tested is None:
        return None
    counted_alike = tested.referral_rate is not None or not (figures.overall.referral_rate or version.decider.rules)
    return tested if one_policy and counted_alike else replace(tested, favorable_rate=None, referral_rate=None)
