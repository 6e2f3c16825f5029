"""The pages that search the decision log, show one decision and its notice, and verify the log."""

from collections.abc import Callable

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from whytree.core.schema.reading import unpadded
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.paging import Paging
from whytree.service.kit.http.schemas import Text
from whytree.service.ledger.reading import parquet
from whytree.service.ledger.reading.export import decisions_csv
from whytree.service.ledger.reading.final import grade_on_review
from whytree.service.ledger.reading.recorded import get_decision
from whytree.service.ledger.reading.refusals import overriding_forbidden
from whytree.service.ledger.reading.search import list_decisions, search
from whytree.service.ledger.schemas import DecisionQuery
from whytree.service.ledger.storage.chain import read_head
from whytree.service.ledger.verification.verify import verify_log
from whytree.service.notices.letter import why_no_notice, write_letter
from whytree.service.registry.cache import load_version
from whytree.service.registry.versions import get_model, list_models
from whytree.service.web.console.filters import at
from whytree.service.web.console.forms import Form, Posted, Result
from whytree.service.web.console.pages.versions import tree_with_path
from whytree.service.web.console.rendering import attachment, go_to, page, printable
from whytree.service.web.console.visits import AnyVisit, AuditorVisit, NoticeVisit, Visit

router = APIRouter(prefix="/console")

_FILTERS = ("model", "action", "reviewed")


def ids_in(ctx: Context, visit: Visit, form: Form) -> dict[str, str]:
    """The applicant's ID and the reference that a search asks for.

    Padding around one is taken for a slip in pasting, unless a decision was recorded under just that text.
    """
    wanted = form.filled("applicant_id", "reference")
    for name, bare in list(wanted.items()):
        exactly = {name: form.get(name)}
        if exactly[name] != bare and list_decisions(ctx, DecisionQuery.model_validate(exactly), visit.who).items:
            wanted |= exactly
    return wanted


def _search(ctx: Context, visit: Visit, act: Callable[[DecisionQuery], Result]) -> Result | None:
    """What `act` gives for the search in the page's address, or None if that has a mistake."""

    def read(form: Form) -> DecisionQuery:
        wanted = ids_in(ctx, visit, form) | form.filled(*_FILTERS) | form.period()
        return DecisionQuery.model_validate(wanted | {"order": "newest"} | dict(visit.paging()))

    return visit.query.submit(read, act, check=lambda query: search(ctx, query))


@router.get("/decisions")
def decisions_page(ctx: AppContext, visit: AuditorVisit) -> Response:
    """The decisions that match the search in the address."""
    decisions = _search(ctx, visit, lambda query: list_decisions(ctx, query, visit.who))
    return page(visit, "decisions", decisions=decisions, models=list_models(ctx, Paging(limit=200)).items)


@router.get("/decisions.csv")
@heavy("scan")
def download_decisions(ctx: AppContext, visit: AuditorVisit) -> Response:
    """Every decision that matches the search, as CSV."""
    lines = _search(ctx, visit, lambda query: decisions_csv(ctx, query, None, None, visit.who))
    if lines is None:
        return decisions_page(ctx, visit)
    return StreamingResponse(lines, media_type="text/csv", headers=attachment("decisions.csv"))


@router.get("/decisions.parquet")
@heavy("scan")
def download_decisions_as_parquet(ctx: AppContext, visit: AuditorVisit) -> Response:
    """Every decision that matches the search, as Parquet."""
    content = _search(ctx, visit, lambda query: parquet.decisions_parquet(ctx, query, None, None, visit.who))
    if content is None:
        return decisions_page(ctx, visit)
    return StreamingResponse(content, media_type=parquet.MEDIA_TYPE, headers=attachment("decisions.parquet"))


@router.get("/find-decision")
def find_decision(ctx: AppContext, visit: AnyVisit, decision_id: Text = "") -> Response:
    """Go to the decision with that ID, or show the form that asks for one."""
    if decision_id:
        with visit.query.checking(blame="decision_id"):
            decision = get_decision(ctx, unpadded(decision_id), visit.who)
            return go_to(at("decisions", decision.decision_id))
    return page(visit, "find_decision")


@router.get("/decisions/{id}")
@heavy("page")
def decision_page(ctx: AppContext, visit: AnyVisit, id: Text) -> Response:
    """One recorded decision, with its explanation and reviews."""
    return show_decision(ctx, visit, id)


def show_decision(ctx: Context, visit: Visit, id: str, form: Form | None = None) -> Response:
    """A decision's page. `form` is a review that was refused, to be shown with its mistakes."""
    decision = get_decision(ctx, id, visit.who)
    version = load_version(ctx, decision.model, decision.version)
    # A scorer or a reviewer may see a decision's path, but not the rest of the tree.
    tree = tree_with_path(version, decision.leaf) if visit.may_read else None
    return page(
        visit,
        "decision",
        form,
        has_notice=why_no_notice(decision) is None,
        no_override=overriding_forbidden(decision, version),
        on_review=grade_on_review(version, decision.leaf, decision.score),
        is_controlled=visit.may_read and bool(get_model(ctx, decision.model).approvals),
        answer=decision,
        tree=tree,
        fingerprint=version.fingerprint,
        decider=version.decider,
    )


@router.get("/decisions/{id}/notice")
@heavy("page")
def notice_page(ctx: AppContext, visit: NoticeVisit, id: Text) -> Response:
    """The notice of a refusal, ready to print."""
    return printable(write_letter(ctx, id, visit.who).as_html(), at("decisions", id), "Back to the decision")


@router.get("/log")
def log_page(ctx: AppContext, visit: AuditorVisit) -> Response:
    """The head of the log's chain, with the form that verifies it."""
    return page(visit, "log", head=read_head(ctx), verification=None)


@router.post("/log")
@heavy("scan")
def verify(ctx: AppContext, visit: AuditorVisit, form: Posted) -> Response:
    """Verify the log, and show the result.

    It changes nothing, but it reads the whole log, so no link or prefetch should start it.
    """
    verification = None
    with form.checking():
        verification = verify_log(ctx, form.get("head").strip() or None)
    return page(visit, "log", form, head=read_head(ctx), verification=verification)
