"""The routes that start and read searches for less discriminatory alternatives."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool

from whytree.service.alternatives import store
from whytree.service.alternatives.schemas import Search, SearchRequest, SearchSummary
from whytree.service.kit.access.callers import Auditor, Modeller
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.paging import Page
from whytree.service.kit.http.schemas import Text
from whytree.service.kit.jobs.schemas import Job
from whytree.service.kit.jobs.waiting import JOB_ROUTE, Wait, answer_job
from whytree.service.registry.archive import ArchiveQuery

router = APIRouter(prefix="/alternatives", tags=["alternatives"])


@router.post("", **JOB_ROUTE)
async def start_search(
    ctx: AppContext, caller: Modeller, body: SearchRequest, response: Response, wait: Wait = 0
) -> Job:
    """Start a job that looks for less discriminatory trees, and stores the best as unpromoted versions.

    Its result is `{search, baseline, candidates, warnings}`: the ID of the search's record, and three of its fields.
    """
    return await answer_job(ctx, await run_in_threadpool(store.start_search, ctx, body, caller), wait, response)


@router.get("")
def list_searches(ctx: AppContext, caller: Auditor, query: Annotated[ArchiveQuery, Query()]) -> Page[SearchSummary]:
    """The stored searches, newest first."""
    return store.SEARCHES.page(ctx, query)


@router.get("/{id}")
def get_search(ctx: AppContext, caller: Auditor, id: Text) -> Search:
    """The record of a search: its candidates, and all else that was tried. It never changes."""
    return store.SEARCHES.get(ctx, id)
