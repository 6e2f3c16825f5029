"""Queueing an edit, once all that can be checked has been."""

from whytree.core.learn.editing.tables import check_table
from whytree.core.learn.editing.trees import check_nodes
from whytree.service.building.tables import read_tables
from whytree.service.editing.changes import check_editable, check_fits_family, fit_of, make_changes, read_nodes
from whytree.service.editing.schemas import EditJob, EditRequest
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid
from whytree.service.kit.jobs.queue import submit
from whytree.service.kit.jobs.schemas import Job
from whytree.service.populations.rows import version_rows
from whytree.service.registry.version import Version


def start_edit(ctx: Context, version: Version, request: EditRequest, caller: Caller) -> Job:
    """Check an edit against the version and its rows, and queue its job."""
    check_editable(ctx, version)
    check_fits_family(version, request)
    if any(table and table.points is not None and not table.has_bands for table in request.tables.values()):
        make_changes(ctx, version, request)  # only the card says how many bands there are
    elif request.tables:
        _check_tables(ctx, version, request)
    else:
        nodes = read_nodes(request.rounds[0], version.content.readings)
        check_nodes(fit_of(version), version_rows(ctx, version).train, nodes)
    if not request.preview and not request.reason.strip():
        raise Invalid("reason_needed", "An edit is kept with its reason. Say why it is made, in reason.", "reason")
    job = EditJob(**request.model_dump(exclude_unset=True), model=version.name, version=version.number)
    return submit(ctx, "edit", job, caller, datasets=version.content.datasets)


def _check_tables(ctx: Context, version: Version, request: EditRequest) -> None:
    """Check each table against the rows. Only the features that are edited are read."""
    tables = {name: table for name, table in read_tables(request.tables, version.content.readings).items() if table}
    used = {version.model.columns[feature].name for feature in version.model.used_features}
    if not tables and used <= request.tables.keys():
        raise Invalid("bad_edit", "The card would have no table left. Keep one, or add another.", "tables")
    if tables:
        data = version_rows(ctx, version, features=list(tables)).train
        for feature, column in enumerate(data.columns):
            check_table(tables[column.name], column, data.X[:, feature])
