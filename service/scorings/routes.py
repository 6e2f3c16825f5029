"""The routes that start, list, download and delete scorings."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query, Response
from fastapi.responses import StreamingResponse

from whytree.service.deciding.schemas import IdempotencyKey
from whytree.service.kit.access.callers import Admin, Auditor
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.paging import Page, Paging
from whytree.service.kit.http.schemas import Text
from whytree.service.kit.jobs.schemas import Job
from whytree.service.kit.jobs.waiting import JOB_ROUTE, Wait, answer_job
from whytree.service.scorings import store
from whytree.service.scorings.download import csv_bytes, parquet_bytes
from whytree.service.scorings.schemas import Scoring, ScoringRequest
from whytree.service.scorings.start import start_scoring

router = APIRouter(prefix="/scorings", tags=["scorings"])

ScoringId = Annotated[Text, Path()]
_MEDIA_TYPES = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}
_DOWNLOAD = {media_type: {"schema": {"type": "string", "format": "binary"}} for media_type in _MEDIA_TYPES.values()}


@router.post("", **JOB_ROUTE)
async def create_scoring(
    ctx: AppContext,
    caller: Auditor,
    request: ScoringRequest,
    response: Response,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Start a job that scores a whole data set. Its `result` has `scoring` and the address to `download`."""
    job = await asyncio.to_thread(start_scoring, ctx, request, caller, idempotency_key)
    return await answer_job(ctx, job, wait, response)


@router.get("")
def list_scorings(ctx: AppContext, caller: Auditor, paging: Annotated[Paging, Query()]) -> Page[Scoring]:
    """The finished scorings, newest first."""
    return store.list_scorings(ctx, paging)


@router.get("/{id}")
def get_scoring(ctx: AppContext, caller: Auditor, id: ScoringId) -> Scoring:
    """What was scored, and by which version."""
    return store.find_scoring(ctx, id)[0]


@router.get("/{id}/download", response_class=StreamingResponse, responses={200: {"content": _DOWNLOAD}})
@heavy("scan")
def download_scoring(
    ctx: AppContext, caller: Auditor, id: ScoringId, format: Literal["csv", "parquet"] = "csv"
) -> StreamingResponse:
    """Each row's decision, in the data set's order, as CSV or Parquet."""
    scoring, file_id = store.find_scoring(ctx, id)
    content = csv_bytes(ctx, file_id, scoring.rows) if format == "csv" else parquet_bytes(ctx, file_id)
    headers = {"Content-Disposition": f'attachment; filename="scoring-{scoring.id}.{format}"'}
    return StreamingResponse(content, media_type=_MEDIA_TYPES[format], headers=headers)


@router.delete("/{id}", status_code=204)
def delete_scoring(ctx: AppContext, caller: Admin, id: ScoringId) -> None:
    """Delete a scoring's rows. Decisions that it recorded stay in the log."""
    store.delete_scoring(ctx, id, caller)
