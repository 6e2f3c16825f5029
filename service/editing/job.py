"""The job that edits a version, and stores the result as a new one."""

from whytree.core.analysis.statistics.metrics import Metrics
from whytree.service.building.draft import make_draft
from whytree.service.building.policy import POLICY_WARNINGS, policy_warnings
from whytree.service.editing.changes import Edited, make_changes
from whytree.service.editing.schemas import EditJob, EditResult
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.access.events import record_event
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import now
from whytree.service.kit.jobs.running import RunningJob
from whytree.service.readiness.checklist import readiness_of
from whytree.service.registry.cache import load_version
from whytree.service.registry.content import Content, Edit, Method
from whytree.service.registry.publishing import Publisher, publish, published, version_row
from whytree.service.registry.version import Version, unpublished

_FOUND_AGAIN = (*POLICY_WARNINGS, "codes_compared", "hand_points", "edit_miscalibrated", "alternative_refitted")
_FIGURES_KEPT = ("auc", "ks", "brier", "accuracy", "favorable_rate", "rmse", "mae", "r2")


def run(ctx: Context, job: RunningJob) -> EditResult:
    """Make an edit and measure it. Unless it is a preview, store it as the model's next version."""
    request = EditJob.model_validate(job.request)
    parent = load_version(ctx, request.model, request.version)
    edited = make_changes(ctx, parent, request, job.progress)
    before = parent.content.report.metrics.test
    if request.preview:
        after = edited.test_metrics()
        warnings = edited.fit.warnings
        return EditResult(model=parent.name, version=None, warnings=warnings, concerns=None, before=before, after=after)
    job.progress(0.9, "measuring")
    method = method_after(parent, edited, record_of(parent, edited, request.reason, job.caller))
    draft = make_draft(edited.decider, edited.rows, setup_after(parent.content, edited), edited.readings, method)
    row = version_row(draft)
    concerns = readiness_of(ctx, unpublished(parent.name, draft)).concerns
    with job.publishing() as connection:
        number = publish(connection, parent.name, row, Publisher(job.caller, job.id))
        detail = {"from": parent.number, "reason": request.reason}
        record_event(connection, job.caller, "version_edited", f"{parent.name}@{number}", detail)
        answer = published(connection, parent.name, number, draft, concerns)
    return EditResult(**dict(answer), before=before, after=draft.content.report.metrics.test)


def record_of(parent: Version, edited: Edited, reason: str, caller: Caller) -> Edit:
    """What the new version keeps of this edit."""
    return Edit(
        edited_from=parent.number,
        edited_by=caller.name,
        edited_at=now(),
        reason=reason.strip(),
        changes=edited.changes,
        before=_figures(parent.content.report.metrics.test),
        after=_figures(edited.test_metrics()),
    )


def _figures(metrics: Metrics | None) -> dict[str, float]:
    return {name: figure for name in _FIGURES_KEPT if (figure := getattr(metrics, name, None)) is not None}


def method_after(parent: Version, edited: Edited, record: Edit) -> Method:
    """The account of how the new version was made: its parent's training, and every edit since."""
    report = parent.content.report
    warnings = [warning for warning in report.warnings if warning.code not in _FOUND_AGAIN]
    warnings += edited.fit.warnings
    train = edited.rows.read_by(edited.decider).train
    warnings += policy_warnings(edited.decider, train, None, parent.content.protected)
    inherited = {field: getattr(report, field) for field in Method.model_fields}
    # These describe the parent's own model, or how its cutoff was found.
    for field in ("pruning", "instability", "approval_rate", "alternative_to", "search", "revised_from"):
        del inherited[field]
    own = {
        "directions": edited.directions,
        "safeguards": edited.fit.safeguards,
        "edited_from": parent.number,
        "edits": [*report.edits, record],
        "tables": edited.tables,
        "warnings": warnings,
    }
    return Method(**inherited | own)


def setup_after(content: Content, edited: Edited) -> Content:
    """The parent's setup, in which the directions that count as given are those that the edits left or gave."""
    given = [*content.monotonic, *(name for name, table in edited.tables.items() if table and table.direction)]
    ordered = {column.name for column in edited.fit.model.columns if column.is_ordered}
    monotonic = {name: edited.directions.get(name, "none") for name in given if name in ordered}
    return content.model_copy(update={"monotonic": monotonic})
