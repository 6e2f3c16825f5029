"""A person's final decision on a recorded one."""

from contextlib import suppress

import orjson
from sqlalchemy import func, select, update
from sqlalchemy.exc import SQLAlchemyError

from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Conflict, Invalid
from whytree.service.ledger.reading.recorded import get_decision, require_kept
from whytree.service.ledger.reading.refusals import overriding_forbidden
from whytree.service.ledger.schemas import RecordedExplanation, Review, ReviewRequest
from whytree.service.ledger.storage.chain import seal_through
from whytree.service.ledger.storage.entries import add_entries, histories
from whytree.service.ledger.tables import decisions, entries
from whytree.service.registry.cache import load_version


def review_decision(ctx: Context, decision_id: str, request: ReviewRequest, caller: Caller) -> RecordedExplanation:
    """Store a review, which is on disk and in the feed when this returns.

    Of two at once, the second finds the first, and is refused.
    """
    decision = get_decision(ctx, decision_id, caller)
    if decision.favorable is None:
        detail = "The version that made this decision has no favorable label, so there is nothing to approve or refuse."
        raise Invalid("no_favorable_label", detail, "favorable")
    if request.favorable and not decision.overridable:
        why = overriding_forbidden(decision, load_version(ctx, decision.model, decision.version))
        raise Conflict("not_overridable", f"{why} Your review was not stored.")
    content = orjson.dumps({"favorable": request.favorable, "reason": request.reason}).decode()
    this = decisions.c.id == decision_id
    with ctx.db.write() as connection:
        row = require_kept(connection.execute(select(decisions).where(this).with_for_update()).first(), decision_id)
        earlier = histories(connection, [row.id])[row.id].reviews
        if request.replaces != (earlier[-1].reviewed_at if earlier else None):
            raise _overtaken(earlier[-1]) if earlier else _nothing_to_replace()
        add_entries(connection, "review", [(row.id, len(earlier) + 1, content)], caller)
        if row.awaits_review:
            connection.execute(update(decisions).where(this).values(awaits_review=False))
        block_id = connection.execute(
            select(func.max(entries.c.block)).where(entries.c.decision_id == row.id)
        ).scalar_one()
    with suppress(SQLAlchemyError):  # the review is stored whatever happens here, and upkeep seals it soon
        seal_through(ctx, block_id)
    return get_decision(ctx, decision_id, caller)


def _overtaken(review: Review) -> Conflict:
    detail = (
        f"{review.reviewer} has already {'approved' if review.favorable else 'refused'} this application, and your "
        f'review was not stored. To correct that review, send "replaces": "{review.reviewed_at:%Y-%m-%dT%H:%M:%S.%fZ}".'
    )
    return Conflict("already_reviewed", detail)


def _nothing_to_replace() -> Invalid:
    return Invalid("not_reviewed", "This decision has no review to correct. Leave out `replaces`.", "replaces")
