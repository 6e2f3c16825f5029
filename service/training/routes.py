from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool

from whytree.service.context import AppContext
from whytree.service.jobs.schemas import Job
from whytree.service.jobs.waiting import JOB_ROUTE, Wait, answer_job
from whytree.service.keys.access import Admin
from whytree.service.training.schemas import TrainRequest
from whytree.service.training.start import start_training

router = APIRouter(tags=["training"])


@router.post("/train", **JOB_ROUTE)
async def train_model(ctx: AppContext, caller: Admin, body: TrainRequest, response: Response, wait: Wait = 0) -> Job:
    """Start a job that trains the model's next version. Its result is `{model, version, warnings}`."""
    return await answer_job(ctx, await run_in_threadpool(start_training, ctx, body, caller), wait, response)
