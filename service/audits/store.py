"""Starting audits, and finding them again."""

from whytree.core.analysis.fairness.figures import check_auditable
from whytree.service.audits.plan import audited_ages, audited_groups, audited_names, audited_population
from whytree.service.audits.schemas import Audit, AuditRequest, AuditSummary
from whytree.service.datasets.matrix import check_has_columns
from whytree.service.datasets.storage.store import get_dataset
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.jobs.queue import submit
from whytree.service.kit.jobs.schemas import Job
from whytree.service.populations.estimates import probability_columns
from whytree.service.populations.groups import named_references
from whytree.service.registry.archive import Archive, archive_table
from whytree.service.registry.cache import resolve

AUDITS = Archive("audit", archive_table("audits"), AuditSummary, Audit)
_DECISIONS_CHECKED = 20_000


def check_audit(ctx: Context, request: AuditRequest) -> AuditRequest:
    """Check all that the attributes alone can show. Gives the request for the version that is named now."""
    version = resolve(ctx, request.model)
    check_auditable(version.decider)
    names = audited_names(request, version)
    audited_ages(request, version, names)
    if request.dataset is not None:
        check_has_columns(get_dataset(ctx, request.dataset), version.decider.columns, version.content.readings)
    source = audited_population(ctx, version, request)
    loaded = source.load(
        attributes=names,
        probabilities=probability_columns(request.probabilities),
        outcomes=True,
        latest=_DECISIONS_CHECKED,
    )
    source.require_rows(loaded.population)
    groupings = audited_groups(request, version, loaded).groupings
    if (loaded.population.decisions_in_period or 0) <= _DECISIONS_CHECKED:  # else a rare group may yet turn up
        named_references(request.reference, groupings)
    return request.model_copy(update={"model": version.reference})


def start_audit(ctx: Context, request: AuditRequest, caller: Caller) -> Job:
    """Check a request, and queue its job."""
    pinned = check_audit(ctx, request)
    return submit(ctx, "audit", pinned, caller, datasets=[request.dataset] if request.dataset else [])
