"""The review queue, and the route that records a review."""

from fastapi import APIRouter, Response

from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.schemas import Text
from whytree.service.ledger.reading.queue import count_waiting
from whytree.service.ledger.reading.search import list_decisions
from whytree.service.ledger.reviews import review_decision
from whytree.service.ledger.schemas import DecisionQuery, ReviewRequest
from whytree.service.web.console.filters import at
from whytree.service.web.console.forms import Form, Posted
from whytree.service.web.console.pages.decisions import ids_in, show_decision
from whytree.service.web.console.rendering import go_to, page
from whytree.service.web.console.visits import QueueVisit, ReviewerVisit

router = APIRouter(prefix="/console")

_WAITING = {"action": "refer", "reviewed": False}


@router.get("/reviews")
def queue_page(ctx: AppContext, visit: QueueVisit) -> Response:
    """The queue, or for an appeal, the decisions of one applicant or application."""
    decisions = visit.query.submit(
        read=lambda typed: DecisionQuery.model_validate((ids_in(ctx, visit, typed) or _WAITING) | dict(visit.paging())),
        act=lambda query: list_decisions(ctx, query, visit.who),
    )
    return page(visit, "reviews", decisions=decisions, waiting=count_waiting(ctx))


@router.get("/reviews/next")
def next_in_queue(ctx: AppContext, visit: QueueVisit) -> Response:
    """Go to the decision that has waited longest."""
    oldest = list_decisions(ctx, DecisionQuery.model_validate(_WAITING | {"limit": 1}), visit.who).items
    return go_to(at("decisions", oldest[0].decision_id) if oldest else at("reviews"))


@router.post("/decisions/{id}")
@heavy("page")
def review(ctx: AppContext, visit: ReviewerVisit, id: Text, form: Posted) -> Response:
    """Record a review, or show the decision again with the form's mistakes.

    Only a reviewer who ticks the box beside an earlier review sends `replaces`, so none is overturned unseen.
    """
    if form.submit(_review_request, lambda request: review_decision(ctx, id, request, visit.who)):
        return go_to(at("decisions", id))
    return show_decision(ctx, visit, id, form)


def _review_request(form: Form) -> ReviewRequest:
    favorable = {"true": True, "false": False}.get(form.get("favorable"))
    if favorable is None:
        form.refuse(None, "Press Approve or Refuse.")
    reason = form.get("reason").replace("\r\n", "\n")
    return ReviewRequest.model_validate({"favorable": bool(favorable), "reason": reason, **form.filled("replaces")})
