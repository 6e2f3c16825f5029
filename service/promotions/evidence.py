"""Gathering what the approvers of a version are shown."""

from collections.abc import Iterator, Sequence
from typing import Any

from whytree.core.kit.feedback import InputError
from whytree.service.audits.recent import left_out, recent_audits, unrepeated_concerns, unusual_settings
from whytree.service.audits.schemas import Audit
from whytree.service.evaluations.health import evaluations_of_model
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Conflict, Invalid, NotFound
from whytree.service.monitoring.comparisons import compare_versions
from whytree.service.monitoring.schemas import Comparison, ComparisonRequest
from whytree.service.populations.revisions import policy_changes
from whytree.service.populations.schemas import ChosenRows
from whytree.service.promotions.differences import description, model_changes
from whytree.service.promotions.schemas import AuditShown, Evidence, ReportShown
from whytree.service.promotions.setbacks import setbacks_of_alike
from whytree.service.readiness.checklist import readiness_of
from whytree.service.registry.names import PRODUCTION
from whytree.service.registry.schemas import Concern
from whytree.service.registry.version import Version
from whytree.service.registry.versions import get_model
from whytree.service.reports.findings import Finding

_LATEST_DECISIONS = 10_000


def gather_evidence(
    ctx: Context, version: Version, production: Version | None, rows: ChosenRows, made_by: Sequence[str]
) -> Evidence:
    """The version's past, its readiness, how it differs from production, and its audits and evaluation, as of now."""
    comparison = None
    note: str | None = "No version is in production, so there is nothing to compare it with."
    if production:
        comparison, note = _compared(ctx, production, version, rows)
    elif PRODUCTION in get_model(ctx, version.name).aliases:
        note = "The version in production could not be read, so nobody knows what differs or whose action would change."
    readiness = readiness_of(ctx, version)
    known = readiness_of(ctx, production).concerns if production else []
    audits = list(recent_audits(ctx, version))
    earlier = list(unrepeated_concerns(audits))[1:]
    evaluation = next(iter(evaluations_of_model(ctx, version)), None)
    return Evidence(
        made_by=list(made_by),
        setbacks=setbacks_of_alike(ctx, version.name, version.number),
        readiness=readiness,
        shared_concerns=[each for each in readiness.concerns if any(_covers(old, each) for old in known)],
        model_changes=model_changes(production, version) if production else description(version),
        policy_changes=policy_changes(production, version) if production else [],
        comparison=comparison,
        comparison_note=note,
        rows_chosen=comparison is not None and _are_chosen(rows),
        audit=_shown(audits[0], audits[0].findings, version) if audits else None,
        earlier_audits=[_shown(audit, concerns, version) for audit, concerns in earlier if concerns],
        evaluation=ReportShown(**dict(evaluation)) if evaluation else None,
    )


def _covers(known: Concern, concern: Concern) -> bool:
    """Whether one of production's concerns says the same of the same columns. With none, it must read the same."""
    if not concern.features:
        return known == concern
    is_same_kind = (known.code, known.blocking) == (concern.code, concern.blocking)
    return is_same_kind and set(concern.features) <= set(known.features)


def _shown(audit: Audit, findings: list[Finding], version: Version) -> AuditShown:
    return AuditShown(
        **dict(audit) | {"findings": findings},
        unusual_settings=list(unusual_settings(audit.settings)),
        left_out=left_out(audit.settings, version),
    )


def _are_chosen(rows: ChosenRows) -> bool:
    return rows.dataset is not None or rows.decisions is not None


def _compared(
    ctx: Context, baseline: Version, candidate: Version, rows: ChosenRows
) -> tuple[Comparison | None, str | None]:
    """The comparison, or why there is none. Rows that the proposer names must suit, and any others need not."""

    def compare(chosen: dict[str, Any]) -> Comparison:
        versions = {"baseline": baseline.reference, "candidate": candidate.reference, "limit": _LATEST_DECISIONS}
        return compare_versions(ctx, ComparisonRequest.model_validate(versions | chosen))

    if _are_chosen(rows):
        return compare({field: getattr(rows, field) for field in ChosenRows.model_fields}), None
    faults = []
    for chosen in _usual_rows(baseline, candidate):
        try:
            return compare(chosen), None
        except (Invalid, Conflict, NotFound, InputError) as fault:
            faults.append(str(fault))
    return None, f"No rows on this server suit both versions, so nobody knows whose action would change. {faults[0]}"


def _usual_rows(baseline: Version, candidate: Version) -> Iterator[dict[str, Any]]:
    """Production's test rows, then its recorded decisions, and then the data sets of either version."""
    yield {}
    yield {"decisions": {}}
    for dataset in dict.fromkeys([*reversed(candidate.content.datasets), *reversed(baseline.content.datasets)]):
        yield {"dataset": dataset}
