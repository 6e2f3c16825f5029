"""The routes for whoever runs the server: health checks, metrics and events."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel

from whytree.service.kit.access import events
from whytree.service.kit.access.callers import Auditor
from whytree.service.kit.access.events import Event, EventQuery
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.paging import Page
from whytree.service.kit.telemetry.health import Health
from whytree.service.web.operations.exposition import ServerMetrics

router = APIRouter(tags=["operations"])


class HealthStatus(BaseModel):
    status: Literal["live", "ready"]


@router.get("/health/live")
async def check_live() -> HealthStatus:
    """Answers while the process runs, whatever the database does. Restart a server that fails this."""
    return HealthStatus(status="live")


@router.get("/health/ready")
async def check_ready(ctx: AppContext) -> HealthStatus:
    """Answers 200 while decisions can be stored, and 503 otherwise. Send traffic to servers that pass this."""
    await ctx.part(Health).require_ready()
    return HealthStatus(status="ready")


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(ctx: AppContext, caller: Auditor) -> PlainTextResponse:
    """Requests, latency, decisions, jobs and each version's latest evaluation, in Prometheus's text format."""
    return PlainTextResponse(generate_latest(ServerMetrics(ctx)), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/events")
def list_events(ctx: AppContext, caller: Auditor, query: Annotated[EventQuery, Query()]) -> Page[Event]:
    """Who changed keys, erased an applicant, added or deleted data, or cancelled a job. Newest first."""
    return events.list_events(ctx, query)
