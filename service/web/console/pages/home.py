"""The home page."""

from fastapi import APIRouter, Response

from whytree.service.datasets.storage.store import list_datasets
from whytree.service.evaluations.health import all_records
from whytree.service.evaluations.schemas import OpenConcern
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.http.paging import Paging
from whytree.service.kit.jobs.queue import list_jobs
from whytree.service.ledger.reading.queue import count_waiting
from whytree.service.ledger.reading.search import list_decisions
from whytree.service.ledger.schemas import DecisionQuery
from whytree.service.registry.names import PRODUCTION
from whytree.service.registry.versions import get_model
from whytree.service.web.console.filters import at
from whytree.service.web.console.forms import Form
from whytree.service.web.console.pages.models import model_cards
from whytree.service.web.console.pages.promotions import waiting_proposals
from whytree.service.web.console.rendering import go_to, page
from whytree.service.web.console.visits import AnyVisit

router = APIRouter()

_RECENT = 6


@router.get("/")
def home_page(ctx: AppContext, visit: AnyVisit) -> Response:
    """The latest models, jobs and decisions, and what needs attention. A reviewer or scorer gets their own page."""
    if not visit.may_read:
        return go_to(at("reviews")) if visit.may_review else page(visit, "find_decision")
    form = Form()
    decisions = []
    with form.checking():  # a damaged log must not lock anyone out of the console
        decisions = list_decisions(ctx, DecisionQuery.model_validate({"limit": _RECENT}), visit.who).items
    control_log = Form()
    proposals = []
    with control_log.checking():
        proposals = waiting_proposals(ctx)
    return page(
        visit,
        "home",
        models=model_cards(ctx, Paging(limit=_RECENT)),
        datasets=list_datasets(ctx, Paging(limit=1)).items,
        jobs=list_jobs(ctx, Paging(limit=_RECENT)).items,
        decisions=decisions,
        concerns=_open_concerns(ctx),
        waiting=sum(count_waiting(ctx).values()),
        proposals=proposals,
        control_errors=control_log.errors.values(),
        log_errors=form.errors.values(),
    )


def _open_concerns(ctx: Context) -> dict[str, list[OpenConcern]]:
    """By model, the concerns about its version in production. They cover every model, not only those on the page."""
    found = {}
    for record in all_records(ctx):
        name = record.latest.model
        if record.concerns and get_model(ctx, name).aliases.get(PRODUCTION) == record.version:
            found[name] = record.concerns
    return found


@router.get("/console")
@router.get("/console/")
def console_root(visit: AnyVisit) -> Response:
    """Go to the home page, which is at the server's root."""
    return go_to("/")
