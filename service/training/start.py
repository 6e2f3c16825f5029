"""Queueing a training, once all that can be checked has been."""

from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.jobs.queue import submit
from whytree.service.kit.jobs.schemas import Job
from whytree.service.registry.control import require_may_promote
from whytree.service.training.plan import plan_training
from whytree.service.training.schemas import TrainRequest


def start_training(ctx: Context, request: TrainRequest, caller: Caller) -> Job:
    """Check a request, and queue its job."""
    if request.promote:
        with ctx.db.read() as connection:
            require_may_promote(connection, request.model, caller)
    return submit(ctx, "train", request, caller, datasets=plan_training(ctx, request).setup.datasets)
