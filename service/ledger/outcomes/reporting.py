"""What really happened after decisions, which lets audits and evaluations judge a model on live traffic."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import orjson
from sqlalchemy import Connection, Row, select

from whytree.core.schema.columns import label_key
from whytree.core.schema.label_map import IGNORE, LabelMap
from whytree.core.schema.reading import Reading
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Gone, Invalid, NotFound, suggestion
from whytree.service.ledger.outcomes.schemas import Outcome, OutcomeReceipt, OutcomeReport
from whytree.service.ledger.reading.recorded import unknown_decision
from whytree.service.ledger.schemas import batch_too_large
from whytree.service.ledger.storage.entries import History, add_entries, histories, rows_with
from whytree.service.ledger.storage.integrity import record_altered, require_unaltered
from whytree.service.ledger.tables import decisions
from whytree.service.registry.lookup import versions_named
from whytree.service.registry.version import Version


def record_outcomes(ctx: Context, report: OutcomeReport, caller: Caller) -> OutcomeReceipt:
    """Store all the outcomes or none. A later report for a decision corrects the earlier."""
    if report.rows is None:
        reported = {"": Outcome(decision_id=report.decision_id, reference=report.reference, outcome=report.outcome)}
    elif len(report.rows) > ctx.settings.max_batch_rows:
        raise batch_too_large(ctx)
    else:
        reported = {f"rows[{at}].": row for at, row in enumerate(report.rows)}
    by_id = with_ids(ctx, (row.decision_id for row in reported.values() if row.decision_id is not None))
    by_reference = with_references(ctx, (row.reference for row in reported.values() if row.reference), report.model)

    values: dict[str, str] = {}
    ignored = set()
    for where, row in reported.items():
        for decision in _meant_by(row, where, by_id, by_reference):
            text = read_outcome(require_unaltered(ctx, decision), row.outcome, f"{where}outcome")
            if text is None:
                ignored.add(decision.id)
            elif values.setdefault(decision.id, text) != text:
                detail = f"{where}outcome contradicts an earlier row for decision {decision.id}. Send one of them."
                raise Invalid("contradictory_outcomes", detail, f"{where}outcome")
    if report.dry_run:
        receipt = preview_outcomes(ctx, values)
    else:
        with ctx.db.write() as connection:
            receipt = store_outcomes(connection, values, caller)
    receipt.ignored = len(ignored - values.keys())
    return receipt


def with_ids(ctx: Context, ids: Iterable[str]) -> dict[str, list[Row[Any]]]:
    """The stored decisions that have these IDs, in the same form as `with_references` gives."""
    with ctx.db.read() as connection:
        return {row.id: [row] for row in rows_with(connection, select(decisions), decisions.c.id, ids)}


def with_references(ctx: Context, references: Iterable[str], model: str | None) -> dict[str, list[Row[Any]]]:
    """By reference, each version's latest decision. So a challenger gets the outcome too, and no loan counts twice."""
    name, number = (None, None) if model is None else versions_named(ctx, model)
    with ctx.db.read() as connection:
        rows = sorted(
            rows_with(connection, select(decisions), decisions.c.reference, references), key=lambda row: row.id
        )
    found = defaultdict(list)
    for row in {(row.reference, row.model, row.version): row for row in rows}.values():
        if name in (None, row.model) and number in (None, row.version):
            require_unaltered(ctx, row)
            if orjson.loads(row.result).get("reference") != row.reference:
                raise record_altered(row)
            found[row.reference].append(row)
    return dict(found)


def _meant_by(
    row: Outcome, where: str, by_id: Mapping[str, Sequence[Row[Any]]], by_reference: Mapping[str, Sequence[Row[Any]]]
) -> Sequence[Row[Any]]:
    if row.decision_id is None:
        if row.reference is None or row.reference not in by_reference:
            detail = f"{where}reference: no decision has the reference {row.reference!r}. It must match exactly."
            raise NotFound("unknown_reference", detail, f"{where}reference")
        return by_reference[row.reference]
    field = f"{where}decision_id"
    if row.decision_id not in by_id:
        raise unknown_decision(row.decision_id, field)
    if by_id[row.decision_id][0].erased_by is not None:
        raise Gone("decision_erased", f"{field}: decision {row.decision_id} was erased. Leave it out.", field)
    return by_id[row.decision_id]


def read_outcome(version: Version, raw: Any, field: str, in_file: Reading | None = None) -> str | None:
    """An outcome as the JSON that is stored, or None for a status that the version ignores.

    `in_file` is how the file that holds `raw`, if any, was read by itself.
    """
    content = version.content
    target = content.target
    classes = version.model.classes
    reading = content.readings[target] if in_file is None else content.readings[target].for_file(in_file)
    if content.labels is not None and not (label_map := LabelMap(content.labels, reading)).is_missing(raw):
        if (meaning := label_map.meaning(raw)) is None:
            raise _unknown_outcome(version, raw, field)
        return None if meaning == IGNORE else orjson.dumps(meaning).decode()
    try:
        value = reading.read(raw)
    except ValueError as error:
        raise Invalid("bad_outcome", f"{field}: {error}", field) from None
    if value is None:
        raise Invalid("bad_outcome", f"{field} is missing. Report a decision once its {target} is known.", field)
    labels = [label for label in classes if value in (label, label_key(label), str(label))] if classes else [value]
    if not labels:
        raise _unknown_outcome(version, raw, field)
    return orjson.dumps(labels[0]).decode()


def _unknown_outcome(version: Version, raw: Any, field: str) -> Invalid:
    content = version.content
    known = suggestion(str(raw), content.known_outcomes(version.model.classes))
    detail = f"{field}: {raw!r} is not a value of {content.target} in {version.name}. {known}"
    return Invalid("bad_outcome", detail, field)


def store_outcomes(connection: Connection, values: Mapping[str, str], caller: Caller) -> OutcomeReceipt:
    """Store each decision's outcome. One that was erased or has expired since it was looked up is left out."""
    kept = select(decisions.c.id).where(decisions.c.erased_by.is_(None)).order_by(decisions.c.id).with_for_update()
    found = histories(connection, [id for (id,) in rows_with(connection, kept, decisions.c.id, values)])
    added, receipt = _changes(found, values)
    add_entries(connection, "outcome", added, caller)
    return receipt


def preview_outcomes(ctx: Context, values: Mapping[str, str]) -> OutcomeReceipt:
    """What `store_outcomes` would answer now."""
    with ctx.db.read() as connection:
        _, receipt = _changes(histories(connection, values), values)
    return receipt


def _changes(
    found: Mapping[str, History], values: Mapping[str, str]
) -> tuple[list[tuple[str, int, str]], OutcomeReceipt]:
    """The entries that would give each decision in `found` its outcome in `values`, and their counts."""
    added = []
    receipt = OutcomeReceipt()
    for id, history in found.items():
        earlier = history.of_kind("outcome")
        if earlier and earlier[-1].content == values[id]:
            receipt.unchanged += 1
            continue
        added.append((id, earlier[-1].number + 1 if earlier else 1, values[id]))
        receipt.recorded += 1
        if earlier:
            receipt.replaced += 1
            receipt.reverted += any(entry.content == values[id] for entry in earlier)
    return added, receipt
