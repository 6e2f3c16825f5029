"""The evaluation job."""

from dataclasses import dataclass, replace

import numpy as np

from whytree.core.analysis.monitoring.by_grade import against_test_rows
from whytree.core.analysis.monitoring.departures import FEWEST_ROWS
from whytree.core.analysis.monitoring.evaluation import EvaluationFigures, evaluate_population
from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.analysis.monitoring.periods import Periods, periods_of
from whytree.core.analysis.monitoring.steps import OwnFigures
from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import Notice, part_of
from whytree.service.evaluations.findings import findings_of
from whytree.service.evaluations.health import has_later_rows, open_concerns
from whytree.service.evaluations.schemas import Evaluation, EvaluationRequest, EvaluationResult
from whytree.service.evaluations.settling import EvaluatedRows, settled_by
from whytree.service.evaluations.store import EVALUATIONS, load_population
from whytree.service.evaluations.warnings import warnings_of
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import now
from whytree.service.kit.jobs.running import RunningJob
from whytree.service.populations.baselines import baseline_of, booked_only
from whytree.service.populations.own_rows import own_rows
from whytree.service.populations.rows import version_rows
from whytree.service.populations.sources import LoadedPopulation
from whytree.service.registry.cache import resolve
from whytree.service.registry.version import Version
from whytree.service.registry.versions import why_rows_absent


@dataclass(frozen=True, eq=False)
class _Rows:
    """The rows that are evaluated."""

    observed: Observed
    X: Floats
    days: Floats | None
    are_later: bool  # than those that the version was made from
    warnings: list[Notice]


def run(ctx: Context, job: RunningJob) -> EvaluationResult:
    """Measure a version on a population, word the findings, and store the evaluation."""
    request = EvaluationRequest.model_validate(job.request)
    version = resolve(ctx, request.model)
    loading = part_of(job.progress, 0.0, 0.8)
    source, loaded = load_population(ctx, version, request, whole=True, progress=loading)
    rows = _later_rows(ctx, version, loaded)
    observed = rows.observed
    X = rows.X

    baseline, cautions = baseline_of(ctx, version)
    if booked := booked_only(version, loaded.population, observed.actions):
        observed = replace(observed, booked_only=True)
        baseline = baseline.of_approved(version.decider)
    periods = Periods.none(len(X))
    if request.by is not None and rows.days is not None:
        periods = periods_of(rows.days, request.by.every)
    figures = evaluate_population(observed, X, baseline, periods, part_of(job.progress, 0.8, 1.0))
    if figures.grades.faults and rows.are_later and (tested := _test_rows(ctx, version)):
        figures = replace(figures, grades=against_test_rows(figures.grades, tested))
    one_policy = all(span.same_policy for span in loaded.population.versions)
    reference = _own_figures(version, figures, one_policy and not booked) if rows.are_later else None
    evaluated = EvaluatedRows(observed, X, baseline, rows.days, by_period=request.by is not None)
    result = Evaluation(
        **vars(figures.overall),
        id=job.id,
        model=version.name,
        version=version.number,
        created_at=now(),
        created_by=job.caller.name,
        population=loaded.population.model_copy(update={"rows": len(X)}),
        by=request.by,
        findings=findings_of(figures, version.decider, reference, one_policy=one_policy),
        later_rows=rows.are_later,
        settles=settled_by(ctx, evaluated, open_concerns(ctx, version)) if rows.are_later else [],
        weight=None if loaded.weight is None else version.content.weight,
        fingerprint=version.fingerprint,
        favorable=version.decider.favorable_label,
        outcomes_selected=figures.outcomes_selected,
        calibration=figures.calibration,
        grades=figures.grades.table,
        periods=figures.periods,
        departures=figures.departures,
        drift=figures.drift,
        warnings=[
            *source.warnings(loaded.population),
            *rows.warnings,
            *cautions,
            *booked,
            *warnings_of(figures, version, request.by),
        ],
    )
    with job.publishing() as connection:
        EVALUATIONS.add(connection, result)
    return EvaluationResult(evaluation=job.id)


def _later_rows(ctx: Context, version: Version, loaded: LoadedPopulation) -> _Rows:
    """The population, less any rows that the version was made from. If it has no others, it is kept whole."""
    (X,) = loaded.matrices
    days = loaded.days
    observed = loaded.observed or Observed.of(version.decider, X, loaded.y, loaded.weight)
    are_later = has_later_rows(loaded.population, version)
    if not are_later or loaded.population.kind == "decisions":
        return _Rows(observed, X, days, are_later, [])
    own = own_rows(ctx, version, X)
    if not own.any():
        return _Rows(observed, X, days, are_later, [])
    later = np.flatnonzero(~own)
    if len(later) < FEWEST_ROWS:
        message = "These are the rows that the version was made from, in another file, so its errors look too small."
        return _Rows(observed, X, days, False, [Notice("training_rows", message)])
    message = f"Rows left out because the version was made from them, and they would flatter it: {own.sum():,}."
    days = None if days is None else days[later]
    return _Rows(observed.take(later), X[later], days, True, [Notice("training_rows", message)])


def _test_rows(ctx: Context, version: Version) -> Observed | None:
    """What the version says of its test rows, if it has any on this server."""
    test = None if why_rows_absent(ctx, version) else version_rows(ctx, version).read_by(version.decider).test
    return None if test is None else Observed.of(version.decider, test.X, test.y, test.weight)


def _own_figures(version: Version, figures: EvaluationFigures, same_actions: bool) -> OwnFigures | None:
    """The version's own figures, without the shares of actions unless those were counted as they are here."""
    metrics = version.content.report.metrics
    own = metrics.test or metrics.train
    if not own.rows:
        return None
    counted_alike = own.referral_rate is not None or not (figures.overall.referral_rate or version.decider.rules)
    if not (same_actions and counted_alike):
        own = replace(own, favorable_rate=None, referral_rate=None)
    return OwnFigures(own, was_learned=metrics.test is None)
