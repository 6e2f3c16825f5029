"""The routes that start and read evaluations, and give a model's health."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool

from whytree.service.evaluations import store
from whytree.service.evaluations.health import health_of
from whytree.service.evaluations.schemas import Evaluation, EvaluationRequest, EvaluationSummary, ModelHealth
from whytree.service.kit.access.callers import Auditor
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.paging import Page
from whytree.service.kit.http.schemas import Text
from whytree.service.kit.jobs.schemas import Job
from whytree.service.kit.jobs.waiting import JOB_ROUTE, Wait, answer_job
from whytree.service.registry.archive import ArchiveQuery
from whytree.service.registry.names import ModelName

router = APIRouter(tags=["evaluations"])


@router.post("/evaluations", **JOB_ROUTE)
async def start_evaluation(
    ctx: AppContext, caller: Auditor, body: EvaluationRequest, response: Response, wait: Wait = 0
) -> Job:
    """Start a job that measures one version on one population. Its result is `{evaluation}`, the evaluation's ID."""
    return await answer_job(ctx, await run_in_threadpool(store.start_evaluation, ctx, body, caller), wait, response)


@router.get("/evaluations")
def list_evaluations(
    ctx: AppContext, caller: Auditor, query: Annotated[ArchiveQuery, Query()]
) -> Page[EvaluationSummary]:
    """The stored evaluations, newest first."""
    return store.EVALUATIONS.page(ctx, query)


@router.get("/evaluations/{id}")
def get_evaluation(ctx: AppContext, caller: Auditor, id: Text) -> Evaluation:
    """Ranking, calibration and drift, overall and by period, and what has changed. It never changes."""
    return store.EVALUATIONS.get(ctx, id)


@router.get("/models/{name}/health")
@heavy("page")
def get_model_health(ctx: AppContext, caller: Auditor, name: ModelName) -> ModelHealth:
    """What evaluations on later rows say of the version in production, and the concerns that are still open."""
    return health_of(ctx, name)
