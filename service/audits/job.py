"""The audit job."""

from whytree.core.analysis.fairness.age import AgeCheck, can_check_age, check_age
from whytree.core.analysis.fairness.age_in_formulas import is_checked_as_derived, try_ages
from whytree.core.analysis.fairness.audit import AuditChoices, audit
from whytree.core.analysis.monitoring.drift import bin_features, drift_baseline, drift_of, typical_row
from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import Notice, Progress, part_of
from whytree.core.policy.policy import Decider
from whytree.core.schema.names import protected_attribute_in
from whytree.service.audits.findings import findings_of
from whytree.service.audits.plan import audited_ages, audited_groups, audited_names, audited_population
from whytree.service.audits.schemas import Audit, AuditRequest, AuditResult, AuditSettings
from whytree.service.audits.store import AUDITS
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import now
from whytree.service.kit.jobs.running import RunningJob
from whytree.service.populations.baselines import baseline_of, booked_only
from whytree.service.populations.estimates import probability_columns
from whytree.service.populations.groups import named_references
from whytree.service.registry.cache import resolve
from whytree.service.registry.version import Version
from whytree.service.reports.rules import formulas_text


def run(ctx: Context, job: RunningJob) -> AuditResult:
    """Audit a version on a population, word the findings, and store the audit."""
    request = AuditRequest.model_validate(job.request)
    version = resolve(ctx, request.model)
    model = version.model
    content = version.content
    names = audited_names(request, version)
    source = audited_population(ctx, version, request)
    estimates = probability_columns(request.probabilities)
    loading = part_of(job.progress, 0.0, 0.4)
    loaded = source.load([version], names, probabilities=estimates, outcomes=True, progress=loading)
    source.require_rows(loaded.population)
    (X,) = loaded.matrices
    recorded = loaded.observed.recorded if loaded.observed else None
    segments = loaded.observed.segments if loaded.observed else model.apply(X)
    baseline, cautions = baseline_of(ctx, version)
    if request.decisions is None:
        cautions += booked_only(version, loaded.population, version.decider.actions(X) if model.classes else None)

    groupings, same_as, left_out = audited_groups(request, version, loaded)
    references = named_references(request.reference, groupings)
    ages = audited_ages(request, version, [*names, *content.protected])
    age_names = [version.decider.columns[at].name for at in ages]
    inputs = [name for name, each in content.readings.items() if each.declared and protected_attribute_in(name)]
    protected = [*content.protected, *estimates, *age_names, *inputs]
    choices = AuditChoices(references, request.threshold, protected, request.seed, same_as)
    progress = part_of(job.progress, 0.4, 0.9)
    figures = audit(version.decider, X, loaded.outcomes, groupings, choices, recorded=recorded, progress=progress)
    age_check, unchecked = _check_ages(version, ages, X, request.older_from, part_of(job.progress, 0.9, 1.0))

    result = Audit(
        id=job.id,
        model=version.name,
        version=version.number,
        created_at=now(),
        created_by=job.caller.name,
        population=loaded.population,
        settings=AuditSettings(
            protected=names,
            bands={grouping.name: list(grouping.bands) for grouping in groupings if grouping.bands},
            other_bands=[name for name, bands in request.bands.items() if bands != content.bands.get(name)],
            reference=references,
            intersections=[list(grouping.columns) for grouping in groupings if len(grouping.columns) > 1],
            intersections_named=request.intersections is not None,
            age_feature=age_check.feature if age_check else None,
            age_feature_named=request.age_feature is not None,
            **request.model_dump(include={"probabilities", "threshold", "older_from", "seed"}),
        ),
        verdicts={attribute.name: attribute.verdict for attribute in figures.attributes},
        fingerprint=version.fingerprint,
        favorable=version.decider.favorable_label,
        findings=[],
        attributes=figures.attributes,
        protected_features=figures.protected_features,
        age_check=age_check,
        drift=drift_of(model, baseline, bin_features(model, baseline, X), segments, loaded.weight),
        tests=figures.tests,
        warnings=[*source.warnings(loaded.population), *cautions, *left_out, *unchecked, *figures.warnings],
    )
    if recorded and (waiting := recorded.waiting):
        message = (
            f"Of the referred decisions, {waiting:,} had no review yet. They count as referred, and not as approved."
        )
        result.warnings.append(Notice("awaiting_review", message))
    result.findings = findings_of(result, allowed_ages=set(age_names) - {*names, *content.protected})
    with job.publishing() as connection:
        AUDITS.add(connection, result)
    return AuditResult(audit=job.id)


def _check_ages(
    version: Version, ages: list[int], X: Floats, older_from: float, progress: Progress
) -> tuple[AgeCheck | None, list[Notice]]:
    """The check of the column of age that does worst, and a warning for each that cannot be checked."""
    drift = version.content.drift
    checks = []
    warnings = []
    for at in ages:
        column = version.decider.columns[at]
        if version.decider.used_through(at):
            if failed := try_ages(version.decider, at, X, older_from, progress=progress):
                checks.append(failed)
            elif not is_checked_as_derived(version.decider, at):
                warnings.append(_age_in_formula(version.decider, at))
            continue
        if can_check_age(column):
            typical = typical_row(version.model, drift if drift.features else drift_baseline(version.model, X))
            checks.append(check_age(version.decider, at, X, typical, older_from, progress=progress))
            continue
        message = (
            f"{column.name!r} seems to hold age, but its values do not say who is older, so it was not checked. Train"
            " on age in years, or on categories with an order in feature_info, from young to old."
        )
        warnings.append(Notice("age_not_checked", message, column.name))
    if any(warning.code == "age_in_formula" for warning in warnings):  # then no check may say that all is proved
        checks = [check for check in checks if not check.holds]
    return max(checks, key=lambda check: (not check.holds, check.rows_affected), default=None), warnings


def _age_in_formula(decider: Decider, feature: int) -> Notice:
    """The warning for an age that enters through formulas, where no row showed that it harms the old."""
    name = decider.columns[feature].name
    formulas = decider.formulas_using(feature)
    message = (
        f"The age in {name!r} enters through {formulas_text(formulas)}, which the exact check cannot follow. No row"
        " here was found to do worse at an older age, but that is no proof. If a derived field is the age in years,"
        " give it as age_feature."
    )
    return Notice("age_in_formula", message, name)
