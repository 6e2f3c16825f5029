"""The job that edits a version, and stores the result as a new one."""

from whytree.service.building.draft import make_draft
from whytree.service.editing.account import method_after, record_of, setup_after, unsaved_version
from whytree.service.editing.changes import make_changes
from whytree.service.editing.schemas import EditJob, EditResult
from whytree.service.kit.access.events import record_event
from whytree.service.kit.context import Context
from whytree.service.kit.jobs.running import RunningJob
from whytree.service.readiness.checklist import own_concerns, readiness_of
from whytree.service.registry.cache import load_version
from whytree.service.registry.publishing import Publisher, publish, published, version_row
from whytree.service.registry.version import unpublished


def run(ctx: Context, job: RunningJob) -> EditResult:
    """Make an edit and measure it. Unless it is a preview, store it as the model's next version."""
    request = EditJob.model_validate(job.request)
    parent = load_version(ctx, request.model, request.version)
    edited = make_changes(ctx, parent, request, job.progress)
    before = parent.content.report.metrics.test
    if request.preview:
        unsaved = unsaved_version(parent, edited)
        return EditResult(
            model=parent.name,
            version=None,
            warnings=edited.fit.warnings,
            concerns=own_concerns(ctx, unsaved),
            before=before,
            after=unsaved.content.report.metrics.test,
        )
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
