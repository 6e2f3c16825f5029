"""The training job."""

from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import Notice, Progress, part_of
from whytree.core.learn.inputs.codes import codes_of
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.directions import directions_by_name
from whytree.core.learn.selection.cutoffs import decide, favorable_rate
from whytree.core.learn.selection.fit import fit_tree, is_automatic
from whytree.core.learn.selection.instability import instability
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column
from whytree.service.datasets.advice import training_warnings
from whytree.service.datasets.store import get_dataset
from whytree.service.kit.context import Context
from whytree.service.kit.jobs.running import RunningJob
from whytree.service.populations.draft import make_draft
from whytree.service.populations.rows import load_rows
from whytree.service.registry.content import Draft, Method
from whytree.service.registry.schemas import Published
from whytree.service.registry.versions import is_doubtful, publish, published, version_row
from whytree.service.training.plan import plan_training
from whytree.service.training.protected import found_by_values
from whytree.service.training.schemas import TrainRequest

_NEAR_THE_RATE = 0.05


def run(ctx: Context, job: RunningJob) -> Published:
    request = TrainRequest.model_validate(job.request)
    draft = train(ctx, request, job.progress)
    row = version_row(draft)
    with job.publishing() as connection:
        number = publish(
            connection, request.model, row, job.caller, job.id, promote=request.promote, doubtful=is_doubtful(draft)
        )
        return published(connection, request.model, number, draft)


def train(ctx: Context, request: TrainRequest, progress: Progress) -> Draft:
    progress(0.0, "loading rows")
    plan = plan_training(ctx, request, found_by_values(ctx, request, get_dataset(ctx, request.dataset)))

    def codes(column: Column, values: Floats) -> tuple[float, ...]:
        """A tree that is grown as told sets apart only the codes that it is told of."""
        info = request.feature_info.get(column.name)
        return codes_of(column, values, info) if is_automatic(plan.params, plan.tune) or (info and info.codes) else ()

    labels = plan.classes, plan.favorable
    rows = load_rows(ctx, plan.setup, plan.readings, plan.features, *labels, plan.held_out, codes, request.monotonic)
    data, seed = rows.train, request.seed

    fitted_at = 0.5 if request.instability else 0.9
    fit = fit_tree(data, plan.params, plan.tune, seed=seed, progress=part_of(progress, 0.05, fitted_at))
    decider = decide(fit.model, data, cutoff=request.cutoff, costs=plan.costs, approval_rate=request.approval_rate)
    changes = request.instability and instability(
        data,
        fit,
        decider,
        request.instability.resamples,
        costs=plan.costs,
        approval_rate=request.approval_rate,
        seed=seed,
        progress=part_of(progress, fitted_at, 0.9),
    )

    progress(0.9, "measuring")
    warnings = [*plan.warnings, *training_warnings(data), *fit.warnings, *_decision_warnings(decider, data, request)]
    method = Method(
        params=fit.params,
        directions=directions_by_name(data.columns, fit.directions),
        selection=fit.selection,
        pruning=fit.pruning,
        instability=changes,
        costs=plan.costs,
        approval_rate=request.approval_rate,
        warnings=warnings,
    )
    return make_draft(decider, rows, plan.setup, plan.readings, method)


def _decision_warnings(decider: Decider, data: TrainingData, request: TrainRequest) -> list[Notice]:
    if request.approval_rate is not None:
        reached = favorable_rate(decider, data) or 0.0
        if reached < request.approval_rate - _NEAR_THE_RATE:
            message = (
                f"Only {reached:.1%} are approved, since the next safest leaf would pass the approval_rate of"
                f" {request.approval_rate:.1%}. A tree with more leaves can come nearer."
            )
            return [Notice("approval_rate_missed", message)]
    if decider.classes and len(outcomes := set(decider.decisions[decider.model.segments].tolist())) == 1:
        advice = "Another cutoff, costs or approval_rate can change that" if decider.model.depth else "It has no split"
        return [
            Notice("one_decision", f"The tree gives every applicant {decider.classes[outcomes.pop()]!r}. {advice}.")
        ]
    return []
