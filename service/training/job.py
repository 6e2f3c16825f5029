"""The training job."""

from dataclasses import replace
from functools import partial

from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import Progress, part_of
from whytree.core.learn.editing.training import fit_with_tables
from whytree.core.learn.inputs.codes import codes_of
from whytree.core.learn.inputs.directions import directions_by_name
from whytree.core.learn.selection.cutoffs import decide, with_cutoff
from whytree.core.learn.selection.fit import fit_model, is_automatic
from whytree.core.learn.selection.instability import instability
from whytree.core.schema.columns import Column
from whytree.service.building.draft import make_draft
from whytree.service.building.policy import check_approves_someone
from whytree.service.building.rules import under_policy
from whytree.service.building.tables import read_tables
from whytree.service.building.warnings import policy_warnings
from whytree.service.datasets.storage.store import get_dataset
from whytree.service.kit.context import Context
from whytree.service.kit.jobs.running import RunningJob
from whytree.service.populations.conditions import rows_meeting
from whytree.service.populations.rows import load_rows
from whytree.service.readiness.checklist import readiness_of
from whytree.service.registry.content import Draft, Method
from whytree.service.registry.publishing import Publisher, is_doubtful, publish, published, version_row
from whytree.service.registry.schemas import Published
from whytree.service.registry.version import unpublished
from whytree.service.training.data_warnings import training_warnings
from whytree.service.training.plan import order_in_training, plan_training, with_policy_fields
from whytree.service.training.protected import found_by_values
from whytree.service.training.schemas import TrainRequest
from whytree.service.training.where import read_where


def run(ctx: Context, job: RunningJob) -> Published:
    """Train a model, and store it as the next version."""
    request = TrainRequest.model_validate(job.request)
    draft = train(ctx, request, job.progress)
    row = version_row(draft)
    concerns = readiness_of(ctx, unpublished(request.model, draft)).concerns
    doubtful = is_doubtful(draft, concerns)
    with job.publishing() as connection:
        by = Publisher(job.caller, job.id)
        number = publish(connection, request.model, row, by, promote=request.promote, doubtful=doubtful)
        return published(connection, request.model, number, draft, concerns)


def train(ctx: Context, request: TrainRequest, progress: Progress) -> Draft:
    """Load the rows, fit a model, put it under the requested policy, and measure it. Nothing is stored."""
    progress(0.0, "loading rows")
    dataset = get_dataset(ctx, request.dataset)
    readings = with_policy_fields(ctx, request, dataset)
    chosen = rows_meeting(ctx, dataset, read_where(request.where, readings), readings)
    plan = plan_training(ctx, request, found_by_values(ctx, request, dataset, chosen))

    def recognised(column: Column, values: Floats) -> Column:
        """A tree that is grown as told has only the codes and the order that it is told of."""
        info = plan.setup.feature_info.get(column.name)
        is_told = info is not None and bool(info.codes)
        is_searched = is_automatic(plan.params, plan.tune) and column.name not in request.derived
        codes = codes_of(column, values, info) if is_told or is_searched else ()
        order = order_in_training(request, column, info)
        return replace(column, codes=codes, order=order)

    rows = load_rows(ctx, plan, recognised)
    data = rows.train
    seed = request.seed

    fitted_at = 0.5 if request.instability else 0.9
    fitting = part_of(progress, 0.05, fitted_at)
    search = partial(
        fit_model,
        params=plan.params,
        tune=plan.tune,
        family=request.family,
        points=request.points,
        seed=seed,
        progress=fitting,
    )
    tables = read_tables(request.tables, plan.readings)
    fit, kept = fit_with_tables(data, {name: table for name, table in tables.items() if table}, search)
    decider = decide(
        fit.model,
        data,
        cutoff=plan.policy.cutoff,
        costs=plan.costs,
        approval_rate=request.approval_rate,
        match_outcomes=plan.match_outcomes,
    )
    changes = request.instability and instability(
        data,
        fit,
        decider,
        request.instability.resamples,
        costs=plan.costs,
        approval_rate=request.approval_rate,
        match_outcomes=plan.match_outcomes,
        seed=seed,
        progress=part_of(progress, fitted_at, 0.9),
    )

    progress(0.9, "measuring")
    decider = under_policy(decider, plan.policy, plan.readings, request.feature_info, rows)
    ruled = rows.read_by(decider).train
    if decider.rules and request.approval_rate is not None:
        decider = with_cutoff(decider, ruled, approval_rate=request.approval_rate)
    if request.approval_rate is not None:
        check_approves_someone(decider, ruled, request.approval_rate)
    warnings = [*plan.warnings, *training_warnings(data), *fit.warnings]
    warnings += policy_warnings(decider, ruled, request.approval_rate, plan.setup.protected)
    method = Method(
        params=fit.params,
        directions=directions_by_name(data.columns, fit.directions),
        safeguards=fit.safeguards,
        tables=tables | kept,
        selection=fit.selection,
        pruning=fit.pruning,
        instability=changes,
        costs=plan.costs,
        approval_rate=request.approval_rate,
        default_cutoff=plan.match_outcomes,
        warnings=warnings,
    )
    return make_draft(decider, rows, plan.setup, plan.readings, method)
