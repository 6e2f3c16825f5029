"""What really happened after decisions, which lets an audit give error rates on live traffic."""

from collections.abc import Sequence
from typing import Any

import orjson
from sqlalchemy import Connection, select

from whytree.core.schema.columns import Label, label_key
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import dialect_insert, now
from whytree.service.kit.errors import Invalid, suggestion
from whytree.service.ledger.integrity import require_unaltered
from whytree.service.ledger.retries import Gone
from whytree.service.ledger.schemas import Outcome, OutcomeReceipt, OutcomeReport, batch_too_large
from whytree.service.ledger.search import unknown_decision
from whytree.service.ledger.tables import decisions, outcomes
from whytree.service.registry.version import Version

_IDS_A_QUERY = 5000


def record_outcomes(ctx: Context, report: OutcomeReport, caller: Caller) -> OutcomeReceipt:
    """Store all the outcomes or none. A later report for a decision replaces the earlier."""
    if report.rows is None:
        reported = {"": Outcome(decision_id=report.decision_id or "", outcome=report.outcome)}
    elif len(report.rows) > ctx.settings.max_batch_rows:
        raise batch_too_large(ctx)
    else:
        reported = {f"rows[{at}].": row for at, row in enumerate(report.rows)}

    values: dict[str, str] = {}
    with ctx.db.read() as connection:
        found = _decisions_of(connection, reported)
    for where, row in reported.items():
        label = _read_outcome(require_unaltered(ctx, found[row.decision_id]), row.outcome, f"{where}outcome")
        if values.setdefault(row.decision_id, text := orjson.dumps(label).decode()) != text:
            detail = f"{where}outcome contradicts an earlier row for decision {row.decision_id}. Send one of them."
            raise Invalid("contradictory_outcomes", detail, f"{where}outcome")

    with ctx.db.write() as connection:
        found = _decisions_of(connection, reported)  # again, and locked: an erasure may have come between
        changed = sorted(id for id, value in values.items() if found[id].outcome != value)
        if changed:
            _store(connection, [{"decision_id": id, "outcome": values[id]} for id in changed], caller)
    return OutcomeReceipt(recorded=len(values), replaced=sum(found[id].outcome is not None for id in changed))


def _decisions_of(connection: Connection, reported: dict[str, Outcome]) -> dict[str, Any]:
    ids = sorted({row.decision_id for row in reported.values()})
    query = select(decisions, outcomes.c.outcome).outerjoin(outcomes)
    query = query.order_by(decisions.c.id).with_for_update(read=True, of=decisions)
    found = {
        row.id: row
        for start in range(0, len(ids), _IDS_A_QUERY)
        for row in connection.execute(query.where(decisions.c.id.in_(ids[start : start + _IDS_A_QUERY])))
    }
    for where, outcome in reported.items():
        field = f"{where}decision_id"
        if outcome.decision_id not in found:
            raise unknown_decision(outcome.decision_id, field)
        if found[outcome.decision_id].erased_by is not None:
            raise Gone("decision_erased", f"{field}: decision {outcome.decision_id} was erased. Leave it out.", field)
    return found


def _read_outcome(version: Version, raw: Any, field: str) -> Label:
    target, classes = version.content.target, version.model.classes
    try:
        value = version.content.readings[target].read(raw)
    except ValueError as error:
        raise Invalid("bad_outcome", f"{field}: {error}", field) from None
    if value is None:
        raise Invalid("bad_outcome", f"{field} is missing. Report a decision once its {target} is known.", field)
    if not classes:
        return value
    for label in classes:
        if value in (label, label_key(label), str(label)):
            return label
    detail = f"{field}: {raw!r} is not a value of {target}. {suggestion(str(raw), map(label_key, classes))}"
    raise Invalid("bad_outcome", detail, field)


def _store(connection: Connection, rows: Sequence[dict[str, str]], caller: Caller) -> None:
    insert = dialect_insert(connection)(outcomes).values(reported_at=now(), reported_by=caller.name)
    latest = {name: insert.excluded[name] for name in ("outcome", "reported_at", "reported_by")}
    connection.execute(insert.on_conflict_do_update(index_elements=[outcomes.c.decision_id], set_=latest), rows)
