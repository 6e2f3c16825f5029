"""The routes that start a training, and show the splits that competed at a node."""

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool

from whytree.service.kit.access.callers import Auditor, Modeller
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.schemas import Text
from whytree.service.kit.jobs.schemas import Job
from whytree.service.kit.jobs.waiting import JOB_ROUTE, Wait, answer_job
from whytree.service.registry.cache import load_version
from whytree.service.registry.names import ModelName, VersionNumber
from whytree.service.registry.schemas import NodeSplits
from whytree.service.training.schemas import TrainRequest
from whytree.service.training.splits import splits_at
from whytree.service.training.start import start_training

router = APIRouter()


@router.post("/train", tags=["training"], **JOB_ROUTE)
async def train_model(ctx: AppContext, caller: Modeller, body: TrainRequest, response: Response, wait: Wait = 0) -> Job:
    """Start a job that trains the model's next version. Its result is `{model, version, warnings, concerns}`."""
    return await answer_job(ctx, await run_in_threadpool(start_training, ctx, body, caller), wait, response)


@router.get("/models/{name}/versions/{version}/nodes/{node}/splits", tags=["models"])
@heavy("page")
def get_node_splits(
    ctx: AppContext, caller: Auditor, name: ModelName, version: VersionNumber, node: int, feature: Text | None = None
) -> NodeSplits:
    """Each feature's best split at a node, best first. With `feature`, its gain at every threshold."""
    return splits_at(ctx, load_version(ctx, name, version), node, feature)
