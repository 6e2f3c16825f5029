"""One recorded decision, made again from its record and shown as it was on the day."""

from contextlib import suppress
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Row, select

from whytree.core.kit.feedback import Notice
from whytree.service.answers.answer import as_on_the_day
from whytree.service.answers.results import recorded_action, replays
from whytree.service.answers.workload import hand_over_if_heavy
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Forbidden, Gone, NotFound, Problem
from whytree.service.ledger.control.sign_offs import sign_off_of
from whytree.service.ledger.control.steps import steps_of
from whytree.service.ledger.reading.final import final_action, final_fields, rules_without_override
from whytree.service.ledger.reading.ownership import open_to
from whytree.service.ledger.reading.reviewer_view import for_reviewer
from whytree.service.ledger.schemas import RecordedDecision, RecordedExplanation, SignOff
from whytree.service.ledger.storage.entries import History, histories
from whytree.service.ledger.storage.integrity import MALFORMED, record_altered, require_unaltered
from whytree.service.ledger.tables import blocks, decisions
from whytree.service.registry.cache import load_version

_NOT_ALWAYS_STORED = ("score", "reference", "grade", "terms", "final_grade", "final_terms")


class StoredDecision(NamedTuple):
    """A decision's row, with its reviews and outcomes."""

    row: Any  # of `decisions`
    history: History


def listed(ctx: Context, stored: StoredDecision, caller: Caller) -> dict[str, Any]:
    """The fields of a `RecordedDecision`. One that was altered is shown as it is, and marked."""
    if (fields := _as_answered(ctx, stored, caller, explain=False)) is not None:
        return fields
    warning = Notice("record_altered", record_altered(stored.row).detail)
    try:
        result = orjson.loads(stored.row.result)
        fields = dict.fromkeys(_NOT_ALWAYS_STORED) | {"rules_hit": [], **result, "action": recorded_action(result)}
        fields |= {"warnings": [warning], "path": [], "parts": None, "derived": {}, **_circumstances(stored)}
        fields["final_action"] = final_action(fields["action"], stored.history.review)
        if caller.role == "reviewer":  # with no version to trust, nothing says what may be shown
            fields |= {"features": {}, "rules_hit": []}
        return dict(RecordedDecision.model_validate(fields))
    except MALFORMED:
        raise record_altered(stored.row) from None


def explained(
    ctx: Context, stored: StoredDecision, caller: Caller, sealed_at: str | None = None, sign_off: SignOff | None = None
) -> RecordedExplanation | None:
    """A decision in full, or None if it was altered."""
    row, history = stored
    if (fields := _as_answered(ctx, stored, caller, explain=True)) is None:
        return None
    version = load_version(ctx, row.model, row.version)
    rules_hit = orjson.loads(row.result).get("rules_hit", ())  # all of them, whatever the caller is shown
    fields |= {
        "cutoff": version.decider.cutoff,
        "overridable": not rules_without_override(version, rules_hit),
        "sign_off": sign_off,
        "sealed_at": sealed_at,
    }
    return RecordedExplanation.model_validate(fields | {"reviews": history.reviews, "outcomes": history.outcomes})


def get_decision(ctx: Context, decision_id: str, caller: Caller) -> RecordedExplanation:
    """One decision in full, as it was on the day and as the caller may see it."""
    query = select(decisions, blocks.c.sealed_at, open_to(caller).label("is_open"))
    query = query.outerjoin(blocks, blocks.c.id == decisions.c.block)
    with ctx.db.read() as connection:
        row = connection.execute(query.where(decisions.c.id == decision_id)).first()
        history = histories(connection, [decision_id])[decision_id]
        steps = steps_of(connection, row.model) if row is not None and caller.may("auditor") else []
    if row is not None and not row.is_open:
        detail = "A scorer may fetch only the decisions that its own key asked for, or a key that it replaces."
        raise Forbidden("forbidden", detail)
    row = require_kept(row, decision_id)
    # Blocks are numbered as they are written, which no server's clock can upset.
    sign_off = sign_off_of([step for step in steps if step.block < row.block], row.version)
    if (decision := explained(ctx, StoredDecision(row, history), caller, row.sealed_at, sign_off)) is None:
        raise record_altered(row)
    return decision


def require_kept(row: Row[Any] | None, decision_id: str) -> Row[Any]:
    """The row of a decision, refused if there is none or it was erased."""
    if row is None:
        raise unknown_decision(decision_id, "decision_id")
    if row.erased_by is not None:
        raise Gone("decision_erased", f"Decision {row.id} was made at {row.decided_at}, and has since been erased.")
    return row


def unknown_decision(decision_id: str, field: str) -> NotFound:
    """The error for an ID that no decision has."""
    detail = f"{field}: there is no decision {decision_id!r}. Use the decision_id of a recorded answer."
    return NotFound("unknown_decision", detail, field)


def _as_answered(ctx: Context, stored: StoredDecision, caller: Caller, *, explain: bool) -> dict[str, Any] | None:
    """The fields of a decision, made again. None if the record, or its version, is no longer what made it."""
    with suppress(Problem, *MALFORMED):
        version = require_unaltered(ctx, stored.row)
        if explain:
            hand_over_if_heavy(version, [orjson.loads(stored.row.features)], explain=True)
        answer = as_on_the_day(version, stored.row)
        result = orjson.loads(stored.row.result)
        if replays(answer.decided, result) and stored.history.is_unaltered:
            fields = answer.body(caller, explain=explain) | _circumstances(stored)
            fields |= final_fields(version, result, stored.history.review)
            return for_reviewer(version, fields) if caller.role == "reviewer" else fields
    return None


def _circumstances(stored: StoredDecision) -> dict[str, Any]:
    row, history = stored
    return {
        "decision_id": row.id,
        "applicant_id": row.applicant_id,
        "model": row.model,
        "version": row.version,
        "decided_at": row.decided_at,
        "caller": row.caller,
        "features": orjson.loads(row.features),
        "outcome": history.outcome,
        "review": history.review,
    }
