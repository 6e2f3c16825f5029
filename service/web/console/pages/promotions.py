"""The pages that list proposals, show one to its approvers, and take their answers."""

from collections.abc import Callable
from dataclasses import dataclass, field

from fastapi import APIRouter, Response

from whytree.service.audits.schemas import Audit
from whytree.service.evaluations.health import evaluations_of_model
from whytree.service.evaluations.schemas import EvaluationSummary
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.errors import Unavailable
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.schemas import Text
from whytree.service.ledger.schemas import Signature
from whytree.service.promotions import proposals
from whytree.service.promotions.reading import get_proposal, list_proposals
from whytree.service.promotions.schemas import Answering, Proposal, ProposalQuery, ProposalSummary
from whytree.service.promotions.setbacks import setbacks_of_alike
from whytree.service.readiness.checklist import readiness_of
from whytree.service.readiness.oversight import latest_audit
from whytree.service.registry.cache import load_version
from whytree.service.registry.schemas import Concern, VersionDetail
from whytree.service.registry.versions import get_version
from whytree.service.web.console.concerns import blocking_digests, require_acknowledged
from whytree.service.web.console.filters import at
from whytree.service.web.console.forms import Form, Posted
from whytree.service.web.console.rendering import go_to, page
from whytree.service.web.console.visits import ApproverVisit, AuditorVisit, ModellerVisit, Visit

router = APIRouter(prefix="/console/promotions")

_MOST_WAITING = 1000


@dataclass(frozen=True)
class _Since:
    """What has become known of a proposed version, and is not in the proposal's evidence."""

    blocking: list[Concern] = field(default_factory=list)
    audit: Audit | None = None
    evaluation: EvaluationSummary | None = None
    fault: str | None = None  # why the version cannot be read


def waiting_proposals(ctx: Context) -> list[ProposalSummary]:
    """The proposals that wait, of every model, the oldest first."""
    return list_proposals(ctx, ProposalQuery(status="waiting", limit=_MOST_WAITING)).items[::-1]


@router.get("")
@heavy("page")
def proposals_page(ctx: AppContext, visit: AuditorVisit) -> Response:
    """The proposals that wait, and beneath them the earlier ones."""
    listed = list_proposals(ctx, ProposalQuery(**dict(visit.paging())))
    earlier = [each for each in listed.items if each.status != "waiting"]
    return page(visit, "proposals", waiting=waiting_proposals(ctx), earlier=earlier, following=listed.next)


@router.get("/{id}")
@heavy("page")
def proposal_page(ctx: AppContext, visit: AuditorVisit, id: Text) -> Response:
    """A proposal's stored evidence, and the answers that the visitor may give."""
    return _proposal_page(ctx, visit, id, Form())


@router.post("/{id}/approve")
@heavy("check")
def approve(ctx: AppContext, visit: ApproverVisit, id: Text, form: Posted) -> Response:
    """Approve a proposal, once all that blocks its version is acknowledged."""
    proposal = get_proposal(ctx, id)
    if proposal.status == "waiting" and not proposals.why_not_approve(ctx, proposal, visit.who):
        since = _since(ctx, proposal)
        if since.fault:
            form.refuse(None, "Nothing was changed: a version that cannot be read cannot be approved.", 409)
        with form.checking():
            require_acknowledged([*proposal.readiness.concerns, *since.blocking], form.get("acknowledged"), "approve")
    return _answer(ctx, visit, id, form, proposals.approve, lambda now: now.approvals)


@router.post("/{id}/reject")
@heavy("check")
def reject(ctx: AppContext, visit: ApproverVisit, id: Text, form: Posted) -> Response:
    """Reject a proposal."""
    return _answer(ctx, visit, id, form, proposals.reject, lambda now: _ending(now, "rejected"))


@router.post("/{id}/withdraw")
@heavy("check")
def withdraw(ctx: AppContext, visit: ModellerVisit, id: Text, form: Posted) -> Response:
    """Withdraw a proposal."""
    return _answer(ctx, visit, id, form, proposals.withdraw, lambda now: _ending(now, "withdrawn"))


def _ending(proposal: Proposal, status: str) -> list[Signature]:
    """The signature that ended the proposal, if it ended in that way."""
    return [proposal.ended] if proposal.ended and proposal.status == status else []


def _answer(
    ctx: Context,
    visit: Visit,
    id: str,
    form: Form,
    act: Callable[[Context, str, str, Caller], Proposal],
    signatures: Callable[[Proposal], list[Signature]],
) -> Response:
    """Give an answer. If it is already among the proposal's `signatures`, as after a double click, all is well."""
    reason = form.get("reason").strip()
    form.submit(lambda _: Answering(reason=reason), lambda asked: act(ctx, id, asked.reason, visit.who))
    if (visit.who.key_id, reason) in [(each.by_id, each.reason) for each in signatures(get_proposal(ctx, id))]:
        return go_to(at("promotions", id))
    return _proposal_page(ctx, visit, id, form)


def _proposal_page(ctx: Context, visit: Visit, id: str, form: Form) -> Response:
    proposal = get_proposal(ctx, id)
    is_waiting = proposal.status == "waiting"
    since = _since(ctx, proposal) if is_waiting else _Since()
    setbacks = setbacks_of_alike(ctx, proposal.model, proposal.version)
    ending = proposal.ended.at if proposal.ended else None  # a rejection of this very proposal is shown as its end
    may_answer = is_waiting and visit.may_approve
    refusal = proposals.why_not_approve(ctx, proposal, visit.who) if may_answer else None
    with ctx.db.read() as connection:
        may_withdraw = is_waiting and visit.may_change and proposals.may_withdraw(connection, proposal, visit.who)
    return page(
        visit,
        "proposal",
        form,
        proposal=proposal,
        version=_version_of(ctx, proposal),
        since=since,
        later_setbacks=[each for each in setbacks if each not in proposal.setbacks and each.at != ending],
        refusal=refusal,
        may_approve=may_answer and not refusal and not since.fault,
        may_reject=may_answer and (not refusal or refusal.code == "already_approved"),
        may_withdraw=may_withdraw,
        to_acknowledge=" ".join(blocking_digests([*proposal.readiness.concerns, *since.blocking])),
    )


def _version_of(ctx: Context, proposal: Proposal) -> VersionDetail | dict[str, object]:
    """The version, for the links beside its concerns. One that is damaged must not hide its proposal."""
    try:
        return get_version(ctx, proposal.model, proposal.version)
    except Unavailable:
        return {"model": proposal.model, "version": proposal.version, "points": None, "search": None}


def _since(ctx: Context, proposal: Proposal) -> _Since:
    try:
        version = load_version(ctx, proposal.model, proposal.version)
    except Unavailable as damaged:
        return _Since(fault=damaged.detail)
    concerns = readiness_of(ctx, version).concerns
    audit = latest_audit(ctx, version)
    evaluation = next(iter(evaluations_of_model(ctx, version)), None)
    shown = {report.id for report in (proposal.audit, proposal.evaluation) if report}
    return _Since(
        blocking=[each for each in concerns if each.blocking and each not in proposal.readiness.concerns],
        audit=audit if audit and audit.id not in shown else None,
        evaluation=evaluation if evaluation and evaluation.id not in shown else None,
    )
