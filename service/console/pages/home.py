from fastapi import APIRouter, Response

from whytree.service.console.forms import Form
from whytree.service.console.pages.models import models_with_production
from whytree.service.console.rendering import go_to, page
from whytree.service.console.visits import AnyVisit
from whytree.service.context import AppContext
from whytree.service.datasets.store import list_datasets
from whytree.service.decisions.log import list_decisions
from whytree.service.decisions.schemas import DecisionQuery
from whytree.service.jobs.queue import list_jobs
from whytree.service.paging import Paging

router = APIRouter()

_RECENT = 6


@router.get("/")
def home_page(ctx: AppContext, visit: AnyVisit) -> Response:
    if not visit.may_read:
        return page(visit, "find_decision")
    form, decisions = Form(), []
    with form.checking():  # a damaged log must not lock anyone out of the console
        decisions = list_decisions(ctx, DecisionQuery.model_validate({"limit": _RECENT})).items
    return page(
        visit,
        "home",
        models=models_with_production(ctx, Paging(limit=_RECENT)),
        datasets=list_datasets(ctx, Paging(limit=1)).items,
        jobs=list_jobs(ctx, Paging(limit=_RECENT)).items,
        decisions=decisions,
        log_errors=form.errors.values(),
    )


@router.get("/console")
@router.get("/console/")
def console_root(visit: AnyVisit) -> Response:
    return go_to("/")
