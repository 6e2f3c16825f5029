"""Proposals, as the steps in the chain and the stored evidence give them."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from whytree.service.kit.context import Context
from whytree.service.kit.errors import Conflict, NotFound
from whytree.service.kit.http.paging import Page, cursor_after, read_cursor
from whytree.service.ledger.control.sign_offs import signature_of
from whytree.service.ledger.control.steps import ControlStep, steps_of
from whytree.service.ledger.tables import promotion_evidence
from whytree.service.ledger.verification.control import matches
from whytree.service.promotions.schemas import Evidence, Proposal, ProposalQuery, ProposalStatus, ProposalSummary
from whytree.service.registry.aliases import production_history
from whytree.service.registry.control import approvals_needed
from whytree.service.registry.lookup import model_row

_ENDINGS: dict[str, ProposalStatus] = {"promoted": "approved", "rejected": "rejected", "withdrawn": "withdrawn"}


def list_proposals(ctx: Context, query: ProposalQuery) -> Page[ProposalSummary]:
    """A page of proposals, newest first."""
    before = None if query.cursor is None else read_cursor(query.cursor, str)
    with ctx.db.read() as connection:
        if query.model is not None:
            model_row(connection, query.model)
        found = summaries(connection, steps_of(connection, query.model))
    wanted = [
        each for each in found.values() if query.status in (None, each.status) and (not before or each.id < before)
    ]
    shown = sorted(wanted, key=lambda each: each.id, reverse=True)[: query.limit]
    return Page(items=shown, next=cursor_after(shown[-1].id) if len(wanted) > len(shown) else None)


def get_proposal(ctx: Context, id: str) -> Proposal:
    """One proposal, with its evidence as it was shown. Evidence that has since been altered is refused."""
    with ctx.db.read() as connection:
        steps = [step for step in steps_of(connection, model_of(connection, id)) if step.promotion == id]
        document = connection.scalar(select(promotion_evidence.c.document).where(promotion_evidence.c.id == id))
        if not steps or not matches(document, steps[0].evidence_sha256):
            raise Conflict("record_altered", f"The evidence of proposal {id} was altered. Run `whytree verify`.")
        summary = summaries(connection, steps)[id]
    evidence = Evidence.model_validate_json(document or b"")
    return Proposal(**dict(summary), **dict(evidence), evidence_sha256=steps[0].evidence_sha256 or "")


def model_of(connection: Connection, id: str) -> str:
    """The name of the model that a proposal is for."""
    name = connection.scalar(select(promotion_evidence.c.model).where(promotion_evidence.c.id == id))
    if name is None:
        raise NotFound("unknown_promotion", f"There is no proposal {id!r}. GET /promotions lists them.")
    return name


def summaries(connection: Connection, steps: Sequence[ControlStep]) -> dict[str, ProposalSummary]:
    """By ID, each proposal among some steps."""
    by_proposal: dict[str, list[ControlStep]] = {}
    for step in steps:
        if step.promotion is not None:
            by_proposal.setdefault(step.promotion, []).append(step)
    names = {step.model for step in steps}
    moves = {name: len(production_history(connection, name)) for name in names}
    needed = {name: max(approvals_needed(connection, name), 1) for name in names}
    return {id: _summary(id, own, moves[own[0].model], needed[own[0].model]) for id, own in by_proposal.items()}


def _summary(id: str, steps: Sequence[ControlStep], production_changes: int, needed_now: int) -> ProposalSummary:
    first = steps[0]
    last = steps[-1]
    status = _ENDINGS.get(last.action) or ("waiting" if first.production_changes == production_changes else "outdated")
    approvals = [signature_of(step) for step in steps if step.action == "approved"]
    needed = last.approvals or needed_now
    if status == "waiting":  # only an approval promotes, so it needs one more even if the number rose and fell again
        needed = max(first.approvals or 1, needed_now, len(approvals) + 1)
    return ProposalSummary(
        id=id,
        model=first.model,
        version=first.version or 0,
        previous_version=first.previous_version,
        status=status,
        reason=first.reason or "",
        proposed_by=first.by,
        proposed_by_id=first.by_id,
        proposed_at=first.at,
        approvals_needed=needed,
        approvals=approvals,
        ended=signature_of(last) if last.action in _ENDINGS else None,
    )
