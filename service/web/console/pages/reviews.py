from fastapi import APIRouter, Response

from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import hand_over
from whytree.service.kit.http.schemas import Text
from whytree.service.ledger.reviews import review_decision
from whytree.service.ledger.schemas import ReviewRequest
from whytree.service.ledger.search import list_decisions
from whytree.service.web.console.filters import at
from whytree.service.web.console.forms import Posted
from whytree.service.web.console.pages.decisions import search_of, show_decision
from whytree.service.web.console.rendering import go_to, page
from whytree.service.web.console.visits import QueueVisit, ReviewerVisit

router = APIRouter(prefix="/console")


@router.get("/reviews")
def queue_page(ctx: AppContext, visit: QueueVisit) -> Response:
    """The queue, or for an appeal, the decisions of one applicant or application."""
    decisions = None
    with visit.query.checking():
        wanted = search_of(ctx, visit)
        if not (wanted.applicant_id or wanted.reference):
            wanted = wanted.model_copy(update={"action": "refer", "reviewed": False})
        decisions = list_decisions(ctx, wanted, visit.who)
    return page(visit, "reviews", decisions=decisions)


@router.post("/decisions/{id}")
def review(ctx: AppContext, visit: ReviewerVisit, id: Text, form: Posted) -> Response:
    hand_over("page")
    with form.checking():
        favorable = {"true": True, "false": False}.get(form.get("favorable"))
        sent = {"favorable": favorable, "reason": form.get("reason").replace("\r\n", "\n"), **form.filled("replaces")}
        review_decision(ctx, id, ReviewRequest.model_validate(sent), visit.who)
        return go_to(at("decisions", id))
    return show_decision(ctx, visit, id, form)
