"""Who counts as having made a version, and so may not approve it."""

from sqlalchemy import Connection, select

from whytree.service.ledger.control.steps import cleared_versions, steps_of
from whytree.service.registry.aliases import production_history
from whytree.service.registry.tables import model_versions

_PARENTS = ("revised_from", "edited_from", "alternative_to")


def makers_of(connection: Connection, name: str, number: int) -> dict[str, str]:
    """By ID, the name of whoever made the version, or one that it comes from that is neither live nor approved.

    Otherwise a colleague's trivial revision, or an export and an import, would let a builder approve their own model.
    """
    cleared = {*cleared_versions(steps_of(connection, name)), *production_history(connection, name)[-1:]}
    versions = model_versions.c
    fields = select(*versions["version", "created_by", "key_id", "summary"], versions.held_out.is_(None).label("sent"))
    rows = {row.version: row for row in connection.execute(fields.where(versions.model == name))}
    makers = {}
    seen = {*cleared, number}
    waiting = [number]
    while waiting:
        row = rows[waiting.pop()]
        makers[row.key_id or ""] = row.created_by
        parents = {row.summary.get(field) for field in _PARENTS}
        if row.sent:  # it was imported, or revises one that was
            fingerprint = row.summary["fingerprint"]
            parents = {at for at, other in rows.items() if other.summary["fingerprint"] == fingerprint}
            parents.add(row.summary.get("revised_from"))
        earlier = [at for at in parents - seen if at in rows and at < row.version]
        seen.update(earlier)
        waiting += earlier
    return makers
