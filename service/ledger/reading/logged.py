"""A model's recorded decisions in a period, as audits and evaluations read them."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any, NamedTuple

import orjson
from sqlalchemy import func, select

from whytree.core.policy.actions import Action
from whytree.core.policy.grades import TermValue
from whytree.core.schema.columns import Label
from whytree.service.answers.stored import recorded_action
from whytree.service.kit.context import Context
from whytree.service.ledger.reading.search import stream, within_period
from whytree.service.ledger.storage.integrity import MALFORMED, record_altered, require_unaltered
from whytree.service.ledger.tables import decisions


class LoggedDecision(NamedTuple):
    """What audits and evaluations need of one recorded decision."""

    decision_id: str
    version: int
    features: dict[str, Any]  # as they were sent
    leaf: int | None
    prediction: Label
    favorable: bool | None
    outcome: Label | None
    action: Action | None
    reviewed_favorable: bool | None  # what a person decided, if one did
    score: int | None
    decided_at: str
    grade: str | None  # as it was answered, before any review
    terms: dict[str, TermValue] | None


def iter_decisions(
    ctx: Context,
    model: str,
    start: datetime | None,
    end: datetime | None,
    versions: Collection[int] | None = None,
    *,
    newest_first: bool = False,
) -> Iterator[LoggedDecision]:
    """A model's decisions from `start` until before `end`, in order of time, less those erased. Each is checked."""
    query = within_period(select(decisions), start, end).where(decisions.c.model == model)
    if versions is not None:
        query = query.where(decisions.c.version.in_(list(versions)))
    for row, history in stream(ctx, query, newest_first=newest_first):
        require_unaltered(ctx, row)
        if not history.is_unaltered:
            raise record_altered(row)
        try:
            result = orjson.loads(row.result)
            review = history.review
            logged = LoggedDecision(
                decision_id=row.id,
                version=row.version,
                features=orjson.loads(row.features),
                leaf=result["leaf"],
                prediction=result["prediction"],
                favorable=result["favorable"],
                outcome=history.outcome,
                action=recorded_action(result),
                reviewed_favorable=None if review is None else review.favorable,
                score=result.get("score"),
                decided_at=row.decided_at,
                grade=result.get("grade"),
                terms=result.get("terms"),
            )
        except MALFORMED:
            raise record_altered(row) from None
        yield logged


def count_by_version(ctx: Context, model: str, start: datetime | None, end: datetime | None) -> dict[int, int]:
    """How many decisions each of a model's versions made in a period."""
    query = within_period(select(decisions.c.version, func.count()), start, end).where(decisions.c.model == model)
    with ctx.db.read() as connection:
        return dict(connection.execute(query.group_by(decisions.c.version)).tuples().all())
