"""Proposing a version for production, and approving, rejecting or withdrawing that."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, insert

from whytree.service.kit.access.callers import Caller
from whytree.service.kit.access.keys import is_same_person
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import new_id
from whytree.service.kit.errors import Conflict, Forbidden, Problem, Unavailable
from whytree.service.ledger.control.steps import steps_of
from whytree.service.ledger.tables import promotion_evidence
from whytree.service.promotions.evidence import gather_evidence
from whytree.service.promotions.makers import makers_of
from whytree.service.promotions.reading import get_proposal, model_of, summaries
from whytree.service.promotions.recording import LockedModel, changing
from whytree.service.promotions.schemas import Proposal, ProposalRequest, ProposalSummary
from whytree.service.registry.aliases import move_alias, production_history
from whytree.service.registry.cache import load_version
from whytree.service.registry.names import PRODUCTION
from whytree.service.registry.version import Version


def propose(ctx: Context, name: str, request: ProposalRequest, caller: Caller) -> Proposal:
    """Store a proposal with its evidence, which is gathered first, since the transaction must be short."""
    version = load_version(ctx, name, request.version)
    with ctx.db.read() as connection:
        history = production_history(connection, name)
        _require_new(connection, version, history)
        _require_as_seen(request, history)
        makers = makers_of(connection, name, version.number)
    production = None
    with suppress(Unavailable):  # a damaged version must not stand in the way of replacing it
        production = load_version(ctx, name, history[-1]) if history else None
    evidence = gather_evidence(ctx, version, production, request, list(makers.values()))
    document = evidence.model_dump_json().encode()
    id = new_id()
    with changing(ctx, name, caller) as model:
        if production_history(model.connection, name) != history:
            raise Conflict("production_moved", "Production moved while the evidence was gathered. Propose it again.")
        _require_new(model.connection, version, history)
        model.connection.execute(insert(promotion_evidence).values(id=id, model=name, document=document))
        model.record(
            "proposed",
            version.number,
            promotion=id,
            reason=request.reason,
            previous_version=model.production,
            approvals=max(model.approvals, 1),
            evidence_sha256=hashlib.sha256(document).hexdigest(),
            production_changes=len(history),
            blocking=sorted({each.code for each in evidence.readiness.concerns if each.blocking}),
        )
    return get_proposal(ctx, id)


def approve(ctx: Context, id: str, reason: str, caller: Caller) -> Proposal:
    """Add the caller's approval. The last that is needed puts the version into production."""
    proposed = get_proposal(ctx, id)
    load_version(ctx, proposed.model, proposed.version)  # which refuses one that has been damaged
    with _answering(ctx, id, caller) as (model, proposal):
        _require_other_person(ctx, model.connection, proposal, caller)
        _require_first_approval(model.connection, proposal, caller)
        step = {"promotion": id, "reason": reason, "approvals": proposal.approvals_needed}
        model.record("approved", proposal.version, **step)
        if len(proposal.approvals) + 1 >= proposal.approvals_needed:
            move_alias(model.connection, model.name, PRODUCTION, proposal.version, caller, reason, approved=True)
            model.record("promoted", proposal.version, previous_version=proposal.previous_version, **step)
    return get_proposal(ctx, id)


def reject(ctx: Context, id: str, reason: str, caller: Caller) -> Proposal:
    """End a proposal, whatever approvals it has."""
    with _answering(ctx, id, caller) as (model, proposal):
        _require_other_person(ctx, model.connection, proposal, caller)
        model.record("rejected", proposal.version, promotion=id, reason=reason, approvals=proposal.approvals_needed)
    return get_proposal(ctx, id)


def withdraw(ctx: Context, id: str, reason: str, caller: Caller) -> Proposal:
    """End a proposal at the word of whoever made it, or of an admin."""
    with _answering(ctx, id, caller) as (model, proposal):
        if not may_withdraw(model.connection, proposal, caller):
            raise Forbidden("forbidden", f"Only {proposal.proposed_by}, who proposed it, or an admin may withdraw it.")
        model.record("withdrawn", proposal.version, promotion=id, reason=reason, approvals=proposal.approvals_needed)
    return get_proposal(ctx, id)


def may_withdraw(connection: Connection, proposal: ProposalSummary, caller: Caller) -> bool:
    return caller.may("admin") or is_same_person(connection, caller, [proposal.proposed_by_id])


def why_not_approve(ctx: Context, proposal: ProposalSummary, caller: Caller) -> Problem | None:
    """What `approve` would tell an approver about a proposal that waits, or None if it would accept."""
    try:
        with ctx.db.read() as connection:
            _require_other_person(ctx, connection, proposal, caller)
            _require_first_approval(connection, proposal, caller)
    except (Forbidden, Conflict) as problem:
        return problem
    return None


@contextmanager
def _answering(ctx: Context, id: str, caller: Caller) -> Iterator[tuple[LockedModel, ProposalSummary]]:
    """A transaction on a proposal that still waits, and whose evidence is as it was stored."""
    get_proposal(ctx, id)
    with ctx.db.read() as connection:
        name = model_of(connection, id)
    with changing(ctx, name, caller) as model:
        proposal = summaries(model.connection, model.steps())[id]
        if proposal.status == "outdated":
            detail = (
                f"Production has moved since this was proposed, and is now version {model.production}. What approvers"
                " were shown no longer holds, so propose the version again."
            )
            raise Conflict("production_moved", detail)
        if proposal.ended:
            raise Conflict("promotion_ended", f"This proposal was already {proposal.status}, by {proposal.ended.by}.")
        yield model, proposal


def _require_new(connection: Connection, version: Version, history: list[int]) -> None:
    """Refuse to propose the version that is in production, or one that already waits."""
    if history[-1:] == [version.number]:
        raise Conflict("already_in_production", f"{version.reference} is in production already.", "version")
    for other in summaries(connection, steps_of(connection, version.name)).values():
        if other.status == "waiting" and other.version == version.number:
            detail = f"{other.proposed_by} has already proposed {version.reference}, and {other.id} waits for approval."
            raise Conflict("already_proposed", detail, "version")


def _require_as_seen(request: ProposalRequest, history: list[int]) -> None:
    """Refuse a proposal against another version than the one that its proposer saw in production."""
    production = history[-1] if history else None
    if "previous_version" in request.model_fields_set and request.previous_version != production:
        found = f"now version {production}" if production else "not set"
        detail = f"Nothing was proposed: production is {found}. Review the change again."
        raise Conflict("production_moved", detail, "previous_version")


def _require_other_person(ctx: Context, connection: Connection, proposal: ProposalSummary, caller: Caller) -> None:
    if ctx.settings.oidc_issuer and not caller.is_person:
        detail = "This server has single sign-on, so only a person who signs in may approve or reject, and no key."
        raise Forbidden("sign_in_needed", detail)
    if is_same_person(connection, caller, [proposal.proposed_by_id]):
        raise Forbidden("same_person", "You proposed this change, so someone else must approve or reject it.")
    if is_same_person(connection, caller, makers_of(connection, proposal.model, proposal.version)):
        detail = "You made this version, or one that it comes from, so someone else must approve or reject it."
        raise Forbidden("same_person", detail)


def _require_first_approval(connection: Connection, proposal: ProposalSummary, caller: Caller) -> None:
    if is_same_person(connection, caller, [approval.by_id for approval in proposal.approvals]):
        raise Conflict("already_approved", "You have approved this already. It waits for someone else's approval.")
