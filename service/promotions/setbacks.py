"""The rejections and rollbacks in a version's past, which a copy of it shares."""

from sqlalchemy import select

from whytree.service.kit.context import Context
from whytree.service.ledger.control.sign_offs import setbacks_of
from whytree.service.ledger.control.steps import steps_of
from whytree.service.ledger.schemas import Setback
from whytree.service.registry.tables import model_versions


def setbacks_of_alike(ctx: Context, name: str, number: int) -> list[Setback]:
    """The setbacks of a version and of all that decide alike, the latest first. The version may be a damaged one."""
    versions = model_versions.c
    stored = versions.summary["fingerprint"].as_string().label("fingerprint")
    query = select(versions.version, stored).where(versions.model == name)
    with ctx.db.read() as connection:
        fingerprints = {row.version: row.fingerprint for row in connection.execute(query)}
        steps = steps_of(connection, name)
    alike = {version for version, fingerprint in fingerprints.items() if fingerprint == fingerprints.get(number)}
    return list(setbacks_of(steps, alike))
